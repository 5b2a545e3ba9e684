#include "batch/order.h"

#include "base/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define PIECE 32768
/* At most 8 MB waits in memory. */
#define NEAR_ROWS 1024
#define NEAR_BYTES 8192

/* Where a row is in the spill file. */
typedef struct {
    int64_t offset, len;
} extent;

struct mf_order {
    mf_text_sink *sink;
    void *context;
    char *directory;
    int64_t next;
    char *near[NEAR_ROWS]; /* by position, modulo their number */

    /* Even the index is on disk, since any number of rows can wait behind one job. */
    int spill, index;
    int64_t spilled, spill_size;
    int64_t base; /* the position of the index's first extent */
};

mf_order *mf_order_new(int64_t first, const char *directory, mf_text_sink *sink, void *context)
{
    mf_order *order = malloc(sizeof *order);
    if (!order)
        return NULL;
    *order = (mf_order){.sink = sink, .context = context, .next = first, .spill = -1, .index = -1};
    if (mf_set_string(&order->directory, directory) < 0)
        free(mf_steal(&order));
    return order;
}

void mf_order_free(mf_order *order)
{
    if (!order)
        return;
    for (size_t i = 0; i < NEAR_ROWS; i++)
        free(order->near[i]);
    mf_close(&order->spill);
    mf_close(&order->index);
    free(order->directory);
    free(order);
}

static bool has_long_string(json_object *value)
{
    mf_json_members(value, member) {
        if (has_long_string(member.val))
            return true;
    }
    return json_object_get_string_len(value) > PIECE;
}

typedef struct {
    mf_buf text;
    mf_text_sink *sink;
    void *context;
} encoder;

static int flush(encoder *to, mf_error *err)
{
    if (to->text.failed)
        return mf_no_memory(err);
    int status = to->sink(to->context, to->text.data, to->text.len, err);
    mf_buf_cut(&to->text, 0);
    return status;
}

/* json-c escapes byte by byte, so a string can be cut anywhere. */
static int encode_string(encoder *to, const char *data, size_t len, mf_error *err)
{
    mf_buf_puts(&to->text, "\"");
    for (size_t at = 0; at < len; at += PIECE) {
        mf_auto_json json_object *piece =
            json_object_new_string_len(data + at, (int)MF_MIN(len - at, PIECE));
        size_t size = 0;
        const char *quoted = piece ? mf_json_text(piece, &size) : NULL;
        if (!quoted)
            return mf_no_memory(err);
        mf_buf_add(&to->text, quoted + 1, size - 2);
        if (to->text.len >= PIECE && flush(to, err) < 0)
            return -1;
    }
    mf_buf_puts(&to->text, "\"");
    return 0;
}

/* Escaped, a job's output can be six times its size; this never holds it all at once. */
static int encode(encoder *to, json_object *value, mf_error *err)
{
    if (!has_long_string(value)) {
        const char *text = mf_json_text(value, NULL);
        return !text || mf_buf_puts(&to->text, text) < 0 ? mf_no_memory(err) : 0;
    }
    if (json_object_is_type(value, json_type_string))
        return encode_string(to, json_object_get_string(value),
                             (size_t)json_object_get_string_len(value), err);
    const char *before = "{";
    mf_json_members(value, member) {
        mf_buf_puts(&to->text, before);
        if (encode_string(to, member.key, strlen(member.key), err) < 0)
            return -1;
        mf_buf_puts(&to->text, ":");
        if (encode(to, member.val, err) < 0)
            return -1;
        before = ",";
    }
    mf_buf_puts(&to->text, "}");
    return 0;
}

static int encode_row(json_object *row, mf_text_sink *sink, void *context, mf_error *err)
{
    encoder to = {MF_BUF(SIZE_MAX / 4), sink, context};
    int status = encode(&to, row, err);
    mf_buf_puts(&to.text, "\n");
    if (status == 0)
        status = flush(&to, err);
    mf_buf_free(&to.text);
    return status;
}

static int unnamed_file(const char *directory)
{
    /* Network filesystems have no O_TMPFILE. */
    mf_auto_free char *path = NULL;
    if (asprintf(&path, "%s/.mayfly-XXXXXX", directory) < 0) {
        path = NULL;
        return -1;
    }
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

static int spill_failed(const mf_order *order, mf_error *err)
{
    return mf_fail_errno(err, "cannot keep waiting results in %s", order->directory);
}

static off_t index_offset(const mf_order *order, int64_t position)
{
    return (position - order->base) * (off_t)sizeof(extent);
}

/* A row that is being put aside. */
typedef struct {
    mf_order *order;
    int64_t position;
    int64_t len; /* spilled so far */
} waiting;

static int put_aside(void *context, const char *data, size_t len, mf_error *err)
{
    waiting *row = context;
    mf_order *order = row->order;
    bool ends = data[len - 1] == '\n';
    if (ends && row->len == 0 && len <= NEAR_BYTES && row->position - order->next < NEAR_ROWS) {
        order->near[row->position % NEAR_ROWS] = strndup(data, len);
        return order->near[row->position % NEAR_ROWS] ? 0 : mf_no_memory(err);
    }
    if (order->spill < 0) {
        order->spill = unnamed_file(order->directory);
        order->index = unnamed_file(order->directory);
        order->base = order->next;
    }
    if (order->spill < 0 || order->index < 0 || mf_write_all(order->spill, data, len) < 0)
        return spill_failed(order, err);
    row->len += (int64_t)len;
    if (!ends)
        return 0;
    extent place = {order->spill_size, row->len};
    order->spill_size += row->len;
    order->spilled++;
    if (lseek(order->index, index_offset(order, row->position), SEEK_SET) < 0 ||
        mf_write_all(order->index, &place, sizeof place) < 0)
        return spill_failed(order, err);
    return 0;
}

/* 1 if the next row was on disk and has been passed on, 0 if it is not there. */
static int release_spilled(mf_order *order, mf_error *err)
{
    extent place = {0};
    if (order->spilled > 0 &&
        pread(order->index, &place, sizeof place, index_offset(order, order->next)) < 0)
        return spill_failed(order, err);
    if (place.len == 0)
        return 0;
    char block[PIECE];
    for (int64_t at = 0, got = 0; at < place.len; at += got) {
        got = pread(order->spill, block, (size_t)MF_MIN(place.len - at, PIECE), place.offset + at);
        if (got <= 0)
            return spill_failed(order, err);
        if (order->sink(order->context, block, (size_t)got, err) < 0)
            return -1;
    }
    if (--order->spilled == 0) {
        mf_close(&order->spill);
        mf_close(&order->index);
        order->spill_size = 0;
    } else if (place.len > NEAR_BYTES) {
        /* Gives the space back early, where the filesystem can. */
        fallocate(order->spill, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, place.offset,
                  place.len);
    }
    return 1;
}

static int release_next(mf_order *order, mf_error *err)
{
    mf_auto_free char *text = mf_steal(&order->near[order->next % NEAR_ROWS]);
    if (!text)
        return release_spilled(order, err);
    return order->sink(order->context, text, strlen(text), err) < 0 ? -1 : 1;
}

int mf_order_put(mf_order *order, int64_t position, json_object *row, mf_error *err)
{
    if (position != order->next)
        return encode_row(row, put_aside, &(waiting){order, position, 0}, err);
    int released = encode_row(row, order->sink, order->context, err) < 0 ? -1 : 1;
    while (released > 0) {
        order->next++;
        released = release_next(order, err);
    }
    return released;
}

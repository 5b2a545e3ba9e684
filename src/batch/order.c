#include "batch/order.h"

#include "base/dirs.h"
#include "base/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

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
        order->spill = mf_unnamed_file(order->directory);
        order->index = mf_unnamed_file(order->directory);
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
    char block[32768];
    for (int64_t at = 0, got = 0; at < place.len; at += got) {
        got = pread(order->spill, block, (size_t)MF_MIN(place.len - at, (int64_t)sizeof block),
                    place.offset + at);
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
        return mf_row_encode(row, put_aside, &(waiting){order, position, 0}, err);
    int released = mf_row_encode(row, order->sink, order->context, err) < 0 ? -1 : 1;
    while (released > 0) {
        order->next++;
        released = release_next(order, err);
    }
    return released;
}

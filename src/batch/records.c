#include "batch/records.h"

#include "base/integers.h"
#include "base/text.h"
#include "batch/source.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define BOM "\xef\xbb\xbf"
/* How far ahead the layout is looked for. */
#define MAX_LOOKAHEAD 65536

enum {
    END = -1,
    FAILED = -2
};

typedef enum {
    UNKNOWN,
    LINES,
    INDENTED,    /* objects that span lines, as jq prints them */
    ARRAY_START, /* just after the [ */
    ARRAY,       /* just after an item */
    CLOSED,
} layout;

typedef struct {
    size_t at; /* in the window */
    int64_t line, index;
    bool after_cr;
    layout layout;
} position;

struct mf_records {
    char *name;
    mf_source source;
    mf_buf window;
    position here;
};

void mf_record_free(mf_record *record)
{
    mf_buf_free(&record->text);
}

int mf_record_parse(json_object **out, const mf_record *record, mf_error *err)
{
    *out = NULL;
    if (record->text.failed)
        return mf_invalid(err, "the record is larger than the limit of %s",
                          mf_format_size((int64_t)record->text.max).text);
    mf_auto_json json_object *value = NULL;
    const char *text = mf_buf_text(&record->text);
    if (mf_json_parse_faithful(&value, text, record->text.len, err) < 0)
        return *text == '{' ? -1
                            : mf_invalid(err,
                                         "not valid JSON: a record must be an object that starts "
                                         "with {, not \"%.20s\"",
                                         text);
    if (!json_object_is_type(value, json_type_object))
        return mf_invalid(err, "expected a JSON object, not a JSON %s",
                          json_type_to_name(json_object_get_type(value)));
    *out = mf_steal(&value);
    return 0;
}

int mf_records_open(mf_records **out, const char *path, const mf_cancel *cancel, mf_error *err)
{
    mf_auto_records mf_records *records = calloc(1, sizeof *records);
    if (!records)
        return mf_no_memory(err);
    records->window = MF_BUF(SIZE_MAX / 4);
    records->here.line = 1;
    if (mf_source_open(&records->source, path, cancel, err) < 0)
        return -1;
    if (mf_set_string(&records->name, strcmp(path, "-") == 0 ? "standard input" : path) < 0)
        return mf_no_memory(err);
    *out = mf_steal(&records);
    return 0;
}

void mf_records_close(mf_records **records)
{
    if (!*records)
        return;
    mf_source_close(&(*records)->source);
    mf_buf_free(&(*records)->window);
    free((*records)->name);
    free(mf_steal(records));
}

bool mf_records_seekable(const mf_records *records)
{
    return records->source.start >= 0;
}

int mf_records_rewind(mf_records *records, mf_error *err)
{
    mf_buf_cut(&records->window, 0);
    records->here = (position){.line = 1};
    return mf_source_rewind(&records->source, err);
}

bool mf_records_is(const mf_records *records, const char *path)
{
    struct stat ours;
    return fstat(records->source.fd, &ours) == 0 && mf_is_file(path, &ours);
}

bool mf_is_file(const char *path, const struct stat *file)
{
    struct stat named;
    return path && stat(path, &named) == 0 && S_ISREG(named.st_mode) &&
           named.st_dev == file->st_dev && named.st_ino == file->st_ino;
}

/* The byte that far ahead, END or FAILED. */
static int peek(mf_records *records, size_t ahead, mf_error *err)
{
    while (records->here.at + ahead >= records->window.len) {
        mf_buf_drop(&records->window, records->here.at);
        records->here.at = 0;
        int got = mf_source_read(&records->window, &records->source, err);
        if (got <= 0)
            return got == 0 ? END : FAILED;
    }
    return (unsigned char)records->window.data[records->here.at + ahead];
}

/* Steps over the byte that was peeked at. LF, CRLF and CR each end a line. */
static void step(mf_records *records, int byte)
{
    position *here = &records->here;
    here->at++;
    here->line += byte == '\r' || (byte == '\n' && !here->after_cr);
    here->after_cr = byte == '\r';
}

static bool is_space(int byte)
{
    return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r';
}

/* Returns the first other byte. Joined files leave a byte-order mark before any record. */
static int skip_space(mf_records *records, mf_error *err)
{
    for (;;) {
        int byte = peek(records, 0, err);
        if (is_space(byte))
            step(records, byte);
        else if (byte == 0xef && peek(records, 2, err) >= 0 &&
                 mf_starts_with(records->window.data + records->here.at, BOM))
            records->here.at += strlen(BOM);
        else
            return byte;
    }
}

/* Moves *ahead to the next byte that is not a space, and notes a line's end on the way. */
static int look_past_space(mf_records *records, size_t *ahead, bool *newline, mf_error *err)
{
    int byte = peek(records, ++*ahead, err);
    for (; is_space(byte) && *ahead < MAX_LOOKAHEAD; byte = peek(records, ++*ahead, err))
        *newline |= byte == '\n' || byte == '\r';
    return byte;
}

static int check_is_text(const mf_records *records, mf_error *err)
{
    const char *start = records->window.data + records->here.at;
    size_t len = MF_MIN(records->window.len - records->here.at, 64);
    if (mf_starts_with(start, "\xff\xfe") || mf_starts_with(start, "\xfe\xff") ||
        (len >= 4 && !start[0] != !start[1] && !start[0] == !start[2] && !start[1] == !start[3]))
        return mf_invalid(err, "the text is UTF-16 or UTF-32; save it as UTF-8");
    if (start[0] != '{' && start[0] != '[' && memchr(start, 0, len))
        return mf_invalid(err, "this is not text; give JSON Lines or a JSON array, in UTF-8, "
                               "either plain or gzipped");
    return 0;
}

/* A first line that is merely bad, such as a lone { or [1], must not decide the layout. */
static int find_layout(mf_records *records, int first, mf_error *err)
{
    if (check_is_text(records, err) < 0)
        return -1;
    size_t ahead = 0;
    bool newline = false;
    int second = first == '{' || first == '[' ? look_past_space(records, &ahead, &newline, err) : 0;
    int third = first == '[' && second == ']' ? look_past_space(records, &ahead, &newline, err) : 0;
    if (second == FAILED || third == FAILED)
        return -1;
    records->here.layout = first == '{' && second == '"' && newline ? INDENTED : LINES;
    if (first == '[' && (second == '{' || third == END || (newline && second != ']'))) {
        step(records, first);
        records->here.layout = ARRAY_START;
    }
    return 0;
}

static int read_line(mf_buf *out, mf_records *records, mf_error *err)
{
    records->here.after_cr = false;
    for (;;) {
        int byte = peek(records, 0, err);
        if (byte < 0 || byte == '\n' || byte == '\r')
            return byte == FAILED ? -1 : 1;
        const char *start = records->window.data + records->here.at;
        /* The window ends in a NUL. One in the text only makes for another turn. */
        size_t len = byte ? strcspn(start, "\r\n") : 1;
        mf_buf_add(out, start, len);
        records->here.at += len;
    }
}

/* Just enough of JSON to see where a value ends; json-c then judges it. */
typedef struct {
    int64_t depth;
    bool quoted, escaped;
    bool done;
} scanner;

/* Whether the byte is part of the value. */
static bool scan(scanner *state, char byte)
{
    if (state->quoted) {
        state->quoted = state->escaped || byte != '"';
        state->escaped = !state->escaped && byte == '\\';
    } else if (byte == '"') {
        state->quoted = true;
    } else if (byte == '{' || byte == '[') {
        state->depth++;
    } else if ((byte == '}' || byte == ']') && state->depth > 0) {
        state->done = --state->depth == 0;
    } else if (state->depth == 0 && (byte == ',' || byte == ']')) {
        state->done = true;
        return false;
    }
    return true;
}

static int read_value(mf_record *out, mf_records *records, mf_error *err)
{
    for (scanner state = {0}; !state.done;) {
        int byte = peek(records, 0, err);
        if (byte == FAILED)
            return -1;
        if (byte == END)
            return mf_invalid(err, "it ends inside the record that starts on line %" PRId64,
                              out->line);
        const char *data = records->window.data;
        size_t start = records->here.at;
        while (!state.done && records->here.at < records->window.len &&
               scan(&state, data[records->here.at]))
            step(records, data[records->here.at]);
        mf_buf_add(&out->text, data + start, records->here.at - start);
    }
    if (out->text.len == 0 && !out->text.failed)
        return mf_invalid(err, "not valid JSON: a record is missing on line %" PRId64, out->line);
    return 1;
}

/* Steps over what lies between an array's items, and returns the next one's first byte. */
static int next_item(mf_records *records, mf_error *err)
{
    position *here = &records->here;
    int byte = skip_space(records, err);
    if (here->layout == ARRAY && byte == ',') {
        step(records, byte);
        byte = skip_space(records, err);
    } else if (here->layout == ARRAY && byte >= 0 && byte != ']') {
        mf_error_set(err, MAYFLY_EINVALID, "the array lacks a comma on line %" PRId64, here->line);
        return FAILED;
    }
    if (byte == END) {
        mf_error_set(err, MAYFLY_EINVALID, "the array is not closed; the file may be cut short");
        return FAILED;
    }
    here->layout = byte == ']' ? CLOSED : ARRAY;
    if (byte != ']')
        return byte;
    step(records, byte);
    byte = skip_space(records, err);
    if (byte < 0)
        return byte;
    mf_error_set(err, MAYFLY_EINVALID,
                 "text follows the array on line %" PRId64 "; give one array, or one object a line",
                 here->line);
    return FAILED;
}

static int next_record(mf_record *out, mf_records *records, mf_error *err)
{
    position *here = &records->here;
    int byte = skip_space(records, err);
    if (byte >= 0 && here->layout == UNKNOWN && find_layout(records, byte, err) < 0)
        return -1;
    if (byte != FAILED && (here->layout == ARRAY_START || here->layout == ARRAY))
        byte = next_item(records, err);
    if (byte < 0)
        return byte == END ? 0 : -1;
    mf_buf_cut(&out->text, 0);
    out->line = here->line;
    out->index = here->index++;
    return here->layout == LINES ? read_line(&out->text, records, err)
                                 : read_value(out, records, err);
}

int mf_records_next(mf_record *out, mf_records *records, mf_error *err)
{
    int got = next_record(out, records, err);
    return got < 0 ? mf_context(err, "%s", records->name) : got;
}

int mf_records_each(const char *path, mf_record_visitor *visit, void *context,
                    const mf_cancel *cancel, mf_error *err)
{
    mf_auto_records mf_records *records = NULL;
    if (mf_records_open(&records, path, cancel, err) < 0)
        return -1;
    mf_auto_record mf_record record = MF_RECORD(MF_MAX_RECORD);
    int got = 0;
    while ((got = mf_records_next(&record, records, err)) > 0) {
        mf_auto_json json_object *object = NULL;
        if (mf_record_parse(&object, &record, err) < 0 || visit(context, object, &record, err) < 0)
            return mf_context(err, "%s, line %" PRId64, records->name, record.line);
    }
    return got;
}

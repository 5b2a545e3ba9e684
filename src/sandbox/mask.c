/*
 * Each spelling of each value has its own Knuth-Morris-Pratt matcher, which flags the bytes that it
 * covers in a shared window. Bytes leave the window once no matcher can still reach back to them.
 */
#include "sandbox/mask.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>

#define BLOCK ((size_t)32 * 1024)

typedef struct {
    char *text;
    size_t len;
    uint32_t *border; /* border[n]: the longest proper prefix of text[0..n) that also ends it */
    size_t matched;   /* how much of text the stream now ends in */
    size_t uncovered; /* bytes since the last match */
} pattern;

typedef struct mf_mask_search {
    pattern *patterns;
    size_t count, longest;
    char *bytes, *covered; /* the window, and a flag for each of its bytes */
    size_t start, end, capacity;
    bool masking; /* the last byte to leave was covered */
} search;

static void wipe(void *data, size_t len)
{
    if (data)
        explicit_bzero(data, len);
    free(data);
}

static void search_free(search *s)
{
    if (!s)
        return;
    for (size_t i = 0; i < s->count; i++) {
        wipe(s->patterns[i].text, s->patterns[i].len);
        wipe(s->patterns[i].border, (s->patterns[i].len + 1) * sizeof(uint32_t));
    }
    free(s->patterns);
    wipe(s->bytes, s->capacity);
    free(s->covered);
    free(s);
}

static size_t advance(const pattern *p, size_t matched, char next)
{
    while (matched && p->text[matched] != next)
        matched = p->border[matched];
    return matched + (p->text[matched] == next);
}

/* Copies the value with `newline` for each LF or CRLF, or as it is for NULL. */
static size_t respell(char *out, const char *value, size_t len, const char *newline)
{
    char *end = out;
    for (size_t i = 0; i < len; i++) {
        if (newline && value[i] == '\r' && i + 1 < len && value[i + 1] == '\n')
            continue;
        if (newline && value[i] == '\n')
            end = mempcpy(end, newline, strlen(newline));
        else
            *end++ = value[i];
    }
    return (size_t)(end - out);
}

static int add_pattern(search *s, const char *value, size_t len, const char *newline)
{
    pattern *p = MF_PUSH(s->patterns, s->count);
    if (!p || !(p->text = calloc(len, newline ? strlen(newline) : 1)))
        return -1;
    p->len = respell(p->text, value, len, newline);
    p->border = calloc(p->len + 1, sizeof *p->border);
    if (!p->border)
        return -1;
    for (size_t n = 1; n < p->len; n++)
        p->border[n + 1] = (uint32_t)advance(p, p->border[n], p->text[n]);
    s->longest = MF_MAX(s->longest, p->len);
    return 0;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* Programs strip what surrounds a value, and rewrite or escape the line ends inside it. */
static int add_secret(search *s, const mf_secret *secret)
{
    static const char *const newlines[] = {"\n", "\r\n", "\\n", "\\r\\n"};
    const char *value = mf_buf_text(&secret->value);
    const char *end = value + secret->value.len;
    value += mf_utf8_mark(value, secret->value.len);
    while (value < end && is_blank(*value))
        value++;
    while (value < end && is_blank(end[-1]))
        end--;
    size_t len = (size_t)(end - value);
    if (!len)
        return 0;
    size_t spellings = memchr(value, '\n', len) ? MF_COUNT(newlines) : 0;
    for (size_t i = 0; i < spellings; i++)
        if (add_pattern(s, value, len, newlines[i]) < 0)
            return -1;
    return add_pattern(s, value, len, NULL);
}

static search *search_new(const mf_secret *secrets, size_t count)
{
    search *s = calloc(1, sizeof *s);
    if (!s)
        return NULL;
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = add_secret(s, &secrets[i]);
    /* Twice the longest tail, so that moving one to the front is paid for by the bytes before. */
    s->capacity = 2 * s->longest + BLOCK;
    s->bytes = malloc(s->capacity);
    s->covered = malloc(s->capacity);
    if (rc == 0 && s->bytes && s->covered)
        return s;
    search_free(s);
    return NULL;
}

/* The first place from `at` on where the pattern starts, or may start and run past the window. */
static size_t skip(const search *s, const pattern *p, size_t at)
{
    if (s->end - at >= p->len) {
        const char *hit = memmem(s->bytes + at, s->end - at, p->text, p->len);
        if (hit)
            return (size_t)(hit - s->bytes);
        at = s->end - p->len + 1;
    }
    const char *hit = memchr(s->bytes + at, p->text[0], s->end - at);
    return hit ? (size_t)(hit - s->bytes) : s->end;
}

/* Runs one matcher over the window from `at`, and says whether it found its pattern. */
static bool scan(search *s, pattern *p, size_t at)
{
    bool found = false;
    while (p->matched ? at < s->end : (at = skip(s, p, at)) < s->end) {
        p->matched = advance(p, p->matched, s->bytes[at++]);
        p->uncovered++;
        if (p->matched < p->len)
            continue;
        size_t fresh = MF_MIN(p->uncovered, p->len);
        memset(s->covered + at - fresh, 1, fresh);
        p->uncovered = 0;
        p->matched = p->border[p->len];
        found = true;
    }
    return found;
}

/* Lets go of the window up to `end`. */
static int release(mf_buf *out, search *s, size_t end)
{
    while (out && s->start < end) {
        bool covered = s->covered[s->start];
        const char *change = memchr(s->covered + s->start, !covered, end - s->start);
        size_t stop = change ? (size_t)(change - s->covered) : end;
        if (!covered)
            mf_buf_add(out, s->bytes + s->start, stop - s->start);
        else if (!s->masking)
            mf_buf_puts(out, MF_MASK_TEXT);
        s->masking = covered;
        s->start = stop;
    }
    s->start = end;
    return out && out->failed ? -1 : 0;
}

static int feed_block(mf_buf *out, mf_mask *mask, const char *data, size_t len)
{
    search *s = mask->search;
    if (s->end + len > s->capacity) {
        s->end -= s->start;
        memmove(s->bytes, s->bytes + s->start, s->end);
        memmove(s->covered, s->covered + s->start, s->end);
        s->start = 0;
    }
    memcpy(s->bytes + s->end, data, len);
    memset(s->covered + s->end, 0, len);
    s->end += len;

    size_t held = 0;
    for (size_t i = 0; i < s->count; i++) {
        mask->found |= scan(s, &s->patterns[i], s->end - len);
        held = MF_MAX(held, s->patterns[i].matched);
    }
    return release(out, s, s->end - held);
}

int mf_mask_feed(mf_buf *out, mf_mask *mask, const mf_secret *secrets, size_t count,
                 const char *data, size_t len)
{
    if (!count)
        return out ? mf_buf_add(out, data, len) : 0;
    if (!mask->search && !(mask->search = search_new(secrets, count)))
        return -1;
    for (size_t at = 0; at < len; at += BLOCK)
        if (feed_block(out, mask, data + at, MF_MIN(len - at, BLOCK)) < 0)
            return -1;
    return 0;
}

int mf_mask_finish(mf_buf *out, mf_mask *mask)
{
    search *s = mf_steal(&mask->search);
    int rc = s ? release(out, s, s->end) : 0;
    search_free(s);
    return rc;
}

/* Masks one text after another, with matchers that are built once. */
typedef struct {
    const mf_secret *secrets;
    size_t count;
    mf_mask mask;
    mf_buf text;
    bool failed;
} masker;

/* Whether the text holds a value. If so it is wiped, and m->text has its masked form. */
static bool mask_text(masker *m, char *text)
{
    if (!text)
        return false;
    size_t len = strlen(text);
    m->mask.found = false;
    mf_buf_cut(&m->text, 0);
    m->failed |= mf_mask_feed(&m->text, &m->mask, m->secrets, m->count, text, len) < 0;
    search *s = m->mask.search;
    if (s) {
        m->failed |= release(&m->text, s, s->end) < 0;
        s->masking = false;
        for (size_t i = 0; i < s->count; i++)
            s->patterns[i].matched = 0;
    }
    if (m->mask.found)
        explicit_bzero(text, len);
    return m->mask.found;
}

static void mask_string(masker *m, char **field)
{
    if (mask_text(m, *field))
        m->failed |= mf_set_string(field, mf_buf_text(&m->text)) < 0;
}

static void mask_members(masker *m, json_object *list, const char *key)
{
    mf_json_each(list, item) {
        if (mask_text(m, (char *)mf_json_string(item, key)))
            mf_json_set_string(item, key, mf_buf_text(&m->text));
    }
}

static int masker_close(masker *m)
{
    search_free(m->mask.search);
    mf_buf_free(&m->text);
    return m->failed ? -1 : 0;
}

int mf_mask_egress(json_object *attempts, const mf_secret *secrets, size_t count)
{
    masker m = {.secrets = secrets, .count = count, .text = MF_BUF(SIZE_MAX)};
    mask_members(&m, attempts, "host");
    mask_members(&m, attempts, "reason");
    return masker_close(&m);
}

int mf_mask_result(mf_result *result, const mf_secret *secrets, size_t count)
{
    if (!count)
        return 0;
    masker m = {.secrets = secrets, .count = count, .text = MF_BUF(SIZE_MAX)};
    for (size_t i = 0; i < result->file_count; i++)
        mask_string(&m, &result->files[i].path);
    for (size_t i = 0; i < result->withheld.count; i++)
        mask_string(&m, &result->withheld.items[i]);
    mask_string(&m, &result->wanted_host);
    if (mask_text(&m, result->error.message))
        snprintf(result->error.message, sizeof result->error.message, "%s", mf_buf_text(&m.text));
    return masker_close(&m);
}

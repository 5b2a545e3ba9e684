#include "sandbox/compare.h"

#include "base/text.h"

#include <locale.h>
#include <math.h>
#include <string.h>

#define SHOWN_BYTES 60

typedef struct {
    const char *start, *limit;
    size_t len; /* 0 at the end of the text */
} token;

static bool is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static token before_first(const mf_buf *buf)
{
    const char *text = mf_buf_text(buf);
    return (token){.start = text, .limit = text + buf->len};
}

static void advance(token *t)
{
    t->start += t->len;
    while (t->start < t->limit && is_space(*t->start))
        t->start++;
    t->len = 0;
    while (t->start + t->len < t->limit && !is_space(t->start[t->len]))
        t->len++;
}

static bool made_of(const token *t, const char *characters)
{
    return t->len > 0 && strspn(t->start, characters) == t->len;
}

/* Decimal only, and whatever locale the host program has set. */
static bool read_number(double *value, const token *t)
{
    if (!made_of(t, "0123456789+-.eE"))
        return false;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return false;
    char *end = NULL;
    *value = strtod_l(t->start, &end, plain);
    freelocale(plain);
    return end == t->start + t->len;
}

bool mf_numbers_close(double value, double expected, double tolerance)
{
    return isfinite(value) && isfinite(expected) &&
           fabs(value - expected) <= tolerance * fmax(1, fabs(expected));
}

static bool same(const token *got, const token *wanted, double tolerance)
{
    if (got->len == wanted->len && memcmp(got->start, wanted->start, got->len) == 0)
        return true;
    /* A relative tolerance would otherwise accept a large count that is off by one. */
    if (tolerance <= 0 || (made_of(got, "0123456789-") && made_of(wanted, "0123456789-")))
        return false;
    double a = 0;
    double b = 0;
    return read_number(&a, got) && read_number(&b, wanted) && mf_numbers_close(a, b, tolerance);
}

/* Moves both to the first pair that differs and returns its number, or 0 if there is none. */
static size_t first_difference(token *got, token *wanted, double tolerance)
{
    for (size_t number = 1;; number++) {
        advance(got);
        advance(wanted);
        if (!same(got, wanted, tolerance))
            return number;
        if (got->len == 0)
            return 0;
    }
}

bool mf_output_matches(const mf_buf *output, const mf_buf *expected, double tolerance)
{
    token got = before_first(output);
    token wanted = before_first(expected);
    return first_difference(&got, &wanted, tolerance) == 0;
}

static void show(mf_buf *out, const token *t)
{
    if (t->len == 0) {
        mf_buf_puts(out, "the end of the output");
        return;
    }
    mf_buf_puts(out, "\"");
    mf_text_escape(out, t->start, MF_MIN(t->len, SHOWN_BYTES));
    mf_buf_puts(out, t->len > SHOWN_BYTES ? "...\"" : "\"");
}

int mf_output_explain(mf_buf *out, const mf_buf *output, const mf_buf *expected, double tolerance)
{
    token got = before_first(output);
    token wanted = before_first(expected);
    mf_buf_printf(out, "at token %zu, expected ", first_difference(&got, &wanted, tolerance));
    show(out, &wanted);
    mf_buf_puts(out, " but got ");
    show(out, &got);
    return out->failed ? -1 : 0;
}

bool mf_tolerance_valid(double tolerance)
{
    return tolerance >= 0 && tolerance < 1e9;
}

int mf_tolerance_from_json(double *out, json_object *value, mf_error *err)
{
    *out = json_object_get_double(value);
    bool number =
        json_object_is_type(value, json_type_double) || json_object_is_type(value, json_type_int);
    if (!number || !mf_tolerance_valid(*out))
        return mf_invalid(err, "tolerance must be a number from 0 to below 1e9, such as 1e-6");
    return 0;
}

#include "base/text.h"

#include <string.h>

bool mf_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool mf_ends_with(const char *text, const char *suffix)
{
    size_t len = strlen(text);
    size_t tail = strlen(suffix);
    return len >= tail && strcmp(text + len - tail, suffix) == 0;
}

/* The length of the character at data, or 0. The C library's decoders need a locale, which a
 * library may not set, and accept code points that JSON readers refuse. */
static size_t character(const char *data, size_t len)
{
    const unsigned char *s = (const unsigned char *)data;
    if (s[0] < 0x80)
        return 1;
    size_t size = s[0] < 0xe0 ? 2 : s[0] < 0xf0 ? 3 : 4;
    if (s[0] < 0xc2 || s[0] > 0xf4 || size > len)
        return 0;
    unsigned low = s[0] == 0xe0 ? 0xa0 : s[0] == 0xf0 ? 0x90 : 0x80;
    unsigned high = s[0] == 0xed ? 0x9f : s[0] == 0xf4 ? 0x8f : 0xbf;
    for (size_t i = 1; i < size; i++, low = 0x80, high = 0xbf)
        if (s[i] < low || s[i] > high)
            return 0;
    return size;
}

static size_t valid_prefix(const char *data, size_t len)
{
    size_t at = 0;
    for (size_t size = 1; at < len && size; at += size)
        size = character(data + at, len - at);
    return at;
}

size_t mf_utf8_mark(const char *data, size_t len)
{
    return len >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
}

bool mf_utf8_valid(const char *data, size_t len)
{
    return valid_prefix(data, len) == len;
}

int mf_utf8_repair(mf_buf *out, const char *data, size_t len)
{
    for (size_t at = 0; at < len; at++) {
        size_t good = valid_prefix(data + at, len - at);
        mf_buf_add(out, data + at, good);
        at += good;
        if (at < len)
            mf_buf_puts(out, "\xef\xbf\xbd");
    }
    return out->failed ? -1 : 0;
}

int mf_text_escape(mf_buf *out, const char *data, size_t len)
{
    for (size_t at = 0; at < len;) {
        unsigned char byte = (unsigned char)data[at];
        size_t size = character(data + at, len - at);
        bool c1 = size == 2 && byte == 0xc2 && (unsigned char)data[at + 1] < 0xa0;
        if (size == 0 || byte < ' ' || byte == 0x7f || c1) {
            mf_buf_printf(out, "\\x%02x", byte);
            size = 1;
        } else {
            mf_buf_add(out, data + at, size);
        }
        at += size;
    }
    return out->failed ? -1 : 0;
}

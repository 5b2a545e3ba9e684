#include "base/buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

char *mf_buf_room(mf_buf *buf, size_t len)
{
    if (buf->failed || len > buf->max - buf->len || len > SIZE_MAX / 4) {
        buf->failed = true;
        return NULL;
    }
    size_t needed = buf->len + len + 1;
    if (!buf->data || needed > buf->capacity) {
        size_t capacity = MF_MAX(needed, MF_MIN(buf->capacity * 2, buf->max));
        char *data = realloc(buf->data, capacity);
        if (!data) {
            buf->failed = true;
            return NULL;
        }
        buf->data = data;
        buf->capacity = capacity;
        data[buf->len] = '\0';
    }
    return buf->data + buf->len;
}

void mf_buf_grew(mf_buf *buf, size_t len)
{
    buf->len += len;
    buf->data[buf->len] = '\0';
}

int mf_buf_add(mf_buf *buf, const void *data, size_t len)
{
    char *room = mf_buf_room(buf, len);
    if (!room)
        return -1;
    if (len)
        memcpy(room, data, len);
    mf_buf_grew(buf, len);
    return 0;
}

int mf_buf_puts(mf_buf *buf, const char *text)
{
    return mf_buf_add(buf, text, strlen(text));
}

int mf_buf_printf(mf_buf *buf, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    if (len < 0) {
        buf->failed = true;
        return -1;
    }
    int rc = mf_buf_add(buf, text, (size_t)len);
    free(text);
    return rc;
}

int mf_buf_set(mf_buf *buf, const void *data, size_t len)
{
    mf_buf_free(buf);
    buf->max = len;
    return mf_buf_add(buf, data, len);
}

void mf_buf_drop(mf_buf *buf, size_t len)
{
    if (!len)
        return;
    buf->len -= len;
    memmove(buf->data, buf->data + len, buf->len + 1);
}

void mf_buf_cut(mf_buf *buf, size_t len)
{
    buf->failed = false;
    if (len < buf->len) {
        buf->len = len;
        buf->data[len] = '\0';
    }
}

const char *mf_buf_text(const mf_buf *buf)
{
    return buf->data ? buf->data : "";
}

void mf_buf_free(mf_buf *buf)
{
    free(buf->data);
    *buf = MF_BUF(buf->max);
}

void mf_buf_wipe(mf_buf *buf)
{
    if (buf->data)
        explicit_bzero(buf->data, buf->capacity);
    mf_buf_free(buf);
}

void *mf_array_push(void *address, size_t *count, size_t element_size)
{
    char **array = address;
    /* The capacity is implied: it doubles whenever the count reaches a power of two. The one
     * spare element stays zero, which ends a list of strings. */
    if ((*count & (*count - 1)) == 0) {
        char *grown = reallocarray(*array, *count * 2 + 2, element_size);
        if (!grown)
            return NULL;
        *array = grown;
    }
    char *element = *array + (*count)++ * element_size;
    memset(element, 0, 2 * element_size);
    return element;
}

static int adopt(mf_strv *list, char *text)
{
    char **slot = text ? MF_PUSH(list->items, list->count) : NULL;
    if (!slot) {
        free(text);
        return -1;
    }
    *slot = text;
    return 0;
}

int mf_strv_add(mf_strv *list, const char *text)
{
    return adopt(list, strdup(text));
}

int mf_strv_addf(mf_strv *list, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    return len < 0 ? -1 : adopt(list, text);
}

int mf_strv_extend(mf_strv *list, const mf_strv *more)
{
    for (size_t i = 0; i < more->count; i++)
        if (mf_strv_add(list, more->items[i]) < 0)
            return -1;
    return 0;
}

bool mf_strv_has(const mf_strv *list, const char *text)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->items[i], text) == 0)
            return true;
    return false;
}

void mf_strv_free(mf_strv *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (mf_strv){0};
}

int mf_set_string(char **field, const char *text)
{
    char *copy = text ? strdup(text) : NULL;
    if (text && !copy)
        return -1;
    free(*field);
    *field = copy;
    return 0;
}

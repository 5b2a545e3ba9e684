/* Growing bytes with a ceiling, and lists of strings. */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"

#include <stdbool.h>

/*
 * Start one with MF_BUF(ceiling). The bytes always end in a NUL that len does not count. An append
 * that passes the ceiling or finds no memory adds nothing, returns -1 and sets `failed` for good,
 * so a run of appends needs one check at its end.
 */
typedef struct {
    char *data; /* NULL until the first append */
    size_t len, capacity, max;
    bool failed;
} mf_buf;

#define MF_BUF(ceiling) ((mf_buf){.max = (ceiling)})
#define mf_auto_buf MF_CLEANUP(mf_buf_free)

int mf_buf_add(mf_buf *buf, const void *data, size_t len);
int mf_buf_puts(mf_buf *buf, const char *text);
int mf_buf_printf(mf_buf *buf, const char *format, ...) MF_PRINTF(2, 3);
/* Makes the buffer exactly these bytes, with their size as its ceiling. */
int mf_buf_set(mf_buf *buf, const void *data, size_t len);
/* Room for len more bytes, or NULL; mf_buf_grew says how many were then written. */
char *mf_buf_room(mf_buf *buf, size_t len);
void mf_buf_grew(mf_buf *buf, size_t len);
/* Removes the first len bytes. */
void mf_buf_drop(mf_buf *buf, size_t len);
/* Keeps the first len bytes and forgets a failure. */
void mf_buf_cut(mf_buf *buf, size_t len);
/* The bytes as a string: never NULL. */
const char *mf_buf_text(const mf_buf *buf);
/* Both leave an empty buffer with the same ceiling. */
void mf_buf_free(mf_buf *buf);
void mf_buf_wipe(mf_buf *buf);

/* Owned strings. Zero is the empty list; items ends in NULL once there is one. */
typedef struct {
    char **items;
    size_t count;
} mf_strv;

#define mf_auto_strv MF_CLEANUP(mf_strv_free)

int mf_strv_add(mf_strv *list, const char *text);
int mf_strv_addf(mf_strv *list, const char *format, ...) MF_PRINTF(2, 3);
int mf_strv_extend(mf_strv *list, const mf_strv *more);
bool mf_strv_has(const mf_strv *list, const char *text);
void mf_strv_free(mf_strv *list);

/* Appends a zeroed element to the array at *address and returns it, or NULL. */
void *mf_array_push(void *address, size_t *count, size_t element_size);
#define MF_PUSH(array, count) mf_array_push(&(array), &(count), sizeof *(array))

/* Replaces *field with a copy of text, which may be NULL. */
int mf_set_string(char **field, const char *text);

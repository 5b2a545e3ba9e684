/* Short ways to say common things to json-c. */
#pragma once

#include "base/buffer.h"

#include <json.h>
#include <stdint.h>

#define MF_JSON_MAX_DEPTH 128

#define mf_auto_json MF_CLEANUP(mf_json_release)
void mf_json_release(json_object **value);

/* Exactly one strict JSON value in UTF-8, with nothing but white space after it. */
int mf_json_parse(json_object **out, const char *text, size_t len, mf_error *err);
/* The same with any bytes in strings, for what mayfly wrote itself. */
int mf_json_parse_bytes(json_object **out, const char *text, size_t len, mf_error *err);
/* One line, valid until the value changes or goes. len may be NULL. */
const char *mf_json_text(json_object *value, size_t *len);

/* Lenient readers: absent, null and the wrong type give NULL, false or the fallback. */
json_object *mf_json_get(json_object *object, const char *key);
const char *mf_json_string(json_object *object, const char *key);
int64_t mf_json_int(json_object *object, const char *key, int64_t fallback);
bool mf_json_bool(json_object *object, const char *key);
/* 0 unless it is an array. */
size_t mf_json_length(json_object *array);

/* Both loops take any value, and do nothing for one of the wrong type. */
#define mf_json_each(array, item)                                                                \
    for (size_t item##_index = 0, item##_once = 1; item##_once; item##_once = 0)                 \
        for (json_object * (item); item##_index < mf_json_length(array) &&                       \
                                   ((item) = json_object_array_get_idx(array, item##_index), 1); \
             item##_index++)
/* member.key and member.val */
#define mf_json_members(object, member)                                   \
    for (json_object_iter member = {.entry = mf_json_first(object)};      \
         (member).entry && ((member).key = lh_entry_k((member).entry),    \
                           (member).val = lh_entry_v((member).entry), 1); \
         (member).entry = (member).entry->next)
struct lh_entry *mf_json_first(json_object *object);

/* Strict readers, for users' input: the error names `what`. Neither accepts a NUL in a string. */
int mf_json_want_string(const char **out, json_object *value, const char *what, mf_error *err);
int mf_json_want_strings(mf_strv *out, json_object *value, const char *what, mf_error *err);
/* Fails unless value is an object whose every key is in `known`, a list that ends in NULL. */
int mf_json_want_keys(json_object *value, const char *const *known, const char *what,
                      mf_error *err);

/* A string with malformed UTF-8 replaced. */
json_object *mf_json_new_text(const char *data, size_t len);
json_object *mf_json_new_strings(const mf_strv *list);
/* A number with at most this many decimals. */
json_object *mf_json_new_decimal(double value, int decimals);

/* Writers. They own `value` afterwards and return it; a NULL value or text is JSON's null. */
json_object *mf_json_set(json_object *object, const char *key, json_object *value);
json_object *mf_json_push(json_object *array, json_object *value);
void mf_json_set_string(json_object *object, const char *key, const char *text);
void mf_json_set_int(json_object *object, const char *key, int64_t value);
void mf_json_set_bool(json_object *object, const char *key, bool value);
/* Both write null for a figure that is not known, which is any below 0. */
void mf_json_set_figure(json_object *object, const char *key, int64_t value);
void mf_json_set_ms(json_object *object, const char *key, int64_t us);

/* A deep copy, since two threads may not share even a reference count. NULL for NULL. */
json_object *mf_json_copy(json_object *value);

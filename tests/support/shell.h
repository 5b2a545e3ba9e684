/* Running mayfly as a user does: from a shell, in a scratch directory. */
#pragma once

#include "base/json.h"

#include <criterion/criterion.h>
#include <string.h>

/* Everything here lives until the test ends. */
typedef struct {
    int code;
    const char *out, *err;
    size_t out_len;
} outcome;

/* The test's own directory: made and entered on first use, and removed at the end. */
const char *scratch(void);
/* Runs a bash script there, with this build's mayfly first in PATH and no standard input. */
outcome sh(const char *script);
outcome shf(const char *format, ...) MF_PRINTF(1, 2);
/* Writes a file there, with its directories. */
void put(const char *path, const char *text);
/* Parses text, or fails the test. */
json_object *parsed(const char *text);
/* The standard output of a script, parsed. */
json_object *sh_json(const char *script);

#define assert_exit(outcome, expected)                                                          \
    cr_assert_eq((outcome).code, expected, "exit %d, not %d\nstdout: %.2000s\nstderr: %.2000s", \
                 (outcome).code, expected, (outcome).out, (outcome).err)
#define assert_has(text, part) \
    cr_assert(strstr(text, part), "\"%s\" is not in: %.2000s", part, text)
#define assert_lacks(text, part) cr_assert(!strstr(text, part), "\"%s\" is in: %.2000s", part, text)
/* Compares a member with its text: a string's own, or JSON for anything else. */
#define assert_member(object, key, expected)                                              \
    cr_assert_str_eq(member_text(object, key), expected, "%s is not %s in: %.2000s", key, \
                     expected, mf_json_text(object, NULL))
const char *member_text(json_object *object, const char *key);

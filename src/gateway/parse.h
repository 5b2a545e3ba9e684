/* Reading JSON with the two checks that json-c lacks. */
#pragma once

#include "base/limits.h"

#define MF_MAX_REQUEST (64 * MF_MIB)
#define MF_MAX_REQUEST_VALUES 100000

/* The memory that the text will take once it is parsed, beyond its own length. */
size_t mf_parse_overhead(const char *text, size_t len);
/*
 * Bounds the number of values first, since json-c spends hundreds of bytes on each. An integer of
 * any length is kept, since ids and metadata come back.
 */
int mf_parse_request(json_object **out, const char *text, size_t len, mf_error *err);
/* Skips a byte-order mark, and refuses a repeated key, of which json-c would keep the last. */
int mf_parse_settings(json_object **out, const char *text, size_t len, mf_error *err);

/*
 * json-c clamps an integer past 64 bits, or in later versions refuses it. It keeps the text of a
 * decimal, so long integers are read as decimals.
 */
#pragma once

#include "base/json.h"

#define MF_LONG_INTEGER "E+0000"

/* Long integers end in MF_LONG_INTEGER, and are written that way too. */
int mf_json_parse_marked(json_object **out, const char *text, size_t len, mf_error *err);
/* They are written as they were read, so that an id such as a UUID's number comes back whole. */
int mf_json_parse_faithful(json_object **out, const char *text, size_t len, mf_error *err);

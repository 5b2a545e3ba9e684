/* JSON as Python reads it, where an integer has any number of digits. */
#pragma once

#include "base/json.h"

/*
 * json-c clamps an integer to 64 bits but keeps the text of a decimal, so long integers are read as
 * decimals that end in "E+0000". They are written that way too, and the Python judge undoes it.
 * The text must be followed by a NUL.
 */
int mf_exact_parse(json_object **out, const char *text, size_t len, mf_error *err);
/* Python's ==, with an optional tolerance where either number is not an integer. */
bool mf_exact_equal(json_object *value, json_object *expected, double tolerance);

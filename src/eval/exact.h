/* Comparing values from mf_json_parse_marked, where an integer has any number of digits. */
#pragma once

#include "base/integers.h"

/* Python's ==, with an optional tolerance where either number is not an integer. */
bool mf_exact_equal(json_object *value, json_object *expected, double tolerance);

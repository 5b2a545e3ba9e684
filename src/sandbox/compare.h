/* Judging a test's output, on the host. */
#pragma once

#include "base/json.h"

bool mf_tolerance_valid(double tolerance);
int mf_tolerance_from_json(double *out, json_object *value, mf_error *err);

/*
 * Token by token. With a tolerance, numbers match within it, absolutely or relatively, unless both
 * are written as whole numbers.
 */
bool mf_output_matches(const mf_buf *output, const mf_buf *expected, double tolerance);
/* Appends where two outputs that do not match first differ, as a phrase. */
int mf_output_explain(mf_buf *out, const mf_buf *output, const mf_buf *expected, double tolerance);
bool mf_numbers_close(double value, double expected, double tolerance);

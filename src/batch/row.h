/* A row as a line of text. Escaped, a job's output can be ten times its size, so it is never held
 * whole. */
#pragma once

#include "sandbox/result.h"

/* Gets the text in pieces. A piece never spans rows, so one that ends in a newline ends a row. */
typedef int mf_text_sink(void *context, const char *data, size_t len, mf_error *err);

/* Takes the result over. Its long streams and files are stand-ins that only mf_row_encode reads. */
json_object *mf_row_from_result(mf_result *result);
int mf_row_encode(json_object *row, mf_text_sink *sink, void *context, mf_error *err);

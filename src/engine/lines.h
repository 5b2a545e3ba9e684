/* The engine's streamed replies (build, pull, events): one JSON object to a line. */
#pragma once

#include "base/json.h"

#define MF_LINE_MAX ((size_t)4 * 1024 * 1024)

/* Returns 0 to go on, 1 to stop, or -1. */
typedef int mf_line_handler(void *context, json_object *item, mf_error *err);

/*
 * Hands over each object that these bytes complete, and keeps the rest in `partial`, which starts
 * as MF_BUF(MF_LINE_MAX). Feed a newline at the end. Returns what the last handler did.
 */
int mf_lines_feed(mf_buf *partial, const char *data, size_t len, mf_line_handler *handler,
                  void *context, mf_error *err);

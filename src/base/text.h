/* Bytes that came from a user or a job, made fit for JSON or a terminal. */
#pragma once

#include "base/buffer.h"

bool mf_starts_with(const char *text, const char *prefix);
bool mf_ends_with(const char *text, const char *suffix);

/* The length of the UTF-8 byte-order mark that the data starts with, or 0. */
size_t mf_utf8_mark(const char *data, size_t len);
bool mf_utf8_valid(const char *data, size_t len);
/* Appends data with each malformed byte replaced by U+FFFD. */
int mf_utf8_repair(mf_buf *out, const char *data, size_t len);
/* Appends data as one line: control characters and malformed bytes become \xNN. */
int mf_text_escape(mf_buf *out, const char *data, size_t len);

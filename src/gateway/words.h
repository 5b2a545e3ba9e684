/* Splitting a command line into words, with no shell. */
#pragma once

#include "base/buffer.h"

/* White space separates; quotes and backslashes work as in sh. Nothing else is special. */
int mf_split_words(mf_strv *out, const char *line, mf_error *err);

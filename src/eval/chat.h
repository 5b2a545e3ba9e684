/* Finding the code in a chat model's Markdown reply. */
#pragma once

#include "eval/language.h"

/*
 * Returns 1 after appending the code, 0 if the text has no fences, and -1 for want of memory.
 * `language` may be NULL and `entry` empty, where they are not known.
 */
int mf_chat_extract(mf_buf *out, const char *reply, const mf_language *language, const char *entry);

/* How the library, which never prints, tells a person about slow work or a thing left out. */
#pragma once

#include "base/error.h"

typedef struct {
    /* One line with no newline. It may hold any bytes, and come from any thread. May be NULL. */
    void (*line)(void *context, const char *text);
    void *context;
} mf_progress;

void mf_progress_say(const mf_progress *progress, const char *format, ...) MF_PRINTF(2, 3);

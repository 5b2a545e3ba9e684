/* A build's output: lines that start with "I: " are progress, and the last few explain a failure.
 */
#pragma once

#include "base/progress.h"

#include <stddef.h>

typedef struct {
    const mf_progress *progress;
    char lines[12][300];
    size_t count;
    char first_error[300]; /* the first line that started with "E: " */
} mf_transcript;

/* Fits mf_progress, with the transcript as its context. */
void mf_transcript_line(void *transcript, const char *text);
void mf_transcript_replay(const mf_transcript *transcript);

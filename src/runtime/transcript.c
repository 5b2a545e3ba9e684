#include "runtime/transcript.h"

#include "base/text.h"

#include <stdio.h>

void mf_transcript_line(void *transcript, const char *text)
{
    mf_transcript *self = transcript;
    if (mf_starts_with(text, "I: ")) {
        mf_progress_say(self->progress, "  %s", text + 3);
        return;
    }
    if (mf_starts_with(text, "E: ") && !self->first_error[0])
        snprintf(self->first_error, sizeof self->first_error, "%s", text + 3);
    if (*text)
        snprintf(self->lines[self->count++ % MF_COUNT(self->lines)], sizeof self->lines[0], "%s",
                 text);
}

void mf_transcript_replay(const mf_transcript *transcript)
{
    size_t kept = MF_MIN(transcript->count, MF_COUNT(transcript->lines));
    for (size_t i = transcript->count - kept; i < transcript->count; i++)
        mf_progress_say(transcript->progress, "  %s",
                        transcript->lines[i % MF_COUNT(transcript->lines)]);
}

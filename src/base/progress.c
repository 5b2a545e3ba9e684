#include "base/progress.h"

#include <stdarg.h>
#include <stdio.h>

void mf_progress_say(const mf_progress *progress, const char *format, ...)
{
    if (!progress || !progress->line)
        return;
    char text[2048];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    progress->line(progress->context, text);
}

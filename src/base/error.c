#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The arguments may point into err itself, so the text is made elsewhere first. */
MF_PRINTF(4, 0)
static void compose(mf_error *err, mayfly_code code, const char *cause, const char *format,
                    va_list args)
{
    mf_error made = {.code = code};
    vsnprintf(made.message, sizeof made.message, format, args);
    if (cause) {
        size_t used = strlen(made.message);
        snprintf(made.message + used, sizeof made.message - used, ": %s", cause);
    }
    *err = made;
}

void mf_error_set(mf_error *err, mayfly_code code, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    compose(err, code, NULL, format, args);
    va_end(args);
}

void mf_error_set_errno(mf_error *err, mayfly_code code, const char *format, ...)
{
    if (!err)
        return;
    int saved = errno;
    char text[128];
    va_list args;
    va_start(args, format);
    compose(err, code, strerror_r(saved, text, sizeof text), format, args);
    va_end(args);
    errno = saved;
}

void mf_error_prefix(mf_error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list args;
    va_start(args, format);
    compose(err, err->code, err->message, format, args);
    va_end(args);
}

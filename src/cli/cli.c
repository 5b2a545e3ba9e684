#include "cli/cli.h"

#include "base/io.h"
#include "base/text.h"
#include "batch/row.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A later signal ends the command at once. One sooner is an echo: timeout(1) sends two. */
#define ECHO_MS 500

/* A signal handler can reach nothing else. */
static mf_cancel interrupted = {-1};
static volatile sig_atomic_t caught;
static _Atomic int64_t caught_ms;

static void on_signal(int number)
{
    if (caught && mf_now_ms() - caught_ms > ECHO_MS)
        _exit(128 + number);
    if (caught)
        return;
    caught_ms = mf_now_ms();
    caught = number;
    mf_cancel_raise(&interrupted);
}

const mf_cancel *cli_catch_signals(mf_error *err)
{
    if (mf_cancel_init(&interrupted, err) < 0)
        return NULL;
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* With no SA_RESTART, so that a blocked read or write returns. */
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
    return &interrupted;
}

int cli_signal(void)
{
    return caught;
}

MF_PRINTF(1, 0) static void say(const char *format, va_list args)
{
    char text[8192];
    vsnprintf(text, sizeof text, format, args);
    mf_auto_buf mf_buf line = MF_BUF(5 * sizeof text);
    mf_buf_puts(&line, "mayfly: ");
    mf_text_escape(&line, text, strlen(text));
    mf_buf_puts(&line, "\n");
    mf_write_all(STDERR_FILENO, line.data, line.len);
}

void cli_say(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
}

int cli_failf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(format, args);
    va_end(args);
    return CLI_EXIT_ERROR;
}

int cli_fail(const mf_error *err)
{
    cli_say("%s", err->message);
    return err->code == MAYFLY_ECANCELLED && caught ? 128 + caught : CLI_EXIT_ERROR;
}

static int to_stdout(void *context, const char *data, size_t len, mf_error *err)
{
    (void)context;
    if (fflush(stdout) == 0 && mf_write_all(STDOUT_FILENO, data, len) == 0)
        return 0;
    if (errno == EPIPE)
        return mf_cancelled(err);
    return mf_fail_errno(err, "cannot write the output");
}

int cli_print_json(json_object *value)
{
    mf_error err;
    if (mf_row_encode(value, to_stdout, NULL, &err) == 0)
        return 0;
    return err.code == MAYFLY_ECANCELLED ? 128 + SIGPIPE : cli_fail(&err);
}

static void say_progress(void *context, const char *text)
{
    (void)context;
    cli_say("%s", text);
}

int cli_open_client(mf_client **out, const cli_args *args, mf_client_options options, mf_error *err)
{
    options.host = args->host;
    if (!options.progress.line)
        options.progress.line = say_progress;
    if (args->isolation && strcmp(args->isolation, "fresh") != 0 &&
        strcmp(args->isolation, "recycle") != 0)
        return mf_invalid(err, "--isolation is fresh or recycle, not \"%s\"", args->isolation);
    if (args->isolation)
        options.isolation = strcmp(args->isolation, "fresh") == 0 ? MF_FRESH : MF_RECYCLE;
    return mf_client_open(out, &options, args->cancel, err);
}

void cli_close_client(mf_client **client)
{
    mf_client_close(mf_steal(client));
}

/* Running one job as if it were a local program. */
#include "cli/cli.h"

#include "cli/terminal.h"
#include "sandbox/spares.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

typedef struct {
    const mf_cancel *cancel;
    struct {
        bool is_terminal;
        cli_terminal terminal;
        int problem; /* errno */
    } streams[2];
} outlet;

static int write_stream(outlet *to, mf_stream stream, const char *data, size_t len)
{
    int fd = stream == MF_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    while (len > 0 && !to->streams[stream].problem) {
        /* After Ctrl-C, a reader that has stalled is not waited for. */
        if (cli_signal() && mf_wait(fd, POLLOUT, 0, NULL, NULL) <= 0)
            return -1;
        ssize_t written = write(fd, data, cli_signal() ? MF_MIN(len, 4096) : len);
        if (written < 0 && errno == EAGAIN)
            mf_wait(fd, POLLOUT, MF_NEVER, to->cancel, NULL);
        else if (written < 0 && errno != EINTR)
            to->streams[stream].problem = errno;
        data += MF_MAX(written, 0);
        len -= (size_t)MF_MAX(written, 0);
    }
    return to->streams[stream].problem ? -1 : 0;
}

static int sink(void *context, mf_stream stream, const char *data, size_t len)
{
    outlet *to = context;
    if (!to->streams[stream].is_terminal)
        return write_stream(to, stream, data, len);
    mf_auto_buf mf_buf safe = MF_BUF(MF_GIB);
    cli_terminal_filter(&safe, &to->streams[stream].terminal, data, len);
    return write_stream(to, stream, safe.data, safe.len);
}

/* What the result holds was not streamed: it is the compiler's. */
static void end_streams(outlet *to, const mf_result *result)
{
    for (mf_stream stream = MF_STDOUT; stream <= MF_STDERR; stream++)
        sink(to, MF_STDERR, result->streams[stream].data, result->streams[stream].len);
    for (mf_stream stream = MF_STDOUT; stream <= MF_STDERR; stream++) {
        mf_auto_buf mf_buf rest = MF_BUF(MF_KIB);
        cli_terminal_finish(&rest, &to->streams[stream].terminal);
        write_stream(to, stream, rest.data, rest.len);
    }
}

/* As on a terminal, or after 2>&1. */
static bool streams_meet(void)
{
    struct stat out;
    struct stat err;
    return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
           out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

/* Reading its terminal would stop a background command, and nohup leaves it open for writing. */
static bool has_input(void)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return (foreground < 0 || foreground == getpgrp()) &&
           (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) != O_WRONLY;
}

static mf_figure milliseconds(int64_t us)
{
    mf_figure figure = {"unknown"};
    if (us >= 0)
        snprintf(figure.text, sizeof figure.text, "%.1f ms", (double)us / 1000);
    return figure;
}

static mf_figure size(int64_t bytes)
{
    return bytes < 0 ? (mf_figure){"unknown"} : mf_format_size(bytes);
}

static void print_stats(const mf_result *result)
{
    const mf_usage *usage = &result->usage;
    cli_say("%s; wall %s, CPU %s, peak memory %s", mf_status_name(result->status),
            milliseconds(result->wall_us).text, milliseconds(result->cpu_us).text,
            size(result->peak_memory).text);
    if (usage->processes >= 0)
        cli_say("highest sampled: processes and threads %" PRId64 ", open files %" PRId64
                ", memory %s",
                usage->processes, usage->open_files, size(usage->memory).text);
    int64_t attempts = 0;
    mf_json_each(result->egress, row)
        attempts += mf_json_int(row, "count", 1);
    if (result->egress)
        cli_say("egress: %" PRId64 " attempts, %s", attempts,
                mf_format_size(MF_MAX(usage->egress_bytes, 0)).text);
    mf_json_each(result->anomalies, anomaly)
        cli_say("anomaly: %s", mf_json_string(anomaly, "message"));
}

static void explain(const mf_result *result, const outlet *to)
{
    mf_result quiet = *result;
    /* As in a shell, nothing is said of a job that lost its reader or was interrupted. */
    if (result->signal == SIGPIPE && result->status == MAYFLY_SIGNALED &&
        to->streams[MF_STDOUT].problem)
        quiet.status = MAYFLY_FAILED;
    if (result->status == MAYFLY_CANCELLED)
        quiet.error.code = 0;
    mf_auto_strv mf_strv lines = {0};
    mf_result_explain(&lines, &quiet, true);
    for (size_t i = 0; i < lines.count; i++)
        cli_say("%s", lines.items[i]);
    if (result->files_behind > 0)
        cli_say("the job left %" PRId64
                " new or changed file%s in /work; --out DIR brings them back",
                result->files_behind, result->files_behind == 1 ? "" : "s");
}

static int exit_code(const mf_result *result)
{
    switch (result->status == MAYFLY_COMPILE_ERROR ? result->compile_status : result->status) {
    case MAYFLY_OK:
    case MAYFLY_FAILED:
        return result->exit_code;
    case MAYFLY_SIGNALED:
        return 128 + result->signal;
    case MAYFLY_TIMEOUT:
        return CLI_EXIT_TIMEOUT;
    case MAYFLY_MEMORY_LIMIT:
    case MAYFLY_OUTPUT_LIMIT:
        return CLI_EXIT_LIMIT;
    case MAYFLY_CANCELLED:
        return cli_signal() ? 128 + cli_signal() : CLI_EXIT_ERROR;
    default:
        return CLI_EXIT_ERROR;
    }
}

/* In a process that outlives this one, and holds none of its streams open. */
static void replace_spare(cli_args *args, mf_client *client)
{
    mf_secrets_free(&args->job.secrets, &args->job.secret_count);
    if (!mf_spares_claimed(client) || fork() != 0)
        return;
    setsid();
    mf_engine_after_fork(mf_client_engine(client));
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    /* What the shell passed is not close-on-exec, and what mayfly opened is. */
    for (int fd = STDERR_FILENO + 1; fd < 256; fd++)
        if (fcntl(fd, F_GETFD) == 0)
            close(fd);
    mf_error err;
    _exit(mf_spares_replace(client, &err) < 0);
}

int cli_foreground(cli_args *args)
{
    mf_job *job = &args->job;
    outlet to = {args->cancel,
                 {{.is_terminal = isatty(STDOUT_FILENO)}, {.is_terminal = isatty(STDERR_FILENO)}}};
    if (!job->input.data && has_input())
        job->input_fd = STDIN_FILENO;
    job->force = args->force;
    job->count_files =
        !args->json && !job->out_dir && !job->session && to.streams[MF_STDERR].is_terminal;
    job->sink = args->json ? NULL : sink;
    job->sink_context = &to;
    job->one_stream = job->sink && streams_meet();

    cli_auto_client mf_client *client = NULL;
    mf_auto_result mf_result result = MF_RESULT;
    mf_error err;
    if (cli_open_client(&client, args, (mf_client_options){.use_spares = true}, &err) < 0)
        mf_result_fail(&result, &err);
    else
        mf_client_run(&result, client, job, args->cancel);

    mf_auto_json json_object *object = args->json ? mf_result_to_json(&result) : NULL;
    int failure = args->json ? cli_print_json(object) : 0;
    if (!args->json)
        end_streams(&to, &result);
    explain(&result, &to);
    if (args->stats && result.wall_us >= 0)
        print_stats(&result);
    for (mf_stream stream = MF_STDOUT; stream <= MF_STDERR; stream++)
        if ((errno = to.streams[stream].problem) && errno != EPIPE)
            failure = cli_failf("cannot write the job's output: %m");
    if (client)
        replace_spare(args, client);
    job->sink_context = NULL;
    return failure ? failure : exit_code(&result);
}

#include "cli/options.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

/* A socket must never take the place of a standard stream, and a pool needs many descriptors. */
static void prepare_descriptors(void)
{
    int fd = 0;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO) {
    }
    mf_close(&fd);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = MF_MAX(files.rlim_cur, MF_MIN(files.rlim_max, 16384));
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static const cli_command *find_command(const char *name)
{
    for (const cli_command *command = cli_commands; name && command->name; command++)
        if (strcmp(command->name, name) == 0)
            return command;
    return NULL;
}

static int dispatch(int argc, char **argv)
{
    const cli_command *command = argc < 2 ? NULL : find_command(argv[1]);
    if (argc < 2) {
        cli_help(stderr, NULL);
        return CLI_EXIT_ERROR;
    }
    if (strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
        strcmp(argv[1], "-h") == 0) {
        cli_help(stdout, find_command(argv[2]));
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("mayfly " MAYFLY_VERSION);
        return 0;
    }
    if (!command)
        return cli_failf("there is no command \"%s\"%s; see 'mayfly --help'", argv[1],
                         *argv[1] == '-' ? " (options go after the command)" : "");

    MF_CLEANUP(cli_args_free) cli_args args = {.job = MF_JOB};
    mf_error err;
    int rc = cli_parse(&args, command, argc - 1, argv + 1, &err);
    if (rc > 0) {
        cli_help(stdout, command);
        return 0;
    }
    if (rc < 0 || !(args.cancel = cli_catch_signals(&err)))
        return cli_fail(&err);
    return command->main(&args);
}

int main(int argc, char **argv)
{
    prepare_descriptors();
    int code = dispatch(argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && code == 0)
        return errno == EPIPE ? 128 + SIGPIPE : cli_failf("cannot write the output: %m");
    /* A shell goes on with its script after Ctrl-C unless the command dies of the signal. */
    if (cli_signal() == SIGINT && code == 128 + SIGINT && signal(SIGINT, SIG_DFL) != SIG_ERR)
        raise(SIGINT);
    return code;
}

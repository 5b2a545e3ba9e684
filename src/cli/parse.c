#include "cli/options.h"

#include "base/text.h"

#include <getopt.h>
#include <string.h>

#define MOST_OPTIONS 64
#define FIRST_LONG 256

static int unknown(const cli_command *command, const char *word, mf_error *err)
{
    char letter[] = {'-', (char)optopt, 0};
    if (optopt > 0 && optopt < FIRST_LONG && !mf_starts_with(word, "--"))
        word = letter;
    return mf_invalid(err, "%s has no option %.*s; see 'mayfly %s --help'%s", command->name,
                      (int)strcspn(word, "="), word, command->name,
                      command->bit & (CMD_RUN | CMD_EXEC) ? " (the job's own arguments go after --)"
                                                          : "");
}

static const cli_option *option_for(int code)
{
    const cli_option *option = cli_options;
    while (option->name && option->letter != code && option - cli_options != code - FIRST_LONG)
        option++;
    return option;
}

static void describe(struct option *longs, char *shorts, const cli_command *command)
{
    /* In order, so that a word's place is known; and with no messages of getopt's own. */
    shorts = stpcpy(shorts, "-:h");
    *longs++ = (struct option){"help", no_argument, NULL, 'h'};
    for (const cli_option *option = cli_options; option->name; option++) {
        if (!(option->commands & command->bit))
            continue;
        *longs++ = (struct option){option->name, option->argument ? required_argument : no_argument,
                                   NULL, FIRST_LONG + (int)(option - cli_options)};
        if (option->letter)
            *shorts++ = option->letter;
        if (option->letter && option->argument)
            *shorts++ = ':';
    }
}

/* Each secret has its own copy by now. A child process must not inherit this one. */
static void wipe_variables(const mf_strv *names)
{
    for (size_t i = 0; i < names->count; i++) {
        char *value = getenv(names->items[i]);
        if (value)
            explicit_bzero(value, strlen(value));
        unsetenv(names->items[i]);
    }
}

int cli_parse(cli_args *args, const cli_command *command, int argc, char **argv, mf_error *err)
{
    struct option longs[MOST_OPTIONS] = {0};
    char shorts[2 * MOST_OPTIONS] = {0};
    describe(longs, shorts, command);
    for (int code; (code = getopt_long(argc, argv, shorts, longs, NULL)) != -1;) {
        if (code == 'h')
            return 1;
        if (code == '?')
            return unknown(command, argv[optind - 1], err);
        if (code == ':')
            return mf_invalid(err, "%s needs a value: %s", argv[optind - 1],
                              option_for(optopt)->argument);
        /* All that follows exec's program is the program's. */
        if (code == 1 && command->bit == CMD_EXEC) {
            optind--;
            break;
        }
        const cli_option *option = option_for(code);
        if (code == 1 && mf_strv_add(&args->operands, optarg) < 0)
            return mf_no_memory(err);
        if (code != 1 && option->set(args, option, optarg, err) < 0)
            return mf_context(err, "--%s", option->name);
    }
    wipe_variables(&args->secret_variables);
    mf_strv *rest = command->bit & (CMD_RUN | CMD_EXEC) ? &args->rest : &args->operands;
    for (int i = optind; i < argc; i++)
        if (mf_strv_add(rest, argv[i]) < 0)
            return mf_no_memory(err);
    return 0;
}

void cli_args_free(cli_args *args)
{
    mf_job_free(&args->job);
    mf_strv_free(&args->operands);
    mf_strv_free(&args->rest);
    mf_strv_free(&args->secret_variables);
    mf_strv_free(&args->server_names);
}

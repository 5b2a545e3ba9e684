/* The one table of commands and options. Parsing, help, the man page and completions read it. */
#pragma once

#include "cli/cli.h"

#include <stdio.h>

enum {
    CMD_RUN = 1 << 0,
    CMD_EXEC = 1 << 1,
    CMD_BATCH = 1 << 2,
    CMD_EVAL = 1 << 3,
    CMD_REPORT = 1 << 4,
    CMD_SESSION = 1 << 5,
    CMD_WARM = 1 << 6,
    CMD_MCP = 1 << 7,
    CMD_SERVE = 1 << 8,
    CMD_POLICY = 1 << 9,
    CMD_IMAGE = 1 << 10,
    CMD_DOCTOR = 1 << 11,
    CMD_GC = 1 << 12,
};

typedef struct {
    const char *name;
    unsigned bit;
    int (*main)(cli_args *args);
    const char *usage; /* what follows the name; one line for each form */
    const char *summary;
    const char *words; /* its subcommands, with spaces between; or NULL */
} cli_command;

typedef struct cli_option {
    const char *name;
    char letter;          /* or 0 */
    const char *argument; /* such as FILE or DIR; NULL for a flag */
    unsigned commands;
    int (*set)(cli_args *args, const struct cli_option *option, const char *value, mf_error *err);
    size_t offset; /* in cli_args, for the setters that are shared */
    const char *help;
} cli_option;

/* Each ends with a row whose name is NULL. */
extern const cli_command cli_commands[];
extern const cli_option cli_options[];

/* Reads the words after the command's name. Returns 1 if they ask for help. */
int cli_parse(cli_args *args, const cli_command *command, int argc, char **argv, mf_error *err);
void cli_args_free(cli_args *args);
/* For all commands if `command` is NULL. */
void cli_help(FILE *out, const cli_command *command);

#include "cli/options.h"

#include <string.h>

enum {
    HELP_COLUMN = 30,
    WIDTH = 100
};

static void print_option(FILE *out, const cli_option *option)
{
    int used = option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "      ");
    used += fprintf(out, "--%s %s", option->name, option->argument ? option->argument : "");
    for (const char *rest = option->help; *rest; used = 0) {
        int len = (int)strlen(rest);
        if (len > WIDTH - HELP_COLUMN)
            len = (int)((const char *)memrchr(rest, ' ', WIDTH - HELP_COLUMN) - rest);
        fprintf(out, "%*s%.*s\n", MF_MAX(HELP_COLUMN - used, 1), "", len, rest);
        rest += len + (rest[len] == ' ');
    }
}

void cli_help(FILE *out, const cli_command *command)
{
    if (!command) {
        fputs("mayfly runs untrusted code in hardened, throwaway Docker containers.\n\n"
              "Usage: mayfly COMMAND [options]\n\n",
              out);
        for (command = cli_commands; command->name; command++)
            fprintf(out, "  %-9s%s\n", command->name, command->summary);
        fputs("\n'mayfly COMMAND --help' lists a command's options; 'mayfly --version' prints the "
              "version.\n",
              out);
        return;
    }
    fprintf(out, "mayfly %s: %s\n\n", command->name, command->summary);
    for (const char *form = command->usage; *form; form += *form == '\n') {
        int len = (int)strcspn(form, "\n");
        fprintf(out, "%s mayfly %s %.*s\n", form == command->usage ? "Usage:" : "      ",
                command->name, len, form);
        form += len;
    }
    fputc('\n', out);
    for (const cli_option *option = cli_options; option->name; option++)
        if (option->commands & command->bit)
            print_option(out, option);
}

/* Run by the build: prints the man page's reference, or a shell's completions, from the table. */
#include "cli/options.h"

#include <string.h>

#define EACH_COMMAND() for (const cli_command *command = cli_commands; command->name; command++)
#define EACH_OPTION(mask)                                                \
    for (const cli_option *option = cli_options; option->name; option++) \
        if (option->commands & (mask))

/* Each of `pairs` is a character, followed by what to print in its place. */
static void put_escaped(const char *text, const char *const *pairs)
{
    for (; *text; text++) {
        const char *const *pair = pairs;
        while (*pair && **pair != *text)
            pair++;
        if (*pair)
            fputs(*pair + 1, stdout);
        else
            putchar(*text);
    }
}
#define PUT(text, ...) put_escaped(text, (const char *const[]){__VA_ARGS__, NULL})

static bool takes_path(const cli_option *option)
{
    const char *argument = option->argument;
    return argument && (strcmp(argument, "FILE") == 0 || strcmp(argument, "DIR") == 0 ||
                        strncmp(argument, "SRC", 3) == 0);
}

static void put_roff(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    PUT(text, "\\\\e", "-\\-");
    fputs(after, stdout);
}

static void man(void)
{
    puts(".SH COMMANDS");
    EACH_COMMAND() {
        const char *macro = "TP";
        for (const char *form = command->usage; *form; form += *form == '\n', macro = "TQ") {
            mf_auto_free char *line = strndup(form, strcspn(form, "\n"));
            printf(".%s\n\\fBmayfly %s\\fR", macro, command->name);
            put_roff(" ", line, "\n");
            form += strlen(line);
        }
        put_roff("\\&", command->summary, "\n");
    }
    puts(".SH OPTIONS");
    EACH_OPTION(~0U) {
        puts(".TP");
        if (option->letter)
            printf("\\fB\\-%c\\fR, ", option->letter);
        put_roff("\\fB\\-\\-", option->name, "\\fR");
        if (option->argument)
            put_roff(" \\fI", option->argument, "\\fR");
        put_roff("\n\\&", option->help, "\n.br\n");
        const char *separator = "For";
        EACH_COMMAND()
            if (option->commands & command->bit) {
                printf("%s %s", separator, command->name);
                separator = ",";
            }
        puts(".");
    }
}

static void bash(void)
{
    puts("_mayfly() {\n"
         "    local word=${COMP_WORDS[COMP_CWORD]} options=--help words=\n"
         "    COMPREPLY=()\n"
         "    [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" != *' -- '* ]] || return 0\n"
         "    case ${COMP_WORDS[1]} in");
    EACH_COMMAND() {
        printf("    %s) words='%s' options+='", command->name,
               command->words ? command->words : "");
        EACH_OPTION(command->bit)
            printf(" --%s", option->name);
        puts("' ;;");
    }
    printf("    esac\n"
           "    if ((COMP_CWORD == 1)); then\n"
           "        options='--help --version' words='");
    EACH_COMMAND()
        printf(" %s", command->name);
    puts("'\n"
         "    elif ((COMP_CWORD > 2)); then\n"
         "        words=\n"
         "    fi\n"
         "    [[ $word != -* ]] || words=$options\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
         "}\n"
         "complete -o default -F _mayfly mayfly");
}

static void zsh_option(const cli_option *option, const char *dashes, const char *name,
                       const char *joiner)
{
    printf(" \\\n        '*%s%s%s[", dashes, name, option->argument ? joiner : "");
    PUT(option->help, "''\\''", "[\\[", "]\\]", ":\\:");
    putchar(']');
    if (option->argument) {
        putchar(':');
        PUT(option->argument, ":\\:");
        printf(":%s", takes_path(option) ? "_files" : " ");
    }
    putchar('\'');
}

static void zsh(void)
{
    puts("#compdef mayfly\n"
         "if ((CURRENT == 2)); then\n"
         "    local -a subcommands=(");
    EACH_COMMAND() {
        printf("        '%s:", command->name);
        PUT(command->summary, "''\\''");
        puts("'");
    }
    puts("    )\n"
         "    _describe command subcommands\n"
         "    return\n"
         "fi\n"
         "shift words\n"
         "((CURRENT--))\n"
         "case $words[1] in");
    EACH_COMMAND() {
        printf("%s)\n    _arguments -S '--help[list the options]' '*:file:_files'", command->name);
        if (command->words)
            printf(" '1:action:(%s)'", command->words);
        EACH_OPTION(command->bit) {
            zsh_option(option, "--", option->name, "=");
            if (option->letter)
                zsh_option(option, "-", (char[]){option->letter, 0}, "+");
        }
        puts(" ;;");
    }
    puts("esac");
}

static void fish_description(const char *text)
{
    fputs(" -d '", stdout);
    PUT(text, "'\\'", "\\\\\\");
    puts("'");
}

static void fish(void)
{
    EACH_COMMAND() {
        printf("complete -c mayfly -f -n __fish_use_subcommand -a %s", command->name);
        fish_description(command->summary);
        char rule[96];
        snprintf(rule, sizeof rule, "complete -c mayfly -n '__fish_seen_subcommand_from %s'",
                 command->name);
        if (command->words)
            printf("%s -f -n 'not __fish_seen_subcommand_from %s' -a '%s'\n", rule, command->words,
                   command->words);
        EACH_OPTION(command->bit) {
            printf("%s -l %s", rule, option->name);
            if (option->letter)
                printf(" -s %c", option->letter);
            if (option->argument)
                fputs(takes_path(option) ? " -r -F" : " -x", stdout);
            fish_description(option->help);
        }
    }
}

/* Prints the page's template with the reference in place of its marker. */
static int man_page(const char *template)
{
    FILE *in = fopen(template, "r");
    if (!in)
        return -1;
    for (char line[512]; fgets(line, sizeof line, in);)
        if (strcmp(line, ".\\\" REFERENCE\n") == 0)
            man();
        else
            fputs(line, stdout);
    return fclose(in);
}

int main(int argc, char **argv)
{
    const char *what = argc == 2 ? argv[1] : "";
    if (strcmp(what, "bash") == 0)
        bash();
    else if (strcmp(what, "zsh") == 0)
        zsh();
    else if (strcmp(what, "fish") == 0)
        fish();
    else if (man_page(what) != 0)
        return fputs("usage: describe bash|zsh|fish|MAN-PAGE-TEMPLATE\n", stderr), 2;
    return fflush(stdout) != 0;
}

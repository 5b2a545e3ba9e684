#include "cli/cli.h"

int cli_exec(cli_args *args)
{
    if (!args->rest.count)
        return cli_failf("exec needs a program: mayfly exec -- PROGRAM [ARG...]");
    if (mf_strv_extend(&args->job.argv, &args->rest) < 0)
        return cli_failf("out of memory");
    return cli_foreground(args);
}

#include "cli/cli.h"

#include "sandbox/gc.h"

#include <stdio.h>

int cli_gc(cli_args *args)
{
    if (args->operands.count)
        return cli_failf("gc takes no arguments");
    cli_auto_client mf_client *client = NULL;
    mf_auto_strv mf_strv removed = {0};
    mf_error err;
    if (cli_open_client(&client, args, (mf_client_options){0}, &err) < 0)
        return cli_fail(&err);
    int rc = mf_gc(&removed, client, &err);
    for (size_t i = 0; i < removed.count; i++)
        printf("removed %s\n", removed.items[i]);
    if (rc == 0 && !removed.count)
        puts("nothing to remove");
    return rc < 0 ? cli_fail(&err) : 0;
}

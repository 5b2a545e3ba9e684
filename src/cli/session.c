#include "cli/cli.h"

#include "sandbox/session.h"

#include <stdio.h>
#include <string.h>

static int start(cli_args *args, mf_client *client)
{
    mf_session_id id;
    mf_error err;
    if (mf_session_start(&id, client, &args->job, args->idle_ms, args->cancel, &err) < 0)
        return cli_fail(&err);
    mf_auto_json json_object *object = json_object_new_object();
    mf_json_set_string(object, "session", id.text);
    int code = args->json ? cli_print_json(object) : 0;
    if (!args->json && dprintf(STDOUT_FILENO, "%s\n", id.text) < 0)
        code = cli_failf("cannot write the output: %m");
    /* Nobody has its id. */
    if (code)
        mf_session_stop(client, id.text, &err);
    return code;
}

static int list(cli_args *args, mf_client *client)
{
    mf_auto_json json_object *sessions = NULL;
    mf_error err;
    if (mf_session_list(&sessions, client, &err) < 0)
        return cli_fail(&err);
    if (args->json)
        return cli_print_json(sessions);
    mf_json_each(sessions, session)
        printf("%s  %s  %s\n", mf_json_string(session, "id"), mf_json_string(session, "created"),
               mf_json_string(session, "language"));
    return 0;
}

static int stop(cli_args *args, mf_client *client)
{
    mf_auto_json json_object *sessions = NULL;
    mf_error err;
    if (args->all && mf_session_list(&sessions, client, &err) < 0)
        return cli_fail(&err);
    mf_json_each(sessions, session)
        mf_strv_add(&args->operands, mf_json_string(session, "id"));
    int code = 0;
    for (size_t i = 1; i < args->operands.count; i++)
        if (mf_session_stop(client, args->operands.items[i], &err) < 0)
            code = cli_fail(&err);
    return code;
}

int cli_session(cli_args *args)
{
    size_t count = args->operands.count;
    const char *verb = count ? args->operands.items[0] : "";
    int (*act)(cli_args *, mf_client *) = NULL;
    if (strcmp(verb, "start") == 0 && count == 1)
        act = start;
    else if (strcmp(verb, "list") == 0 && count == 1)
        act = list;
    else if (strcmp(verb, "stop") == 0 && (count > 1) != args->all)
        act = stop;
    else
        return cli_failf(
            "say 'session start', 'session list', 'session stop ID...' or 'session stop --all'");
    cli_auto_client mf_client *client = NULL;
    mf_error err;
    if (cli_open_client(&client, args, (mf_client_options){0}, &err) < 0)
        return cli_fail(&err);
    return act(args, client);
}

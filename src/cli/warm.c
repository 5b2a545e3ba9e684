#include "cli/cli.h"

#include "sandbox/spares.h"

#include <inttypes.h>

#define DEFAULT_COUNT 4

int cli_warm(cli_args *args)
{
    if (args->operands.count)
        return cli_failf("warm takes only options; -n sets how many containers to keep ready");
    cli_auto_client mf_client *client = NULL;
    mf_error err;
    if (cli_open_client(&client, args, (mf_client_options){0}, &err) < 0)
        return cli_fail(&err);
    if (args->stop) {
        size_t removed = 0;
        if (mf_spares_stop(&removed, client, &err) < 0)
            return cli_fail(&err);
        cli_say("spares removed: %zu", removed);
        return 0;
    }
    int64_t count = args->count ? args->count : DEFAULT_COUNT;
    int64_t idle_ms = args->idle_ms ? args->idle_ms : MF_SPARE_IDLE_MS;
    if (mf_spares_fill(client, &args->job, count, idle_ms, args->cancel, &err) < 0)
        return cli_fail(&err);
    cli_say("spares ready: %" PRId64 "; each goes after %s unused", count,
            mf_format_duration(idle_ms).text);
    return 0;
}

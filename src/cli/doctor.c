#include "cli/cli.h"

#include "base/io.h"
#include "base/text.h"
#include "sandbox/doctor.h"

#include <string.h>

/* Adds a member's text, if there is one. It may come from the engine, so it is escaped. */
static void add_member(mf_buf *out, const char *label, json_object *object, const char *key)
{
    const char *text = mf_json_string(object, key);
    if (!text)
        return;
    mf_buf_puts(out, label);
    mf_text_escape(out, text, strlen(text));
}

static void add_engine(mf_buf *out, json_object *engine)
{
    add_member(out, "engine  ", engine, "host");
    add_member(out, ", version ", engine, "version");
    add_member(out, ", kernel ", engine, "kernel");
    add_member(out, ", cgroup v", engine, "cgroup_version");
    add_member(out, ", runtime ", engine, "oci_runtime");
    add_member(out, "\nimage   ", engine, "image");
    mf_buf_puts(out, "\n\n");
}

static const char *verdict(json_object *row)
{
    if (mf_json_get(row, "held"))
        return mf_json_bool(row, "held") ? "held" : "NOT HELD";
    return mf_json_bool(row, "can_probe") ? "not tried" : "assumed";
}

static void add_protections(mf_buf *out, json_object *rows)
{
    size_t held = 0;
    size_t assumed = 0;
    mf_json_each(rows, row) {
        held += mf_json_bool(row, "held");
        assumed += !mf_json_bool(row, "can_probe");
        mf_buf_printf(out, "%-10s%-44s %s", verdict(row), mf_json_string(row, "protection"),
                      mf_json_string(row, "by"));
        add_member(out, "\n            ", row, "detail");
        add_member(out, "\n            fix: ", row, "fix");
        mf_buf_puts(out, "\n");
    }
    mf_buf_printf(out, "\n%zu of %zu protections held\n", held, mf_json_length(rows));
    if (assumed)
        mf_buf_printf(
            out, "%zu are assumed: a job meets gVisor's kernel, so no probe can see the host's\n",
            assumed);
}

static int print_text(json_object *report)
{
    mf_auto_buf mf_buf text = MF_BUF(64 * MF_MIB);
    add_engine(&text, mf_json_get(report, "engine"));
    add_protections(&text, mf_json_get(report, "protections"));
    if (text.failed)
        return cli_failf("out of memory");
    mf_error err;
    if (mf_write_all(STDOUT_FILENO, text.data, text.len) == 0)
        return 0;
    mf_error_set_errno(&err, MAYFLY_ESYSTEM, "cannot write to standard output");
    return cli_fail(&err);
}

int cli_doctor(cli_args *args)
{
    if (args->operands.count)
        return cli_failf("doctor takes no arguments");
    if (setenv(MF_CANARY, "1", 1) < 0)
        return cli_failf("out of memory");
    cli_auto_client mf_client *client = NULL;
    mf_auto_json json_object *report = NULL;
    mf_error err;
    if (cli_open_client(&client, args, (mf_client_options){0}, &err) < 0 ||
        mf_doctor(&report, client, args->job.oci_runtime, args->cancel, &err) < 0)
        return cli_fail(&err);
    int code = args->json ? cli_print_json(report) : print_text(report);
    return code ? code : !mf_json_bool(report, "ok");
}

/* mayfly image build|list|prune */
#include "cli/cli.h"

#include "runtime/stock.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

static int finish_output(void)
{
    return fflush(stdout) == 0 ? 0 : cli_failf("cannot write to standard output");
}

/* The languages that were named, every one with --all, or else the one that a job would get. */
static int choose_languages(mf_strv *out, const cli_args *args, const mf_runtimes *runtimes,
                            mf_error *err)
{
    const mf_runtime *runtime = NULL;
    for (size_t i = 0; args->all && i < runtimes->count; i++)
        if (mf_strv_add(out, runtimes->items[i].name) < 0)
            return mf_no_memory(err);
    for (size_t i = 1; i < args->operands.count || !out->count; i++) {
        const char *name = i < args->operands.count ? args->operands.items[i] : args->job.language;
        if (mf_runtime_find(&runtime, runtimes, name, err) < 0)
            return -1;
        if (!mf_strv_has(out, runtime->name) && mf_strv_add(out, runtime->name) < 0)
            return mf_no_memory(err);
    }
    return 0;
}

/* The tag of an image that mayfly made is in its label. */
static int build_one(json_object *rows, mf_client *client, const cli_args *args, char *language,
                     mf_error *err)
{
    mf_job job = args->job;
    job.language = language;
    mf_image_id id;
    mf_auto_json json_object *image = NULL;
    if (mf_client_prepare(&id, client, &job, args->cancel, err) < 0 ||
        mf_image_inspect(&image, mf_client_engine(client), id.text, err) < 0)
        return -1;
    const char *tag =
        mf_json_string(mf_json_get(mf_json_get(image, "Config"), "Labels"), MF_LABEL_TAG);
    json_object *row = mf_json_push(rows, json_object_new_object());
    mf_json_set_string(row, "language", language);
    mf_json_set_string(row, "tag", tag);
    mf_json_set_string(row, "id", id.text);
    if (!args->json)
        puts(tag ? tag : id.text);
    return 0;
}

static int build(mf_client *client, const cli_args *args)
{
    mf_error err = {0};
    mf_auto_strv mf_strv languages = {0};
    if (choose_languages(&languages, args, mf_client_runtimes(client), &err) < 0)
        return cli_fail(&err);
    mf_auto_json json_object *rows = json_object_new_array();
    int code = 0;
    for (size_t i = 0; i < languages.count && code == 0; i++)
        code = build_one(rows, client, args, languages.items[i], &err) < 0 ? cli_fail(&err)
                                                                           : finish_output();
    return code == 0 && args->json ? cli_print_json(rows) : code;
}

static int list(mf_client *client, const cli_args *args)
{
    mf_error err = {0};
    mf_auto_json json_object *rows = NULL;
    if (mf_stock_list(&rows, mf_client_engine(client), mf_client_runtimes(client), &err) < 0)
        return cli_fail(&err);
    if (args->json)
        return cli_print_json(rows);
    printf("%-46s %-9s %7s  %-10s  %s\n", "IMAGE", "SOURCE", "SIZE", "BUILT", "STATE");
    mf_json_each(rows, row) {
        const char *tag = mf_json_string(row, "tag");
        const char *source = mf_json_string(row, "source");
        const time_t created = mf_json_int(row, "created", 0);
        struct tm day = {0};
        char date[16];
        localtime_r(&created, &day);
        strftime(date, sizeof date, "%F", &day);
        printf("%-46s %-9s %6lldm  %-10s  %s\n", tag ? tag : "(untagged)", source ? source : "-",
               (long long)(mf_json_int(row, "size", 0) / MF_MIB), date,
               mf_json_bool(row, "current") ? "current" : "obsolete");
    }
    return finish_output();
}

static int prune(mf_client *client, const cli_args *args)
{
    mf_error err = {0};
    const mf_builder builder = {mf_client_engine(client), mf_client_progress(client), args->cancel};
    mf_auto_json json_object *report = NULL;
    if (mf_stock_prune(&report, &builder, mf_client_runtimes(client), args->all, &err) < 0)
        return cli_fail(&err);
    if (args->json)
        return cli_print_json(report);
    mf_json_each(mf_json_get(report, "removed"), name)
        printf("removed %s\n", json_object_get_string(name));
    int64_t cached = mf_json_int(report, "cache_bytes", 0);
    if (cached)
        printf("removed %lldm of cached root file systems\n", (long long)(cached / MF_MIB));
    return finish_output();
}

int cli_image(cli_args *args)
{
    static const struct {
        const char *name;
        int (*run)(mf_client *client, const cli_args *args);
    } actions[] = {{"build", build}, {"list", list}, {"prune", prune}};

    for (size_t i = 0; i < MF_COUNT(actions) && args->operands.count; i++) {
        if (strcmp(args->operands.items[0], actions[i].name) != 0)
            continue;
        if (actions[i].run != build && args->operands.count > 1)
            return cli_failf("image %s takes no names", actions[i].name);
        mf_error err = {0};
        cli_auto_client mf_client *client = NULL;
        if (cli_open_client(&client, args, (mf_client_options){0}, &err) < 0)
            return cli_fail(&err);
        return actions[i].run(client, args);
    }
    return cli_failf("say what to do: mayfly image build [RUNTIME...], list or prune");
}

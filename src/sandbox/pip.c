#include "sandbox/pip.h"

#include "base/dirs.h"
#include "base/io.h"
#include "base/text.h"
#include "runtime/recipe.h"
#include "runtime/transcript.h"
#include "sandbox/pip_index.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#define INSTALLER "image/build/pip_install.py"
#define PACKAGES_DIR "/opt/mayfly/packages"
#define WHEEL "/opt/mayfly/pip.whl"
#define MAX_TEXT (16 * MF_MIB)
/* An index may redirect to a file host that redirects again. */
#define MAX_ROUNDS 5

static const mf_limits install_limits = {
    .timeout_ms = (int64_t)30 * 60 * 1000, .memory = 8 * MF_GIB, .max_output = 8 * MF_GIB};

typedef struct {
    mf_client *client;
    const mf_job *job;
    const mf_image *base;
    json_object *settings;
    mf_buf wanted; /* a requirements file */
} request;

/* Where an install's streams go. */
typedef struct {
    int tar;
    mf_buf line;
    mf_transcript transcript;
} capture;

static int take_output(void *context, mf_stream stream, const char *data, size_t len)
{
    capture *into = context;
    if (stream == MF_STDOUT)
        return mf_write_all(into->tar, data, len);
    for (size_t i = 0; i < len; i++) {
        if (data[i] != '\n') {
            mf_buf_add(&into->line, data + i, 1);
            continue;
        }
        const char *line = mf_buf_text(&into->line);
        if (mf_starts_with(line, "Successfully installed"))
            mf_progress_say(into->transcript.progress, "  %s", strchr(line, ' ') + 1);
        if (mf_starts_with(line, "ERROR: ") && !into->transcript.first_error[0])
            snprintf(into->transcript.first_error, sizeof into->transcript.first_error, "%s",
                     line + strlen("ERROR: "));
        mf_transcript_line(&into->transcript, line);
        mf_buf_cut(&into->line, 0);
    }
    return 0;
}

static int explain(const mf_result *result, const char *said, mf_error *err)
{
    if (result->error.code)
        return mf_fail(err, result->error.code, "%s", result->error.message);
    if (result->status == MAYFLY_CANCELLED)
        return mf_cancelled(err);
    mf_json_each(result->egress, row)
        if (mf_json_string(row, "reason"))
            return mf_fail(err, MAYFLY_ESYSTEM, "%s", mf_json_string(row, "reason"));
    if (result->status == MAYFLY_FAILED && *said)
        return mf_invalid(err, "%s (only wheels are installed)", said);
    return mf_fail(err, MAYFLY_ESYSTEM, "pip ended with the status %s",
                   mf_status_name(result->status));
}

bool mf_pip_supports(const mf_runtime *runtime)
{
    return mf_strv_has(&runtime->recipe.prepare, "python");
}

/*
 * Jobs' images have no pip, but a Python runtime's base keeps its wheel. This reads it from there,
 * with the index that it uses when none is set.
 */
static int fetch_pip(mf_job *install, const request *it, const mf_builder *builder, mf_error *err)
{
    static const char script[] = "import sys; sys.path.insert(0, '" WHEEL "')\n"
                                 "from pip._internal.models.index import PyPI\n"
                                 "sys.stdout.buffer.write(open('" WHEEL "', 'rb').read())\n"
                                 "sys.stderr.write(PyPI.simple_url)\n";
    const mf_runtimes *runtimes = mf_client_runtimes(it->client);
    const mf_runtime *runtime = NULL;
    mf_limits limits;
    if (mf_client_resolve(&runtime, &limits, it->client, it->job, err) < 0)
        return -1;
    if (!mf_pip_supports(runtime))
        return mf_invalid(err, "the %s runtime has no Python to install them for", runtime->name);
    mf_auto_image mf_image base = {0};
    if ((it->job->image && mf_runtime_find(&runtime, runtimes, "python", err) < 0) ||
        mf_recipe_base(&base, builder, runtime, err) < 0)
        return -1;

    mf_auto_job mf_job job = MF_JOB;
    if (mf_set_string(&job.image, base.tag) < 0 ||
        mf_set_string(&job.language, runtime->name) < 0 ||
        mf_set_string(&install->language, runtime->name) < 0)
        return mf_no_memory(err);
    if (mf_job_set_code(&job, script, strlen(script), err) < 0)
        return -1;
    mf_auto_result mf_result result = MF_RESULT;
    mf_client_run(&result, it->client, &job, builder->cancel);
    if (result.status != MAYFLY_OK)
        return explain(&result, "", err);
    if (!mf_json_string(it->settings, "index-url"))
        mf_json_set_string(it->settings, "index-url", mf_buf_text(&result.streams[MF_STDERR]));
    const mf_buf *wheel = &result.streams[MF_STDOUT];
    return mf_job_add_file(install, "pip.whl", wheel->data, wheel->len, err);
}

static int index_urls(mf_strv *out, json_object *settings, mf_error *err)
{
    if (mf_pip_setting_words(out, settings, "index-url") < 0 ||
        mf_pip_setting_words(out, settings, "extra-index-url") < 0)
        return mf_no_memory(err);
    return 0;
}

static int grant_index(mf_job *install, json_object *settings, mf_error *err)
{
    mf_auto_strv mf_strv urls = {0};
    if (index_urls(&urls, settings, err) < 0)
        return -1;
    for (size_t i = 0; i < urls.count; i++)
        if (mf_pip_allow_index(&install->allow_hosts, settings, urls.items[i], err) < 0)
            return -1;
    const char *cert = mf_json_string(settings, "cert");
    mf_auto_buf mf_buf pem = MF_BUF(MAX_TEXT);
    if (cert && (mf_read_file(&pem, cert, err) < 0 ||
                 mf_job_add_file(install, "cert.pem", pem.data, pem.len, err) < 0))
        return mf_context(err, "pip's cert setting");
    size_t len = 0;
    const char *text = mf_json_text(settings, &len);
    return mf_job_add_secret(install, "PIP_SETTINGS", text, len, err);
}

static int make_job(mf_job *install, const request *it, const mf_builder *builder, mf_error *err)
{
    const char *off = mf_json_string(it->settings, "no-index");
    if (off && strchr("1tTyY", off[0]))
        return mf_invalid(err, "pip's configuration says no-index, and --pip needs an index");
    install->limits = install_limits;
    install->limits.memory = install->limits.disk =
        MF_MAX(install_limits.memory, it->job->limits.memory);
    if (mf_set_string(&install->image, it->job->image) < 0 ||
        mf_set_string(&install->oci_runtime, it->job->oci_runtime) < 0 ||
        mf_strv_add(&install->args, it->job->image ? "flat" : "user") < 0)
        return mf_no_memory(err);
    const mf_asset *installer = mf_asset_find(INSTALLER);
    if (fetch_pip(install, it, builder, err) < 0 || grant_index(install, it->settings, err) < 0 ||
        mf_job_set_code(install, installer->data, installer->size, err) < 0 ||
        mf_job_add_env(install, "PYTHONUSERBASE", "/work/packages", err) < 0)
        return -1;
    return mf_job_add_file(install, "wanted.txt", it->wanted.data, it->wanted.len, err);
}

/*
 * In mayfly's own image only pip runs, and it asks only for what an index names. So a host that it
 * was refused is that index's file host, and the next round may reach it.
 */
static int run_rounds(int tar, mf_job *install, mf_client *client, const mf_builder *builder,
                      mf_error *err)
{
    for (int round = 1;; round++) {
        capture into = {tar, MF_BUF(1024), {.progress = builder->progress}};
        install->sink = take_output;
        install->sink_context = &into;
        mf_auto_result mf_result result = MF_RESULT;
        mf_client_run(&result, client, install, builder->cancel);
        install->sink_context = NULL;
        mf_buf_free(&into.line);
        if (result.status == MAYFLY_OK)
            return 0;
        int added =
            install->image ? 0 : mf_pip_allow_files(&install->allow_hosts, result.egress, err);
        if (added < 0)
            return -1;
        if (added > 0 && round < MAX_ROUNDS && lseek(tar, 0, SEEK_CUR) == 0)
            continue;
        if (result.status != MAYFLY_CANCELLED)
            mf_transcript_replay(&into.transcript);
        return explain(&result, into.transcript.first_error, err);
    }
}

/* A user's image could ask for any host, so a trial in mayfly's own finds the file hosts. */
static int grant_file_hosts(mf_job *install, mf_client *client, const mf_builder *builder,
                            mf_error *err)
{
    mf_auto_close int discard = open("/dev/null", O_WRONLY | O_CLOEXEC);
    mf_auto_job mf_job trial = MF_JOB;
    if (mf_job_copy(&trial, install, err) < 0)
        return -1;
    free(mf_steal(&trial.image));
    /* It may fail where the user's Python would not. */
    mf_error ignored = {0};
    run_rounds(discard, &trial, client, &(mf_builder){.cancel = builder->cancel}, &ignored);
    mf_strv_free(&install->allow_hosts);
    return mf_strv_extend(&install->allow_hosts, &trial.allow_hosts) < 0 ? mf_no_memory(err) : 0;
}

static int install_into(int tar, const request *it, const mf_builder *builder, mf_error *err)
{
    mf_auto_job mf_job install = MF_JOB;
    if (make_job(&install, it, builder, err) < 0 ||
        (install.image && grant_file_hosts(&install, it->client, builder, err) < 0))
        return -1;
    return run_rounds(tar, &install, it->client, builder, err);
}

static int make_layer(const mf_builder *builder, const char *tag, const void *context,
                      mf_error *err)
{
    const request *it = context;
    const mf_strv *specs = &it->job->pip;
    mf_progress_say(builder->progress, "installing %.*s%s, once",
                    (int)strcspn(specs->items[0], " \t"), specs->items[0],
                    specs->count > 1 ? " and the rest" : "");
    mf_auto_close int tar = mf_temp_file(err);
    if (tar < 0 || install_into(tar, it, builder, err) < 0)
        return mf_context(err, "cannot install the packages");
    mf_auto_tar mf_tar files = {0};
    mf_tar_add_dir(&files, PACKAGES_DIR, 0755);
    mf_tar_add_untrusted(&files, PACKAGES_DIR, tar);
    mf_close(&tar);
    const mf_layer layer = {.tag = tag,
                            .from = it->base->id.text,
                            .steps = "ADD files.tar /\n",
                            .files = &files,
                            .needs = it->job->image ? NULL : it->base->tag};
    return mf_layer_build(builder, &layer, err);
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Sorted, so that the order in which they were named makes no new layer. */
static int list_wanted(mf_buf *out, const mf_strv *specs, mf_error *err)
{
    mf_auto_strv mf_strv sorted = {0};
    if (mf_strv_extend(&sorted, specs) < 0)
        return mf_no_memory(err);
    qsort((void *)sorted.items, sorted.count, sizeof *sorted.items, by_text);
    for (size_t i = 0; i < sorted.count; i++) {
        if (mf_pip_check(sorted.items[i], err) < 0)
            return -1;
        mf_buf_printf(out, "%s\n", sorted.items[i]);
    }
    return out->failed ? mf_no_memory(err) : 0;
}

/* Logins are left out, since tokens change. */
static int name_layer(mf_image *out, const request *it, mf_error *err)
{
    mf_auto_strv mf_strv urls = {0};
    if (index_urls(&urls, it->settings, err) < 0)
        return -1;
    mf_auto_buf mf_buf inputs = MF_BUF(2 * MAX_TEXT);
    mf_buf_printf(&inputs, "%s %s\n%s", it->base->id.text, mf_asset_find(INSTALLER)->sha256,
                  mf_buf_text(&it->wanted));
    for (size_t i = 0; i < urls.count; i++)
        mf_buf_printf(&inputs, " %s", mf_pip_public_url(urls.items[i]));
    return mf_layer_name(out, "pip", "", &inputs, err);
}

/* Appends NAME=dir, with what the variable held in `env` behind it. */
static int put_in_front(mf_strv *env, const char *prefix, const char *dir, const char *otherwise)
{
    const char *rest = otherwise;
    for (size_t i = 0; i < env->count; i++)
        if (mf_starts_with(env->items[i], prefix))
            rest = env->items[i] + strlen(prefix);
    return mf_strv_addf(env, "%s%s%s%s", prefix, dir, *rest ? ":" : "", rest);
}

/* A fork server needs PYTHONPATH for itself, and a user's image may have a virtual environment. */
static int set_environment(mf_image *out, const mf_image *base, bool custom)
{
    mf_strv_free(&out->env);
    if (mf_strv_extend(&out->env, &base->env) < 0 ||
        put_in_front(&out->env, "PATH=", PACKAGES_DIR "/bin", "/usr/local/bin:/usr/bin:/bin") < 0)
        return -1;
    return custom ? put_in_front(&out->env, "PYTHONPATH=", PACKAGES_DIR "/site", "")
                  : mf_strv_add(&out->env, "PYTHONUSERBASE=" PACKAGES_DIR);
}

int mf_pip_image(mf_image *out, mf_client *client, const mf_job *job, const mf_image *base,
                 const mf_cancel *cancel, mf_error *err)
{
    const mf_builder builder = {mf_client_engine(client), mf_client_progress(client), cancel};
    request it = {.client = client, .job = job, .base = base, .wanted = MF_BUF(MAX_TEXT)};
    const mf_layer_maker maker = {.make = make_layer, .context = &it};
    *out = (mf_image){0};
    int status = -1;
    if (list_wanted(&it.wanted, &job->pip, err) == 0 && mf_pip_settings(&it.settings, err) == 0 &&
        name_layer(out, &it, err) == 0 && mf_layer_ensure(out, &builder, &maker, err) == 0)
        status = set_environment(out, base, job->image != NULL) < 0 ? mf_no_memory(err) : 0;
    mf_json_release(&it.settings);
    mf_buf_free(&it.wanted);
    if (status < 0)
        mf_image_free(out);
    return status;
}

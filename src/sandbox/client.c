/* Opening a client, and working out what a job asks for. */
#include "sandbox/client_internal.h"

#include "sandbox/gvisor.h"

#include <stdio.h>
#include <string.h>

#define DEFAULT_KEEP 16
#define DEFAULT_DISK (128 * MF_MIB)
#define DEFAULT_CAPTURE (16 * MF_MIB)

int mf_client_open(mf_client **out, const mf_client_options *options, const mf_cancel *cancel,
                   mf_error *err)
{
    mf_client *client = calloc(1, sizeof *client);
    if (!client)
        return mf_no_memory(err);
    *client = (mf_client){.options = *options,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .wanted = PTHREAD_COND_INITIALIZER,
                          .stopping.fd = -1};
    client->options.host = NULL;
    client->options.keep = MF_MAX(options->keep ? options->keep : DEFAULT_KEEP, options->prestart);
    if (mf_runtimes_load(&client->runtimes, err) < 0 || mf_client_make_label(client, err) < 0 ||
        mf_engine_open(&client->engine, options->host, cancel, err) < 0) {
        mf_client_close(client);
        return -1;
    }
    *out = client;
    return 0;
}

void mf_client_close(mf_client *client)
{
    if (!client)
        return;
    mf_pool_close(client);
    mf_images_free(client);
    if (client->engine)
        mf_engine_close(client->engine);
    mf_runtimes_free(&client->runtimes);
    free(client);
}

mf_engine *mf_client_engine(const mf_client *client)
{
    return client->engine;
}

const mf_runtimes *mf_client_runtimes(const mf_client *client)
{
    return &client->runtimes;
}

const mf_progress *mf_client_progress(const mf_client *client)
{
    return &client->options.progress;
}

void mf_client_set_progress(mf_client *client, mf_progress progress)
{
    client->options.progress = progress;
}

static int fill_limits(mf_limits *limits, const mf_runtime *runtime, const mf_job *job,
                       mf_error *err)
{
    static const mf_limits defaults = {.timeout_ms = 30000,
                                       .memory = 512 * MF_MIB,
                                       .millicpus = 1000,
                                       .pids = 64,
                                       .disk = DEFAULT_DISK};
    *limits = job->limits;
    mf_limits_fill(limits, &runtime->limits);
    mf_limits_fill(limits, &defaults);
    if (job->limits.disk > limits->memory)
        return mf_invalid(err,
                          "the disk limit (%s) is above the memory limit (%s), and files count "
                          "toward memory; raise --memory or lower --disk",
                          mf_format_size(limits->disk).text, mf_format_size(limits->memory).text);
    if (!job->limits.disk)
        limits->disk = MF_MIN(limits->disk, limits->memory / 2);
    return 0;
}

int mf_client_resolve(const mf_runtime **runtime, mf_limits *limits, mf_client *client,
                      const mf_job *job, mf_error *err)
{
    int rc = 0;
    if (job->session)
        rc = mf_session_describe(runtime, limits, client, job, err);
    else if (!job->language && job->code_name)
        rc = mf_runtime_for_file(runtime, &client->runtimes, job->code_name, err);
    else
        rc = mf_runtime_find(runtime, &client->runtimes, job->language, err);
    if (rc < 0 || (!job->session && fill_limits(limits, *runtime, job, err) < 0))
        return -1;
    bool streaming = job->sink && !job->test_count && !job->evidence;
    if (!limits->max_output)
        limits->max_output = streaming ? MF_UNLIMITED : DEFAULT_CAPTURE;
    if (!streaming)
        limits->max_output = MF_MIN(limits->max_output, 256 * MF_MIB);
    return 0;
}

int mf_client_shape(mf_shape *out, mf_client *client, const mf_job *job, const mf_cancel *cancel,
                    mf_error *err)
{
    *out = (mf_shape){.secrets = job->secret_count > 0};
    const char *oci_runtime = job->oci_runtime ? job->oci_runtime : "";
    if (snprintf(out->oci_runtime, sizeof out->oci_runtime, "%s", oci_runtime) >=
        (int)sizeof out->oci_runtime)
        return mf_invalid(err, "the name of the OCI runtime is too long");
    if (mf_client_resolve(&out->runtime, &out->limits, client, job, err) < 0 ||
        mf_gvisor_detect(&out->gvisor, client->engine, oci_runtime, cancel, err) < 0)
        return -1;
    /* No reset can be verified in gVisor, so a server would fork only once. */
    out->may_fork = out->runtime->server_env.count && !job->image && !out->gvisor;
    /* CPU time runs out at the timeout times this, so it cannot be more than there is. */
    json_object *info = NULL;
    if (out->limits.millicpus > 1000) {
        if (mf_engine_info(&info, client->engine, cancel, err) < 0)
            return -1;
        out->limits.millicpus =
            MF_MIN(out->limits.millicpus, 1000 * MF_MAX(mf_json_int(info, "NCPU", 1), 1));
    }
    return mf_images_get(&out->image, client, out->runtime, job, cancel, err);
}

int mf_client_prepare(mf_image_id *out, mf_client *client, const mf_job *job,
                      const mf_cancel *cancel, mf_error *err)
{
    mf_shape shape;
    if (mf_client_shape(&shape, client, job, cancel, err) < 0)
        return -1;
    *out = shape.image->id;
    return 0;
}

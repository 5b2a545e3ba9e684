/* The images that a client has found. Each stays in memory until it closes, so shapes borrow them.
 */
#include "sandbox/client_internal.h"

#include "sandbox/pip.h"

#include <string.h>

/* A failure is given again for this long, so that a batch does not retry a build for every job. */
#define REMEMBER_FAILURE_MS 10000

struct cached_image {
    cached_image *next;
    char *key;
    enum {
        IMAGE_WANTED,
        IMAGE_LOOKING,
        IMAGE_FOUND,
        IMAGE_OUTDATED
    } state;
    mf_image image;
    mf_error failure;
    int64_t failed_ms;
};

static cached_image *entry_for(mf_client *client, const char *key)
{
    for (cached_image *entry = client->images; entry; entry = entry->next)
        if (entry->state != IMAGE_OUTDATED && strcmp(entry->key, key) == 0)
            return entry;
    mf_auto_free cached_image *entry = calloc(1, sizeof *entry);
    if (!entry || !(entry->key = strdup(key)))
        return NULL;
    entry->next = client->images;
    return client->images = mf_steal(&entry);
}

static int look_for(mf_image *out, mf_client *client, const mf_runtime *runtime, const mf_job *job,
                    const mf_cancel *cancel, mf_error *err)
{
    MF_CLEANUP(mf_image_free) mf_image base = {0};
    if (mf_image_ensure(job->pip.count ? &base : out, client->engine, runtime, job->image,
                        &client->options.progress, cancel, err) < 0 ||
        (job->pip.count && mf_pip_image(out, client, job, &base, cancel, err) < 0))
        return -1;
    return 0;
}

/* Looks with the lock released, since --pip runs jobs of its own. */
static void fill(cached_image *entry, mf_client *client, const mf_runtime *runtime,
                 const mf_job *job, const mf_cancel *cancel, mf_error *err)
{
    entry->state = IMAGE_LOOKING;
    pthread_mutex_unlock(&client->lock);
    int rc = look_for(&entry->image, client, runtime, job, cancel, err);
    pthread_mutex_lock(&client->lock);
    entry->state = rc == 0 ? IMAGE_FOUND : IMAGE_WANTED;
    if (rc < 0)
        mf_image_free(&entry->image);
    if (rc < 0 && err->code != MAYFLY_ECANCELLED) {
        entry->failure = *err;
        entry->failed_ms = mf_now_ms();
    }
}

int mf_images_get(const mf_image **out, mf_client *client, const mf_runtime *runtime,
                  const mf_job *job, const mf_cancel *cancel, mf_error *err)
{
    mf_auto_buf mf_buf key = MF_BUF(16 * MF_MIB);
    mf_buf_printf(&key, "%s\n%s", runtime->name, job->image ? job->image : "");
    for (size_t i = 0; i < job->pip.count; i++)
        mf_buf_printf(&key, "\n%s", job->pip.items[i]);
    if (key.failed)
        return mf_no_memory(err);

    mf_error problem = {0};
    for (*out = NULL; !*out && !problem.code;) {
        pthread_mutex_lock(&client->lock);
        cached_image *entry = entry_for(client, key.data);
        if (!entry)
            mf_error_set(&problem, MAYFLY_ESYSTEM, "out of memory");
        else if (entry->state == IMAGE_WANTED && entry->failure.code &&
                 mf_now_ms() - entry->failed_ms < REMEMBER_FAILURE_MS)
            problem = entry->failure;
        else if (entry->state == IMAGE_WANTED)
            fill(entry, client, runtime, job, cancel, &problem);
        if (entry && entry->state == IMAGE_FOUND)
            *out = &entry->image;
        pthread_mutex_unlock(&client->lock);
        if (!*out && !problem.code)
            mf_wait(-1, 0, mf_now_ms() + 5, cancel, &problem);
    }
    return *out ? 0 : mf_fail(err, problem.code, "%s", problem.message);
}

void mf_images_doubt(mf_client *client)
{
    pthread_mutex_lock(&client->lock);
    for (cached_image *entry = client->images; entry; entry = entry->next)
        if (entry->state == IMAGE_FOUND)
            entry->state = IMAGE_OUTDATED;
    pthread_mutex_unlock(&client->lock);
}

void mf_images_free(mf_client *client)
{
    while (client->images) {
        cached_image *entry = client->images;
        client->images = entry->next;
        mf_image_free(&entry->image);
        free(entry->key);
        free(entry);
    }
}

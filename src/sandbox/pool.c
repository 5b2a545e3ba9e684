/* A client's idle containers: recycled ones, or fresh ones that were started ahead of time. */
#include "sandbox/client_internal.h"

#include "sandbox/check.h"

#include <stdio.h>
#include <string.h>

#define DRAIN_MS 30000

static int start_box(mf_box **out, mf_client *client, const mf_shape *shape,
                     const mf_cancel *cancel, mf_error *err)
{
    mf_auto_json json_object *spec = NULL;
    mf_auto_box mf_box *box = NULL;
    if (mf_spec(&spec, shape, client->label, err) < 0 ||
        mf_box_create(&box, client->engine, shape, spec, cancel, err) < 0 ||
        mf_check_require(box->facts, &shape->limits, err) < 0)
        return -1;
    *out = mf_steal(&box);
    return 0;
}

/* This and the next three need the lock. */
static mf_box *remove_idle(mf_client *client, size_t index)
{
    mf_box *box = client->idle[index];
    client->idle_count--;
    memmove(client->idle + index, client->idle + index + 1,
            (client->idle_count - index) * sizeof(mf_box *));
    return box;
}

static void add_idle(mf_client *client, mf_box **box)
{
    if (client->idle_count == client->options.keep) {
        mf_box *oldest = remove_idle(client, 0);
        mf_box_close(&oldest);
    }
    if (!client->idle)
        client->idle = (mf_box **)calloc(client->options.keep, sizeof(mf_box *));
    if (client->idle && !client->draining)
        client->idle[client->idle_count++] = mf_steal(box);
}

static mf_box *take_idle(mf_client *client, const mf_shape *shape)
{
    /* A job that cannot be forked ends the fork server, which the next would pay to start again. */
    bool exact = client->options.isolation == MF_RECYCLE;
    for (size_t i = client->idle_count; i-- > 0;) {
        const mf_shape *has = &client->idle[i]->shape;
        if (mf_shape_fits(has, shape) && (!exact || has->server == shape->server))
            return remove_idle(client, i);
    }
    return NULL;
}

static bool short_of_latest(const mf_client *client)
{
    size_t ready = 0;
    for (size_t i = 0; i < client->idle_count; i++)
        ready += mf_shape_fits(&client->idle[i]->shape, &client->latest);
    return client->latest.image && ready < client->options.prestart;
}

static void *start_ahead(void *context)
{
    mf_client *client = context;
    pthread_mutex_lock(&client->lock);
    while (!client->draining) {
        if (!short_of_latest(client)) {
            pthread_cond_wait(&client->wanted, &client->lock);
            continue;
        }
        mf_shape shape = client->latest;
        mf_auto_box mf_box *box = NULL;
        mf_error err;
        pthread_mutex_unlock(&client->lock);
        int rc = start_box(&box, client, &shape, &client->stopping, &err);
        pthread_mutex_lock(&client->lock);
        /* The next job meets the same failure itself, and reports it. */
        if (rc < 0)
            client->latest.image = NULL;
        else
            add_idle(client, &box);
    }
    pthread_mutex_unlock(&client->lock);
    return NULL;
}

static void want_more(mf_client *client, const mf_shape *shape)
{
    if (!client->options.prestart || client->options.isolation != MF_FRESH || client->draining)
        return;
    client->latest = *shape;
    if (client->stopping.fd < 0 && mf_cancel_init(&client->stopping, NULL) == 0)
        client->has_starter = pthread_create(&client->starter, NULL, start_ahead, client) == 0;
    pthread_cond_signal(&client->wanted);
}

int mf_pool_take(mf_box **out, mf_client *client, const mf_shape *shape, bool brand_new,
                 const mf_cancel *cancel, mf_error *err)
{
    for (*out = NULL; !brand_new; mf_box_close(out)) {
        pthread_mutex_lock(&client->lock);
        *out = take_idle(client, shape);
        want_more(client, shape);
        pthread_mutex_unlock(&client->lock);
        if (!*out && client->options.use_spares)
            mf_spare_claim(out, client, shape, cancel);
        if (!*out)
            break;
        if (mf_box_alive(*out))
            return 0;
    }
    /* Loading a fork server for a single job would only be slower. */
    mf_shape own = *shape;
    own.server &= client->options.isolation == MF_RECYCLE;
    return start_box(out, client, &own, cancel, err);
}

void mf_pool_give(mf_client *client, mf_box **box)
{
    if (*box && (*box)->clean && client->options.isolation == MF_RECYCLE) {
        pthread_mutex_lock(&client->lock);
        add_idle(client, box);
        pthread_mutex_unlock(&client->lock);
    }
    mf_box_close(box);
}

void mf_pool_close(mf_client *client)
{
    pthread_mutex_lock(&client->lock);
    client->draining = true;
    bool has_starter = client->has_starter;
    client->has_starter = false;
    while (client->idle_count)
        mf_box_close(&client->idle[--client->idle_count]);
    free(mf_steal(&client->idle));
    pthread_cond_signal(&client->wanted);
    pthread_mutex_unlock(&client->lock);
    if (has_starter) {
        mf_cancel_raise(&client->stopping);
        pthread_join(client->starter, NULL);
        free(mf_steal(&client->idle));
    }
    mf_cancel_close(&client->stopping);
}

void mf_client_drain(mf_client *client)
{
    mf_pool_close(client);
    char label[sizeof MF_LABEL_CLIENT + sizeof client->label];
    snprintf(label, sizeof label, MF_LABEL_CLIENT "=%s", client->label);
    for (int64_t deadline = mf_now_ms() + DRAIN_MS; mf_now_ms() < deadline; usleep(20000)) {
        mf_auto_json json_object *containers = NULL;
        if (mf_container_list(&containers, client->engine, label, NULL) < 0)
            return;
        size_t left = 0;
        mf_json_each(containers, container) {
            const char *role = mf_json_string(mf_json_get(container, "Labels"), MF_LABEL_ROLE);
            const char *state = mf_json_string(container, "State");
            const char *id = mf_json_string(container, "Id");
            /* Spares and sessions outlive a client, unless they have been told to go. */
            if (id && role && state && (strcmp(role, "job") == 0 || strcmp(state, "running") != 0))
                left += mf_container_remove(client->engine, id, NULL) == 0;
        }
        if (!left)
            return;
    }
}

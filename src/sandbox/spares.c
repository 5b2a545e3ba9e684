/*
 * A spare is an ordinary container that nobody has attached to, and an empty file named
 * KIND.IDLE_MS.CONTAINER. Whoever unlinks the file has it: of any number who try, one succeeds.
 * The file `KIND` stands for as long as used spares should be replaced.
 */
#include "sandbox/spares.h"

#include "base/text.h"
#include "sandbox/check.h"
#include "sandbox/client_internal.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#define FOLDER "spares"
enum {
    KIND_SIZE = 33
};

/* A hash of the whole spec, so that a spare of another version or manifest is never used. */
static int kind_of(char kind[KIND_SIZE], const mf_shape *shape, mf_error *err)
{
    mf_shape plain = *shape;
    plain.role = MF_ROLE_SPARE;
    plain.server = false;
    plain.idle_ms = 0;
    mf_auto_json json_object *spec = NULL;
    if (mf_spec(&spec, &plain, NULL, err) < 0)
        return -1;
    size_t len = 0;
    const char *text = mf_json_text(spec, &len);
    char hash[MF_SHA256_HEX];
    mf_sha256_hex(hash, text, len);
    snprintf(kind, KIND_SIZE, "%.32s", hash);
    return 0;
}

static bool parse_name(mf_container_id *id, int64_t *idle_ms, const char *name, const char *kind)
{
    const char *last = strrchr(name, '.');
    if (!last || !mf_starts_with(name, kind))
        return false;
    *idle_ms = strtoll(strchr(name, '.') + 1, NULL, 10);
    snprintf(id->text, sizeof id->text, "%s", last + 1);
    return true;
}

static mf_shape as_spare(const mf_shape *shape, int64_t idle_ms)
{
    mf_shape spare = *shape;
    spare.role = MF_ROLE_SPARE;
    spare.idle_ms = idle_ms;
    spare.server = shape->may_fork;
    return spare;
}

void mf_spare_claim(mf_box **out, mf_client *client, const mf_shape *shape, const mf_cancel *cancel)
{
    mf_auto_close int folder = mf_state_open(client, FOLDER, false, NULL);
    mf_auto_strv mf_strv names = {0};
    char kind[KIND_SIZE];
    if (mf_state_list(&names, folder, NULL) < 0 || !names.count || kind_of(kind, shape, NULL) < 0)
        return;
    for (size_t i = 0; i < names.count && !*out && !mf_cancel_raised(cancel); i++) {
        mf_container_id id;
        int64_t idle_ms = 0;
        mf_error err;
        if (!parse_name(&id, &idle_ms, names.items[i], kind) ||
            unlinkat(folder, names.items[i], 0) < 0)
            continue;
        mf_shape spare = as_spare(shape, idle_ms);
        if (mf_box_join(out, client->engine, &spare, &id, cancel, &err) < 0) {
            /* With no stream yet, nothing else would end it. */
            if (err.code == MAYFLY_ECANCELLED)
                mf_container_remove(client->engine, id.text, NULL);
        } else if (mf_check_require((*out)->facts, &shape->limits, NULL) < 0) {
            mf_box_close(out);
        } else {
            client->claimed = spare;
        }
    }
}

static int touch(int folder, const char *name)
{
    mf_auto_close int fd = openat(folder, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? -1 : 0;
}

static int add_one(mf_client *client, int folder, const char *kind, const mf_shape *spare,
                   const mf_cancel *cancel, mf_error *err)
{
    mf_auto_json json_object *spec = NULL;
    mf_container_id id;
    if (mf_spec(&spec, spare, client->label, err) < 0 ||
        mf_box_launch(&id, client->engine, spec, cancel, err) < 0)
        return -1;
    char name[KIND_SIZE + 24 + sizeof id.text];
    snprintf(name, sizeof name, "%s.%" PRId64 ".%s", kind, spare->idle_ms, id.text);
    if (touch(folder, name) == 0)
        return 0;
    mf_error_set_errno(err, MAYFLY_ESYSTEM, "cannot record a spare");
    mf_container_remove(client->engine, id.text, NULL);
    return -1;
}

/* Counts those of a kind that still run, and forgets the others. */
static int64_t count_live(mf_client *client, int folder, const char *kind, mf_error *err)
{
    mf_auto_strv mf_strv names = {0};
    if (mf_state_list(&names, folder, err) < 0)
        return -1;
    int64_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        mf_container_id id;
        int64_t idle_ms = 0;
        if (!parse_name(&id, &idle_ms, names.items[i], kind))
            continue;
        int running = mf_container_runs(client->engine, id.text, err);
        if (running < 0)
            return -1;
        if (!running)
            unlinkat(folder, names.items[i], 0);
        count += running;
    }
    return count;
}

int mf_spares_fill(mf_client *client, const mf_job *like, int64_t count, int64_t idle_ms,
                   const mf_cancel *cancel, mf_error *err)
{
    mf_shape shape;
    char kind[KIND_SIZE];
    if (mf_client_shape(&shape, client, like, cancel, err) < 0 || kind_of(kind, &shape, err) < 0)
        return -1;
    mf_auto_close int folder = mf_state_open(client, FOLDER, true, err);
    if (folder < 0 || mf_state_lock(folder, LOCK_EX, cancel, err) < 0)
        return -1;
    if (touch(folder, kind) < 0)
        return mf_fail_errno(err, "cannot record a spare");
    mf_shape spare = as_spare(&shape, idle_ms);
    int64_t ready = count_live(client, folder, kind, err);
    for (; ready >= 0 && ready < count; ready++)
        if (add_one(client, folder, kind, &spare, cancel, err) < 0)
            return -1;
    return ready < 0 ? -1 : 0;
}

bool mf_spares_claimed(const mf_client *client)
{
    return client->claimed.image;
}

int mf_spares_replace(mf_client *client, mf_error *err)
{
    char kind[KIND_SIZE];
    mf_auto_close int folder = mf_state_open(client, FOLDER, false, err);
    /* The lock makes --stop wait for one that is on its way. */
    if (folder < 0 || kind_of(kind, &client->claimed, err) < 0 ||
        mf_state_lock(folder, LOCK_SH, NULL, err) < 0)
        return -1;
    return faccessat(folder, kind, F_OK, 0) < 0
               ? 0
               : add_one(client, folder, kind, &client->claimed, NULL, err);
}

int mf_spares_stop(size_t *removed, mf_client *client, mf_error *err)
{
    mf_auto_close int folder = mf_state_open(client, FOLDER, false, NULL);
    mf_auto_strv mf_strv names = {0};
    *removed = 0;
    if ((folder >= 0 && mf_state_lock(folder, LOCK_EX, NULL, err) < 0) ||
        mf_state_list(&names, folder, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        mf_container_id id;
        int64_t idle_ms = 0;
        if (unlinkat(folder, names.items[i], 0) < 0 ||
            !parse_name(&id, &idle_ms, names.items[i], ""))
            continue;
        int running = mf_container_runs(client->engine, id.text, err);
        if (running < 0 || mf_container_remove(client->engine, id.text, err) < 0)
            return -1;
        *removed += (size_t)running;
    }
    return 0;
}

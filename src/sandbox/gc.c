/* A container's client is named by a label, MACHINE.PID.RANDOM, so that gc can see if it lives. */
#include "sandbox/gc.h"

#include "base/io.h"
#include "sandbox/client_internal.h"
#include "sandbox/session.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define MACHINE_DIGITS 16
/* No client takes this long between creating a container and starting it. */
#define ABANDONED_AFTER_S 600

int mf_client_make_label(mf_client *client, mf_error *err)
{
    /* A pid means something only in one boot and one namespace. */
    mf_auto_buf mf_buf machine = MF_BUF(256);
    struct stat namespace;
    char random[17];
    char hash[MF_SHA256_HEX];
    if (mf_random_hex(random, sizeof random, err) < 0)
        return -1;
    if (mf_read_file(&machine, "/proc/sys/kernel/random/boot_id", NULL) == 0 &&
        stat("/proc/self/ns/pid", &namespace) == 0)
        mf_buf_add(&machine, &namespace.st_ino, sizeof namespace.st_ino);
    else
        mf_buf_puts(&machine, random);
    mf_sha256_hex(hash, machine.data, machine.len);
    snprintf(client->label, sizeof client->label, "%.*s.%d.%s", MACHINE_DIGITS, hash, getpid(),
             random);
    return 0;
}

static bool client_is_dead(const mf_client *client, const char *label)
{
    if (!label || strncmp(label, client->label, MACHINE_DIGITS + 1) != 0)
        return false;
    long pid = strtol(label + MACHINE_DIGITS + 1, NULL, 10);
    return pid > 0 && kill((pid_t)pid, 0) < 0 && errno == ESRCH;
}

static bool is_garbage(const mf_client *client, json_object *container)
{
    json_object *labels = mf_json_get(container, "Labels");
    const char *role = mf_json_string(labels, MF_LABEL_ROLE);
    const char *state = mf_json_string(container, "State");
    if (!role || !state)
        return false;
    bool orphan = client_is_dead(client, mf_json_string(labels, MF_LABEL_CLIENT));
    if (strcmp(state, "created") == 0)
        return orphan ||
               time(NULL) - mf_json_int(container, "Created", INT32_MAX) > ABANDONED_AFTER_S;
    if (strcmp(state, "exited") == 0 || strcmp(state, "dead") == 0)
        return true;
    /* Spares and sessions are meant to outlive their client, and end by themselves. */
    return orphan && strcmp(role, "job") == 0;
}

int mf_gc(mf_strv *removed, mf_client *client, mf_error *err)
{
    mf_auto_json json_object *containers = NULL;
    if (mf_container_list(&containers, client->engine, MF_LABEL_ROLE, err) < 0)
        return -1;
    mf_json_each(containers, container) {
        const char *id = mf_json_string(container, "Id");
        if (!id || !is_garbage(client, container))
            continue;
        if (mf_container_remove(client->engine, id, err) < 0)
            return -1;
        if (mf_strv_addf(removed, "%.12s", id) < 0)
            return mf_no_memory(err);
    }
    /* Listing forgets the sessions that have ended. */
    mf_auto_json json_object *sessions = NULL;
    return mf_session_list(&sessions, client, err);
}

#include "sandbox/spec.h"

#include "base/assets.h"
#include "wire/messages.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define IDLE_MS (10 * INT64_C(60000))
/* The client's greeting is on its way before the container starts, unless the client has died. */
#define GREETING_MS 8000
#define CPU_PERIOD_US 100000

bool mf_shape_fits(const mf_shape *a, const mf_shape *b)
{
    return a->runtime == b->runtime && a->image == b->image && a->secrets == b->secrets &&
           a->limits.memory == b->limits.memory && a->limits.millicpus == b->limits.millicpus &&
           a->limits.pids == b->limits.pids && a->limits.disk == b->limits.disk &&
           strcmp(a->oci_runtime, b->oci_runtime) == 0;
}

static json_object *list_of(const char *const *words)
{
    json_object *list = json_object_new_array();
    for (; *words; words++)
        mf_json_push(list, json_object_new_string(*words));
    return list;
}
#define LIST(...) list_of((const char *const[]){__VA_ARGS__, NULL})

static int set_expanded(json_object *object, const char *key, mf_strv *start, const mf_strv *words,
                        const mf_shape *shape)
{
    int rc = mf_runtime_expand(start, words, shape->runtime->file, &shape->limits);
    mf_json_set(object, key, mf_json_new_strings(start));
    mf_strv_free(start);
    return rc;
}

/* The job's own count, so that neither the supervisor nor a fork server takes from it. */
static int64_t pids_inside(const mf_shape *shape)
{
    return shape->limits.pids + 1 + shape->server;
}

/* The supervisor's argument. Jobs can read it, so it holds nothing of any job's. */
static json_object *supervisor_config(const mf_shape *shape)
{
    const mf_runtime *runtime = shape->runtime;
    mf_auto_json json_object *config = json_object_new_object();
    mf_strv words = {0};
    int rc =
        mf_strv_add(&words, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    rc |= mf_strv_add(&words, "LANG=C.UTF-8");
    rc |= mf_strv_extend(&words, &shape->image->env);
    rc |= mf_strv_add(&words, "HOME=/tmp");
    rc |= mf_strv_add(&words, "USER=sandbox");
    rc |= set_expanded(config, "env", &words, &runtime->env, shape);
    if (shape->server) {
        rc |= set_expanded(config, "server", &words, &runtime->run, shape);
        rc |= set_expanded(config, "server_env", &words, &runtime->server_env, shape);
    }
    if (shape->role == MF_ROLE_SESSION) {
        rc |= set_expanded(config, "kernel", &words, &runtime->kernel, shape);
        mf_json_set_bool(config, "session", true);
    }
    if (shape->gvisor)
        mf_json_set_int(config, "gvisor_pids", pids_inside(shape));
    if (shape->role == MF_ROLE_JOB)
        mf_json_set_int(config, "greeting_ms", GREETING_MS);
    mf_json_set_int(config, "idle_ms", shape->idle_ms ? shape->idle_ms : IDLE_MS);
    return rc < 0 ? NULL : mf_steal(&config);
}

static void add_tmpfs(json_object *mounts, const char *path, const char *exec, int64_t size,
                      int mode)
{
    /* Each inode is kernel memory, so their number is bounded too. */
    char options[160];
    snprintf(options, sizeof options,
             "rw,%s,nosuid,nodev,size=%" PRId64 ",nr_inodes=%" PRId64 ",mode=%o,uid=%d,gid=%d",
             exec, size, MF_MAX(size / 1024, 1024), mode, MF_SANDBOX_UID, MF_SANDBOX_UID);
    mf_json_set_string(mounts, path, options);
}

static json_object *tmpfs_mounts(const mf_shape *shape)
{
    json_object *mounts = json_object_new_object();
    /* A VOLUME would otherwise be writable, on the host's disk and without a limit. */
    for (size_t i = 0; i < shape->image->volumes.count; i++)
        mf_json_set_string(mounts, shape->image->volumes.items[i],
                           "ro,noexec,nosuid,nodev,size=4k");
    int64_t disk = shape->limits.disk;
    add_tmpfs(mounts, MF_WORK_DIR, "exec", disk, 0755);
    add_tmpfs(mounts, "/tmp", "noexec", disk, 01777);
    add_tmpfs(mounts, "/dev/shm", "noexec", disk, 01777);
    if (shape->secrets)
        add_tmpfs(mounts, MF_SECRETS_DIR, "noexec", 8 * MF_MIB, 0700);
    return mounts;
}

static json_object *ulimits(void)
{
    static const struct {
        const char *name;
        int64_t value;
    } limits[] = {{"nofile", MF_OPEN_FILES}, {"core", 0},   {"memlock", 65536},
                  {"msgqueue", 0},           {"rtprio", 0}, {"nice", 0}};
    json_object *list = json_object_new_array();
    for (size_t i = 0; i < MF_COUNT(limits); i++) {
        json_object *limit = mf_json_push(list, json_object_new_object());
        mf_json_set_string(limit, "Name", limits[i].name);
        mf_json_set_int(limit, "Soft", limits[i].value);
        mf_json_set_int(limit, "Hard", limits[i].value);
    }
    return list;
}

/* MaskedPaths and ReadonlyPaths are left out on purpose: naming any replaces Docker's own. */
static json_object *host_config(const mf_shape *shape, const char *seccomp)
{
    const mf_limits *limits = &shape->limits;
    json_object *host = json_object_new_object();
    mf_json_set_bool(host, "ReadonlyRootfs", true);
    mf_json_set(host, "CapDrop", LIST("ALL"));
    mf_json_set(host, "SecurityOpt", LIST("no-new-privileges", seccomp));
    mf_json_set_string(host, "NetworkMode", "none");
    mf_json_set_string(host, "IpcMode", "private");
    mf_json_set_string(host, "CgroupnsMode", "private");
    mf_json_set_bool(host, "Init", false);
    mf_json_set_bool(host, "AutoRemove", true);
    mf_json_set_string(mf_json_set(host, "LogConfig", json_object_new_object()), "Type", "none");
    /* For the supervisor's resolver, on port 53 of the container's own loopback. */
    mf_json_set_string(mf_json_set(host, "Sysctls", json_object_new_object()),
                       "net.ipv4.ip_unprivileged_port_start", "0");
    mf_json_set_int(host, "Memory", limits->memory);
    mf_json_set_int(host, "MemorySwap", limits->memory);
    mf_json_set_int(host, "CpuPeriod", CPU_PERIOD_US);
    mf_json_set_int(host, "CpuQuota", limits->millicpus * (CPU_PERIOD_US / 1000));
    /* gVisor needs ten or more threads of the host's for each process, and dies without them. */
    mf_json_set_int(host, "PidsLimit",
                    shape->gvisor ? 512 + 64 * pids_inside(shape) : pids_inside(shape));
    mf_json_set(host, "Ulimits", ulimits());
    mf_json_set(host, "Tmpfs", tmpfs_mounts(shape));
    if (*shape->oci_runtime)
        mf_json_set_string(host, "Runtime", shape->oci_runtime);
    return host;
}

int mf_spec(json_object **out, const mf_shape *shape, const char *client, mf_error *err)
{
    static const char *const roles[] = {"job", "spare", "session"};
    mf_auto_json json_object *config = supervisor_config(shape);
    mf_auto_buf mf_buf seccomp = MF_BUF(MF_MIB);
    if (!config ||
        mf_buf_printf(&seccomp, "seccomp=%s", mf_asset_find("seccomp/profile.json")->data) < 0)
        return mf_no_memory(err);
    char user[32];
    snprintf(user, sizeof user, "%d:%d", MF_SANDBOX_UID, MF_SANDBOX_UID);

    json_object *spec = *out = json_object_new_object();
    mf_json_set_string(spec, "Image", shape->image->id.text);
    mf_json_set(spec, "Entrypoint", LIST(MF_SUPERVISOR_PATH));
    mf_json_set(spec, "Cmd", LIST(mf_json_text(config, NULL)));
    mf_json_set_string(spec, "User", user);
    mf_json_set_string(spec, "Hostname", MF_HOSTNAME);
    mf_json_set_string(spec, "WorkingDir", "/");
    mf_json_set_string(spec, "StopSignal", "SIGKILL");
    mf_json_set(mf_json_set(spec, "Healthcheck", json_object_new_object()), "Test", LIST("NONE"));
    /* On top of NetworkMode: it spares the engine half the time of a start. */
    mf_json_set_bool(spec, "NetworkDisabled", true);
    mf_json_set_bool(spec, "OpenStdin", true);
    mf_json_set_bool(spec, "StdinOnce", shape->role != MF_ROLE_SESSION);
    json_object *labels = mf_json_set(spec, "Labels", json_object_new_object());
    mf_json_set_string(labels, "mayfly", MAYFLY_VERSION);
    mf_json_set_string(labels, MF_LABEL_ROLE, roles[shape->role]);
    if (client)
        mf_json_set_string(labels, MF_LABEL_CLIENT, client);
    mf_json_set(spec, "HostConfig", host_config(shape, seccomp.data));
    return 0;
}

/*
 * PID 1 of the container: one synchronous loop, with no threads and no signal handlers.
 *
 * It has the job's uid and no privilege. What keeps the job away from it is that it is PID 1, so
 * no signal from inside kills it; that it is not dumpable, so its memory and descriptors cannot be
 * opened; and the seccomp profile. Its standard input and output are the wire to the host. Every
 * process in the container is its child or becomes one, and all but one resident die with each job.
 */
#pragma once

#include "base/clock.h"
#include "wire/channel.h"
#include "wire/messages.h"

#include <sys/stat.h>

/* link.c: the wire to the host. When that closes, the supervisor exits. */

typedef struct {
    mf_wire wire;
    bool session; /* clients come and go, and the stream never closes */
    bool lost;    /* this client has gone: end the call, and send nothing */
    bool cancelled;
    char nonce[MF_NONCE_SIZE];
    bool greeting_due;
    bool bye_due; /* the client that was last greeted may have bytes on their way */
    int64_t heard_ms;
    int64_t hold_until_ms; /* a little output may wait until then, to share a message */
} host_link;

enum {
    LINK_FDS = 2
};

/* Waits for the wire and for fds[LINK_FDS...]; the first entries are the link's to fill. */
void link_poll(host_link *link, struct pollfd *fds, size_t count, int64_t deadline_ms);
/* The next frame of the current client's, if one has come. */
bool link_take(host_link *link, mf_frame *frame);
/* Waits for the next frame of a call. False if the client is lost. */
bool link_wait(host_link *link, mf_frame *frame);
/* Before a greeting: drops what the last client sent late, which would mix with the next one's. */
void link_settle(host_link *link);
/* Waits until more may be queued, dropping what comes in meanwhile. */
void link_make_room(host_link *link);
/* Sends a whole frame of a file's data, with no copy so long as the engine keeps up. */
ssize_t link_send_pages(host_link *link, int fd);

/* counters.c: the container's cgroup, v1 or v2. A figure that cannot be read is -1. */

typedef enum {
    COUNT_CPU_US,
    COUNT_OOM_KILLS,
    COUNT_FORKS_REFUSED,
    COUNT_PROCESSES,
    COUNT_MEMORY,
    COUNT_MEMORY_CACHE,
    COUNT_MEMORY_SHARED,
    LIMIT_MEMORY,
    LIMIT_SWAP,
    LIMIT_PIDS,
    LIMIT_CPU_QUOTA,
    COUNTERS,
} counter;

typedef struct {
    bool gvisor; /* it has no cgroup files, but gives some of the figures */
    int version;
    int fds[COUNTERS];
} cgroup;

void cgroup_open(cgroup *group);
/* INT64_MAX for no limit. */
int64_t cgroup_read(const cgroup *group, counter which);
/* The number that follows `key` in a small file; with an empty key, its first. */
int64_t read_figure(const char *path, const char *key, int base);

/* gvisor.c */

bool gvisor_present(void);
/* `pids` is the limit on processes, which the host gives only if it expects gVisor. */
int gvisor_harden(int64_t pids, mf_error *err);
int64_t gvisor_read(counter which);
bool gvisor_root_is_read_only(void);

/* process.c: starting, reaping and killing. */

/* An interpreter that outlives jobs: a fork server, or a session's kernel. */
typedef struct {
    pid_t pid; /* 0 if there is none */
    int control;
    bool is_kernel, ready;
    bool broken; /* the server cannot run here, so jobs are executed */
} resident;

typedef struct {
    pid_t main; /* the job's first process, until it is reaped */
    int wait_status;
    int64_t cpu_us, peak_memory; /* of all that was reaped */
    resident resident;
    bool resident_died;
} family;

typedef struct {
    const mf_strv *argv;
    const mf_strv *env, *more_env;
    int fds[4];      /* become 0 to 3; the last may be -1 */
    bool expendable; /* the memory killer's first choice */
} launch;

/* The pid; or, with errno set, 0 if the program could not be run and -1 if no process was made. */
pid_t process_start(const launch *what);
void family_reap(family *all);
/* Kills and reaps all but the resident. A kernel is left stopped. */
void family_sweep(family *all);
void family_kill_resident(family *all);
int64_t family_open_files(const family *all);

/* The state of it all. */

typedef struct {
    int fd;
    mode_t mode;
    int flags;
} mount_point;

enum {
    MOUNT_WORK,
    MOUNT_TMP,
    MOUNT_SHM,
    MOUNT_MQUEUE,
    MOUNTS
};

typedef struct {
    host_link link;
    cgroup group;
    family all;
    int signals;  /* readable when a child has changed state */
    int resolver; /* or -1 */
    mount_point mounts[MOUNTS];
    int64_t own_sockets;
    mf_strv env, server_argv, server_env, kernel_argv;
    mf_buf secrets[MF_MAX_SECRETS]; /* as their frames came */
    size_t secret_count;
} supervisor;

/* resident.c */

/* Each does nothing if it runs already. */
void server_start(supervisor *self);
int kernel_start(supervisor *self, mf_error *err);
/* Asks it to give up the job that it has been handed. */
bool kernel_interrupt(const resident *kernel);
/* Waits until the resident has loaded. False if it never will. */
bool resident_await(supervisor *self);
/* Hands it a job, and returns the pid that runs it, or -1. */
pid_t resident_request(supervisor *self, const launch *what);

/* facts.c */

/* What really took effect in this container, for the host to judge. */
json_object *facts_gather(const cgroup *group);

/* resolver.c: answers for localhost, which Docker leaves out of /etc/hosts. */

int resolver_open(void);
/* Answers what has come, and keeps in `wanted` the first other name that was asked for. */
void resolver_serve(int fd, char wanted[256]);

/* unpack.c */

/* Unpacks the TAR frames that follow a call. It takes them all even if it fails. */
int unpack(host_link *link, int root, mf_error *err);
int secret_store(supervisor *self, const mf_frame *frame, mf_error *err);

/* collect.c */

/* The state of each file under /work, to tell later what changed. */
typedef struct {
    uint64_t *marks;
    size_t count;
} snapshot;

int snapshot_take(snapshot *out, int root, json_object *request);
/* Sends the files that `request` selects, and returns how many others changed. */
int64_t collect(host_link *link, int root, json_object *request, const snapshot *before);

/* run.c */

/* Runs the program of a call to its end, and sends EXIT. */
int run(supervisor *self, json_object *call, mf_error *err);

/* reset.c */

int mounts_open(supervisor *self, mf_error *err);
/* Removes every trace of a job, and says whether it could prove that. */
bool reset(supervisor *self);

#include "sandbox/doctor.h"

#include "base/assets.h"
#include "sandbox/check.h"
#include "sandbox/client_internal.h"

#include <string.h>

typedef enum {
    BY_MAYFLY,
    BY_CREDENTIALS,
    BY_NAMESPACES,
    BY_MOUNTS,
    BY_RLIMITS,
    BY_CGROUPS,
    BY_PIDS_CGROUP,
    BY_SECCOMP
} enforcer;

static const struct {
    const char *usual, *under_gvisor;
} enforcers[] = {
    [BY_MAYFLY] = {"mayfly", "mayfly"},
    [BY_CREDENTIALS] = {"credentials", "gVisor"},
    [BY_NAMESPACES] = {"namespaces", "gVisor"},
    [BY_MOUNTS] = {"mounts", "gVisor"},
    [BY_RLIMITS] = {"rlimits", "gVisor"},
    [BY_CGROUPS] = {"cgroups", "the host's cgroup around gVisor"},
    [BY_PIDS_CGROUP] = {"cgroups", "gVisor"},
    [BY_SECCOMP] = {"seccomp", "gVisor, in place of seccomp"},
};

typedef struct {
    const char *name, *protection;
    enforcer by;
    const char *fact;         /* the start-up check that has its fix, or NULL */
    bool needs_linux;         /* its probe shows nothing inside gVisor */
    mf_limits limits;         /* if there are any, its probe gets a container of its own */
    mayfly_status ends_probe; /* if it holds by ending the job */
} protection;

// clang-format off
static const protection protections[] = {
    {"user", "a fixed user that is not root", .by = BY_CREDENTIALS},
    {"capabilities", "no capabilities", .by = BY_CREDENTIALS},
    {"no-new-privileges", "no way to gain privileges", .by = BY_CREDENTIALS},
    {"supervisor", "the supervisor is out of a job's reach", .by = BY_CREDENTIALS},
    {"environment", "none of the host's environment", .by = BY_MAYFLY},
    {"network", "no network but loopback", .by = BY_NAMESPACES},
    {"read-only-root", "a read-only root", .by = BY_MOUNTS},
    {"host-mounts", "no file or folder of the host's", .by = BY_MOUNTS},
    {"mount-flags", "writable folders are nosuid and nodev", BY_MOUNTS, .needs_linux = true},
    {"programs", "no programs in /tmp or /dev/shm", .by = BY_MOUNTS},
    {"masked-paths", "the kernel's files are masked or read-only", BY_MOUNTS, .needs_linux = true},
    {"disk", "the disk limit", .by = BY_MOUNTS},
    {"memory", "the memory limit", BY_CGROUPS, "memory", .limits = {.memory = 128 * MF_MIB},
     MAYFLY_MEMORY_LIMIT},
    {"swap", "no swap", BY_CGROUPS, "swap", .needs_linux = true},
    {"cpu", "the CPU limit", BY_CGROUPS, "cpu_quota_us", true, .limits = {.millicpus = 200}},
    {"processes", "the process limit", BY_PIDS_CGROUP, .fact = "pids"},
    {"open-files", "the limit on open files", .by = BY_RLIMITS},
    {"core-dumps", "no core dumps", .by = BY_RLIMITS},
    {"time-limit", "the time limit", BY_MAYFLY, .limits = {.timeout_ms = 500}, MAYFLY_TIMEOUT},
    {"namespaces", "no new namespaces", BY_SECCOMP, .fact = "seccomp"},
    {"tracing", "no ptrace", BY_SECCOMP, .fact = "seccomp"},
    {"mounting", "no mounting", BY_SECCOMP, "seccomp", .needs_linux = true},
    {"kernel-interfaces", "no bpf, io_uring, perf or userfaultfd", BY_SECCOMP, "seccomp",
     .needs_linux = true},
    {"keyrings", "no keyrings", BY_SECCOMP, "seccomp", .needs_linux = true},
    {"sockets", "only ordinary socket families", BY_SECCOMP, "seccomp", .needs_linux = true},
    {"other-processes", "no changing others' limits or scheduling", BY_SECCOMP, "seccomp",
     .needs_linux = true},
};
// clang-format on

typedef struct {
    mf_client *client;
    const char *oci_runtime;
    const mf_cancel *cancel;
    mf_check checks[MF_CHECKS];
    bool starts; /* every check holds, so jobs may run */
    bool gvisor;
} examination;

int mf_probe_job(mf_job *job, const mf_strv *names, mf_error *err)
{
    static const mf_limits small = {.timeout_ms = 60000,
                                    .memory = 512 * MF_MIB,
                                    .millicpus = 1000,
                                    .pids = 32,
                                    .disk = 8 * MF_MIB};
    mf_limits_fill(&job->limits, &small);
    mf_auto_json json_object *limits = mf_limits_to_json(&job->limits);
    if (mf_strv_add(&job->args, mf_json_text(limits, NULL)) < 0 ||
        mf_strv_extend(&job->args, names) < 0)
        return mf_no_memory(err);
    const mf_asset *source = mf_asset_find("src/sandbox/probes.py");
    return mf_job_set_code(job, source->data, source->size, err);
}

static bool runs_alone(const protection *it)
{
    return memcmp(&it->limits, &(mf_limits){0}, sizeof it->limits) != 0;
}

/* For one protection, or with NULL for all that can share a container. */
static int make_job(mf_job *job, const examination *exam, const protection *only, mf_error *err)
{
    mf_auto_strv mf_strv names = {0};
    int rc = mf_set_string(&job->oci_runtime, exam->oci_runtime);
    for (const protection *it = protections; it < protections + MF_COUNT(protections); it++)
        if (only ? it == only : !runs_alone(it))
            rc |= mf_strv_add(&names, it->name);
    if (only)
        job->limits = only->limits;
    return rc < 0 ? mf_no_memory(err) : mf_probe_job(job, &names, err);
}

static int run_probes(mf_result *out, const examination *exam, const protection *only,
                      mf_error *err)
{
    mf_auto_job mf_job job = MF_JOB;
    if (make_job(&job, exam, only, err) < 0)
        return -1;
    mf_client_run(out, exam->client, &job, exam->cancel);
    return out->status == MAYFLY_CANCELLED ? mf_cancelled(err) : 0;
}

/* Starts a container only to hear its facts, since a job would stop at the first bad one. */
static int check_start(examination *exam, json_object *engine, mf_error *err)
{
    mf_auto_job mf_job job = MF_JOB;
    mf_auto_json json_object *spec = NULL;
    mf_auto_box mf_box *box = NULL;
    mf_client *client = exam->client;
    mf_shape shape;
    if (make_job(&job, exam, NULL, err) < 0 ||
        mf_client_shape(&shape, client, &job, exam->cancel, err) < 0 ||
        mf_spec(&spec, &shape, client->label, err) < 0 ||
        mf_box_create(&box, client->engine, &shape, spec, exam->cancel, err) < 0)
        return -1;
    mf_check_facts(exam->checks, box->facts, &shape.limits);
    exam->starts = mf_check_require(box->facts, &shape.limits, NULL) == 0;
    exam->gvisor = shape.gvisor;
    mf_json_set_string(engine, "image", shape.image->tag);
    return 0;
}

static json_object *add_row(json_object *rows, const examination *exam, const protection *it)
{
    json_object *row = mf_json_push(rows, json_object_new_object());
    mf_json_set_string(row, "name", it->name);
    mf_json_set_string(row, "protection", it->protection);
    mf_json_set(row, "held", NULL);
    mf_json_set_string(row, "by",
                       exam->gvisor ? enforcers[it->by].under_gvisor : enforcers[it->by].usual);
    mf_json_set_bool(row, "can_probe", !(exam->gvisor && it->needs_linux));
    mf_json_set(row, "detail", NULL);
    mf_json_set(row, "fix", NULL);
    return row;
}

static void set_broken(json_object *row, const char *detail, const char *fix)
{
    mf_json_set_bool(row, "held", false);
    mf_json_set_string(row, "detail", detail);
    mf_json_set_string(row, "fix", fix);
}

static const char *fix_for(const examination *exam, const protection *it)
{
    for (size_t i = 0; it->fact && i < MF_CHECKS; i++)
        if (strcmp(exam->checks[i].name, it->fact) == 0)
            return exam->checks[i].fix;
    return MF_ENGINE_FIX;
}

/* The probe's own line in the output, or NULL. */
static json_object *answer_of(const mf_result *result, const char *name)
{
    for (const char *line = mf_buf_text(&result->streams[MF_STDOUT]), *end;
         (end = strchr(line, '\n')); line = end + 1) {
        mf_auto_json json_object *answer = NULL;
        mf_json_parse(&answer, line, (size_t)(end - line), NULL);
        const char *from = mf_json_string(answer, "name");
        if (from && strcmp(from, name) == 0)
            return mf_steal(&answer);
    }
    return NULL;
}

static void judge(json_object *row, const protection *it, const mf_result *result, const char *fix)
{
    mf_auto_json json_object *answer = answer_of(result, it->name);
    const char *breaches = mf_json_string(answer, "breaches");
    if (breaches && *breaches) {
        set_broken(row, breaches, fix);
    } else if (it->ends_probe ? result->status == it->ends_probe : breaches != NULL) {
        mf_json_set_bool(row, "held", true);
    } else if (mf_json_string(answer, "error")) {
        mf_json_set_string(row, "detail", mf_json_string(answer, "error"));
    } else {
        mf_auto_buf mf_buf why = MF_BUF(MF_MIB);
        mf_buf_printf(&why, "its probe ended as %s%s%s", mf_status_name(result->status),
                      result->error.code ? ": " : "", result->error.message);
        mf_json_set_string(row, "detail", mf_buf_text(&why));
    }
}

static void add_start_rows(json_object *rows, const examination *exam)
{
    if (exam->starts) {
        protection all = {"start-up", "the check before every job", .by = BY_MAYFLY};
        mf_json_set_bool(add_row(rows, exam, &all), "held", true);
    }
    for (const mf_check *check = exam->checks; check < exam->checks + MF_CHECKS; check++)
        if (!check->held)
            set_broken(
                add_row(rows, exam, &(protection){"start-up", check->protection, .by = BY_MAYFLY}),
                "the engine did not give the container this, so no job runs", check->fix);
}

static int add_probe_rows(json_object *rows, const examination *exam, mf_error *err)
{
    mf_auto_result mf_result shared = MF_RESULT;
    if (exam->starts && run_probes(&shared, exam, NULL, err) < 0)
        return -1;
    for (const protection *it = protections; it < protections + MF_COUNT(protections); it++) {
        json_object *row = add_row(rows, exam, it);
        if (!exam->starts || !mf_json_bool(row, "can_probe"))
            continue;
        mf_auto_result mf_result own = MF_RESULT;
        if (runs_alone(it) && run_probes(&own, exam, it, err) < 0)
            return -1;
        judge(row, it, runs_alone(it) ? &own : &shared, fix_for(exam, it));
    }
    return 0;
}

static int describe_engine(json_object *engine, const examination *exam, mf_error *err)
{
    json_object *info = NULL;
    if (mf_engine_info(&info, exam->client->engine, exam->cancel, err) < 0)
        return -1;
    mf_json_set_string(engine, "host", mf_engine_host(exam->client->engine));
    mf_json_set_string(engine, "version", mf_json_string(info, "ServerVersion"));
    mf_json_set_string(engine, "kernel", mf_json_string(info, "KernelVersion"));
    mf_json_set_string(engine, "cgroup_version", mf_json_string(info, "CgroupVersion"));
    mf_json_set_string(engine, "oci_runtime",
                       exam->oci_runtime ? exam->oci_runtime
                                         : mf_json_string(info, "DefaultRuntime"));
    return 0;
}

int mf_doctor(json_object **out, mf_client *client, const char *oci_runtime,
              const mf_cancel *cancel, mf_error *err)
{
    examination exam = {client, oci_runtime, .cancel = cancel};
    mf_auto_json json_object *report = json_object_new_object();
    json_object *engine = mf_json_set(report, "engine", json_object_new_object());
    json_object *rows = mf_json_set(report, "protections", json_object_new_array());
    if (describe_engine(engine, &exam, err) < 0 || check_start(&exam, engine, err) < 0)
        return -1;
    add_start_rows(rows, &exam);
    if (add_probe_rows(rows, &exam, err) < 0)
        return -1;
    bool ok = true;
    mf_json_each(rows, row)
        ok = ok && (mf_json_bool(row, "held") || !mf_json_bool(row, "can_probe"));
    mf_json_set_bool(report, "ok", ok);
    *out = mf_steal(&report);
    return 0;
}

#include "containment/trial.h"

#include "sandbox/check.h"
#include "sandbox/doctor.h"

#include <stdio.h>

#define MUST(call) cr_assert((call) >= 0, "%s", err.message)

/* Criterion gives each test a process, so these are the test's own. */
static trial current;
static mf_error err;

static trial *prepare(void)
{
    scratch();
    setenv(MF_CANARY, "1", 1);
    MUST(mf_client_open(&current.client, &(mf_client_options){0}, NULL, &err));
    MUST(mf_client_shape(&current.shape, current.client, &current.job, NULL, &err));
    MUST(mf_spec(&current.spec, &current.shape, NULL, &err));
    current.host = mf_json_get(current.spec, "HostConfig");
    current.result = MF_RESULT;
    current.output = MF_BUF(MF_MIB);
    return &current;
}

trial *trial_of_probes(const char *names, mf_limits limits)
{
    mf_auto_strv mf_strv list = {0};
    mf_auto_free char *words = strdup(names);
    for (char *rest = words, *name; (name = strsep(&rest, " "));)
        mf_strv_add(&list, name);
    current.job = MF_JOB;
    current.job.limits = limits;
    MUST(mf_probe_job(&current.job, &list, &err));
    return prepare();
}

trial *trial_of_code(const char *python)
{
    current.job = MF_JOB;
    MUST(mf_job_set_code(&current.job, python, strlen(python), &err));
    return prepare();
}

const char *run_protected(trial *it)
{
    mf_result_free(&it->result);
    mf_client_run(&it->result, it->client, &it->job, NULL);
    cr_assert(!it->result.error.code, "%s", it->result.error.message);
    cr_assert_str_empty(mf_buf_text(&it->result.streams[MF_STDERR]));
    return mf_buf_text(&it->result.streams[MF_STDOUT]);
}

/* The job's code under a shell as PID 1, in place of the supervisor. */
static json_object *without_supervisor(trial *it)
{
    json_object *spec = NULL;
    cr_assert(json_object_deep_copy(it->spec, &spec, NULL) == 0);
    change(spec, "Entrypoint", "[\"sh\", \"-c\", \"python3 -c \\\"$@\\\" 2>&1; exit\", \"sh\"]");
    json_object *words = mf_json_set(spec, "Cmd", json_object_new_array());
    mf_json_push(words, json_object_new_string(it->job.code.data));
    for (size_t i = 0; i < it->job.args.count; i++)
        mf_json_push(words, json_object_new_string(it->job.args.items[i]));
    return spec;
}

const char *run_weakened(trial *it)
{
    mf_auto_json json_object *spec = without_supervisor(it);
    mf_engine *engine = mf_client_engine(it->client);
    mf_container_id id;
    mf_attach *attach = NULL;
    char name[64];
    snprintf(name, sizeof name, "mayfly-trial-%d-%lld", getpid(), (long long)mf_now_us());
    MUST(mf_container_create(&id, engine, name, spec, &err));
    MUST(mf_attach_open(&attach, engine, &id, NULL, &err));
    MUST(mf_container_start(engine, &id, NULL, &err));

    mf_buf_cut(&it->output, 0);
    char block[4096];
    for (ssize_t got; (got = mf_attach_read(attach, block, sizeof block, &err)) >= 0;) {
        mf_buf_add(&it->output, block, (size_t)got);
        if (got == 0)
            cr_assert_eq(mf_wait(mf_attach_fd(attach), POLLIN, mf_now_ms() + 120000, NULL, &err),
                         1);
    }
    mf_attach_close(attach);
    cr_assert(it->output.len, "no output: %s", err.message);
    return it->output.data;
}

mf_box *start_supervisor(trial *it)
{
    mf_box *box = NULL;
    MUST(mf_box_create(&box, mf_client_engine(it->client), &it->shape, it->spec, NULL, &err));
    return box;
}

void assert_refused(trial *it, const char *fact)
{
    mf_auto_box mf_box *box = start_supervisor(it);
    cr_assert_eq(mf_check_require(box->facts, &it->shape.limits, &err), -1, "accepted: %s",
                 mf_json_text(box->facts, NULL));
    mf_check checks[MF_CHECKS];
    mf_check_facts(checks, box->facts, &it->shape.limits);
    for (size_t i = 0; i < MF_CHECKS; i++)
        if (!checks[i].held && strcmp(checks[i].name, fact) == 0)
            return;
    cr_assert_fail("refused, but not for %s: %s", fact, err.message);
}

void change(json_object *object, const char *key, const char *json)
{
    mf_json_set(object, key, json_object_get(parsed(json)));
}

static void replace(json_object *string, const char *from, const char *to)
{
    const char *text = json_object_get_string(string);
    const char *at = text ? strstr(text, from) : NULL;
    cr_assert(at, "the spec has no %s", from);
    mf_auto_buf mf_buf changed = MF_BUF(MF_MIB);
    mf_buf_printf(&changed, "%.*s%s%s", (int)(at - text), text, to, at + strlen(from));
    json_object_set_string(string, changed.data);
}

void change_mount(trial *it, const char *path, const char *from, const char *to)
{
    replace(mf_json_get(mf_json_get(it->host, "Tmpfs"), path), from, to);
}

void change_profile(trial *it, const char *from, const char *to)
{
    json_object *options = mf_json_get(it->host, "SecurityOpt");
    replace(json_object_array_get_idx(options, mf_json_length(options) - 1), from, to);
}

#include "eval/trial.h"

#include "base/codec.h"
#include "base/text.h"
#include "eval/program.h"
#include "eval/python.h"

#include <stdio.h>
#include <string.h>

#define OTHER_TIMEOUT_S 10
#define KEPT_OUTPUT (64 * MF_KIB)
#define MAX_RECORDED (256 * MF_MIB)
/* A sample may take this many times as long as the problem's own solution, as under EvalPlus. */
#define SLACK 4
#define RECORD_TIMEOUT_MS 600000
/* EvalPlus's limit. One of MBPP+'s own solutions needs over half of it. */
#define PLUS_MEMORY (4 * MF_GIB)

static const char *choose_runtime(const mf_job *defaults, const mf_problem *problem,
                                  const mf_sample_code *sample)
{
    const mf_language *language = sample->language;
    if (!language)
        return sample->language_name;
    if (defaults->language && mf_language_is(language, defaults->language))
        return defaults->language;
    if (strcmp(sample->language_name, "python-data") == 0 ||
        (problem->needs_numpy && !defaults->pip.count && !defaults->image))
        return "python-data";
    return language->name;
}

static int64_t default_timeout(const mf_problem *problem, const mf_language *language)
{
    if (problem->timeout_ms)
        return problem->timeout_ms;
    return 1000 * mf_json_int(language ? language->rules : NULL, "timeout", OTHER_TIMEOUT_S);
}

static int start(mf_job *job, mf_trial *trial, const mf_job *defaults, const mf_problem *problem,
                 const mf_sample_code *sample, mf_error *err)
{
    *trial =
        (mf_trial){.problem = problem,
                   .language = sample->language,
                   .tolerance = defaults->tolerance ? defaults->tolerance : problem->tolerance};
    if (mf_job_copy(job, defaults, err) < 0 || mf_random_hex(trial->nonce, MF_NONCE_SIZE, err) < 0)
        return -1;
    if (mf_set_string(&job->language, choose_runtime(defaults, problem, sample)) < 0)
        return mf_no_memory(err);
    mf_limits limits = {.timeout_ms = default_timeout(problem, sample->language)};
    if (!problem->case_count)
        limits.max_output = KEPT_OUTPUT;
    if (problem->plus_tests.len)
        limits.memory = PLUS_MEMORY;
    mf_limits_fill(&job->limits, &limits);
    job->evidence = job->drop_excess = problem->method != MF_BY_OUTPUT;
    job->drop_excess_stderr = true;
    job->tolerance = trial->tolerance;
    return 0;
}

static int set_program(mf_job *job, const mf_trial *trial, const mf_job *defaults,
                       const mf_sample_code *sample, const mf_buf *recorded, mf_error *err)
{
    const mf_problem *problem = trial->problem;
    if (problem->method == MF_BY_CALL) {
        job->judge = mf_call_passed;
        job->judge_context = trial;
    }
    /* Whoever gives -t wants that limit and no other. */
    int call_seconds = defaults->limits.timeout_ms ? 0 : problem->call_seconds;
    if (sample->language && mf_json_bool(sample->language->rules, "judge"))
        return mf_python_job(job, problem, sample, recorded, trial->nonce, call_seconds, err);
    if (problem->method == MF_BY_OUTPUT)
        return mf_job_set_code(job, mf_buf_text(&sample->code), sample->code.len, err);
    char evidence[MF_NONCE_SIZE + sizeof "passed"];
    snprintf(evidence, sizeof evidence, "%spassed", trial->nonce);
    return mf_program_job(job, problem, sample, evidence, err);
}

json_object *mf_trial_judge(const mf_bench *bench, const mf_problem *problem,
                            const mf_sample_code *sample, const mf_buf *recorded)
{
    mf_auto_job mf_job job = MF_JOB;
    mf_trial trial;
    mf_error err;
    if (start(&job, &trial, bench->defaults, problem, sample, &err) < 0 ||
        set_program(&job, &trial, bench->defaults, sample, recorded, &err) < 0)
        return mf_verdict_none(&err);
    /* The tests can be large, so the job that runs only borrows them. */
    mf_job with_tests = job;
    with_tests.tests = problem->cases;
    with_tests.test_count = problem->case_count;
    mf_auto_result mf_result result = MF_RESULT;
    bench->run(&result, bench->context, &with_tests);
    return mf_verdict(&trial, &result);
}

/* Fails with what a verdict that should have been a pass says. */
static int blame(json_object *verdict, mf_error *err)
{
    const char *status = mf_json_string(verdict, "status");
    const char *error = mf_json_string(verdict, "error");
    if (!status)
        return mf_no_memory(err);
    if (strcmp(status, "cancelled") == 0)
        return mf_cancelled(err);
    if (error)
        return mf_fail(err, strcmp(status, "invalid") == 0 ? MAYFLY_EINVALID : MAYFLY_EENGINE, "%s",
                       error);
    const char *trace =
        mf_json_get(verdict, "exception") ? NULL : mf_json_string(verdict, "traceback");
    return mf_invalid(err, "%.300s%s%.500s", mf_json_string(verdict, "result"), trace ? ": " : "",
                      trace ? trace : "");
}

static mf_sample_code no_sample(const mf_problem *problem)
{
    return (mf_sample_code){.language_name = problem->language_name, .language = problem->language};
}

int mf_trial_record(mf_buf *out, const mf_bench *bench, const mf_problem *problem, mf_error *err)
{
    mf_auto_job mf_job job = MF_JOB;
    mf_trial trial;
    mf_sample_code none = no_sample(problem);
    if (start(&job, &trial, bench->defaults, problem, &none, err) < 0 ||
        mf_python_record_job(&job, problem, trial.nonce, err) < 0)
        return -1;
    job.limits.timeout_ms = MF_MAX(job.limits.timeout_ms, RECORD_TIMEOUT_MS);
    job.limits.max_output = MAX_RECORDED;
    mf_auto_result mf_result result = MF_RESULT;
    bench->run(&result, bench->context, &job);
    mf_evidence evidence = mf_evidence_read(&result, trial.nonce);
    if (result.status != MAYFLY_OK || !evidence.passed) {
        mf_auto_json json_object *verdict = mf_verdict(&trial, &result);
        blame(verdict, err);
        return mf_context(err, "the problem's own solution gave no expected values");
    }
    if (result.truncated)
        return mf_invalid(err, "the problem's expected values are above the limit of %s",
                          mf_format_size(MAX_RECORDED).text);
    size_t header = result.evidence.len - evidence.len;
    *out = result.evidence;
    result.evidence = (mf_buf){0};
    mf_buf_drop(out, header);
    return 0;
}

int mf_trial_time(int64_t *timeout_ms, const mf_bench *bench, const mf_problem *problem,
                  mf_error *err)
{
    int64_t usual = default_timeout(problem, problem->language);
    mf_problem patient = *problem;
    patient.timeout_ms = SLACK * usual;
    mf_sample_code own = no_sample(problem);
    own.code = problem->solution;
    own.whole = !problem->continued;
    mf_auto_json json_object *verdict = mf_trial_judge(bench, &patient, &own, NULL);
    if (!mf_json_get(verdict, "passed"))
        return blame(verdict, err);
    int64_t needed = (int64_t)(SLACK * json_object_get_double(mf_json_get(verdict, "cpu_ms")));
    *timeout_ms = mf_json_bool(verdict, "passed") && needed > usual ? needed : 0;
    return 0;
}

int mf_trial_probe(const mf_bench *bench, const mf_problem *problem, mf_error *err)
{
    mf_auto_buf mf_buf tests = MF_BUF(MF_MIB);
    if (mf_buf_printf(&tests, "%s%s", problem->needs_numpy ? "import numpy\n" : "",
                      mf_json_string(problem->language->rules, "probe")) < 0)
        return mf_no_memory(err);
    mf_problem probe = {.method = MF_BY_TESTS,
                        .language = problem->language,
                        .needs_numpy = problem->needs_numpy,
                        .timeout_ms = problem->timeout_ms,
                        .supplied = "",
                        .tests = tests};
    mf_sample_code none = no_sample(problem);
    mf_auto_json json_object *verdict = mf_trial_judge(bench, &probe, &none, NULL);
    if (mf_json_bool(verdict, "passed"))
        return 0;
    blame(verdict, err);
    if (mf_json_get(verdict, "error"))
        return -1;
    return mf_context(err,
                      "%s samples cannot be judged with this runtime and these limits, since "
                      "even an empty test did not pass",
                      problem->language->name);
}

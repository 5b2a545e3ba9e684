#include "eval/verdict.h"

#include "base/text.h"
#include "eval/exact.h"
#include "sandbox/compare.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

#define MAX_TRACE 4096
#define MAX_VALUE 100
#define MAX_MESSAGE 8192

/* What the Python judge reports after "failed", between NULs. */
enum {
    KIND,
    EXCEPTION,
    MODULE,
    TEST,
    MESSAGE,
    TRACE
};

static bool take(mf_evidence *evidence, const char *nonce, const char *word)
{
    if (!mf_starts_with(evidence->rest, nonce) ||
        !mf_starts_with(evidence->rest + strlen(nonce), word))
        return false;
    size_t len = strlen(nonce) + strlen(word);
    evidence->rest += len;
    evidence->len -= len;
    return true;
}

mf_evidence mf_evidence_read(const mf_result *result, const char *nonce)
{
    mf_evidence evidence = {.rest = mf_buf_text(&result->evidence), .len = result->evidence.len};
    evidence.base = take(&evidence, nonce, "base");
    evidence.passed = take(&evidence, nonce, "passed");
    evidence.failed = !evidence.passed && take(&evidence, nonce, "failed");
    return evidence;
}

bool mf_call_passed(const mf_job *job, const mf_test *test, const mf_result *run)
{
    const mf_trial *trial = job->judge_context;
    mf_evidence evidence = mf_evidence_read(run, trial->nonce);
    mf_auto_json json_object *value = NULL;
    mf_auto_json json_object *expected = NULL;
    if (!evidence.passed || mf_json_parse_marked(&value, evidence.rest, evidence.len, NULL) < 0 ||
        mf_json_parse(&expected, test->expected.data, test->expected.len, NULL) < 0)
        return false;
    return mf_exact_equal(value, expected, trial->tolerance) ||
           (trial->problem->boxed &&
            mf_exact_equal(value, json_object_array_get_idx(expected, 0), trial->tolerance));
}

static void set_text(json_object *verdict, const char *key, const char *text, size_t most)
{
    if (*text)
        mf_json_set(verdict, key, mf_json_new_text(text, strnlen(text, most)));
}

static const char *field(const mf_evidence *evidence, int which)
{
    const char *at = evidence->rest;
    for (int i = 0; i < which; i++)
        at = MF_MIN(at + strlen(at) + 1, evidence->rest + evidence->len);
    return at;
}

static void reported_failure(json_object *verdict, mf_buf *message, const mf_evidence *evidence)
{
    mf_buf_add(message, field(evidence, MESSAGE), strnlen(field(evidence, MESSAGE), MAX_TRACE));
    set_text(verdict, "kind", field(evidence, KIND), MAX_VALUE);
    set_text(verdict, "exception", field(evidence, EXCEPTION), MAX_VALUE);
    set_text(verdict, "missing_module", field(evidence, MODULE), MAX_VALUE);
    set_text(verdict, "traceback", field(evidence, TRACE), 2 * (size_t)MAX_TRACE);
    int64_t test = 0;
    if (mf_parse_count(&test, field(evidence, TEST), 1, INT32_MAX, NULL) == 0)
        mf_json_set_int(verdict, "failed_test", test);
}

/* A compiler's first words matter most, and a program's last. */
static void keep_output(json_object *verdict, const mf_result *result, bool stdout_too)
{
    const mf_buf *stream = &result->streams[MF_STDERR];
    if (!stream->len && stdout_too)
        stream = &result->streams[MF_STDOUT];
    size_t len = MF_MIN(stream->len, MAX_TRACE);
    size_t skip = result->status == MAYFLY_COMPILE_ERROR ? 0 : stream->len - len;
    if (len)
        mf_json_set(verdict, "traceback", mf_json_new_text(stream->data + skip, len));
}

static const char *find_in(const mf_buf *stream, const char *text)
{
    return memmem(mf_buf_text(stream), stream->len, text, strlen(text));
}

static bool assertion_failed(const mf_trial *trial, const mf_result *result)
{
    if (trial->problem->method != MF_BY_TESTS)
        return false;
    mf_json_each(mf_json_get(trial->language->rules, "assertion"), sign)
        if (find_in(&result->streams[MF_STDERR], json_object_get_string(sign)) ||
            find_in(&result->streams[MF_STDOUT], json_object_get_string(sign)))
            return true;
    return false;
}

/* Where no judge ran, the interpreter's own words name it. */
static bool note_missing_module(json_object *verdict, const mf_trial *trial,
                                const mf_result *result)
{
    const char *sign = trial->language ? mf_json_string(trial->language->rules, "missing") : NULL;
    const char *name = sign ? find_in(&result->streams[MF_STDERR], sign) : NULL;
    if (!name)
        return false;
    name += strlen(sign);
    set_text(verdict, "missing_module", name, MF_MIN(strcspn(name, "'.\n"), MAX_VALUE));
    return true;
}

/* The type that ends a Python traceback, where no judge ran. Returns the kind of failure. */
static const char *note_exception(json_object *verdict, const mf_result *result)
{
    const mf_buf *stream = &result->streams[MF_STDERR];
    const char *line = stream->len ? memrchr(stream->data, '\n', stream->len - 1) : NULL;
    char name[64] = "";
    if (line && sscanf(line + 1, "%63[a-zA-Z_.]", name) == 1 && mf_ends_with(name, "Error"))
        mf_json_set_string(verdict, "exception", name);
    bool syntax = strcmp(name, "SyntaxError") == 0 || strcmp(name, "IndentationError") == 0;
    return syntax ? "syntax_error" : "exception";
}

static void add_value(mf_buf *message, const char *text, size_t len)
{
    mf_buf_add(message, text, MF_MIN(len, MAX_VALUE));
    mf_buf_puts(message, len > MAX_VALUE ? "..." : "");
}

static const char *clean_exit(mf_buf *message, const mf_trial *trial, const mf_result *result,
                              const mf_evidence *evidence)
{
    const mf_problem *problem = trial->problem;
    if (problem->method == MF_BY_OUTPUT) {
        mf_output_explain(message, &result->streams[MF_STDOUT],
                          &problem->cases[result->tests_passed].expected, trial->tolerance);
    } else if (problem->method == MF_BY_CALL && evidence->passed) {
        const mf_buf *expected = &problem->cases[result->tests_passed].expected;
        mf_buf_puts(message, "expected ");
        add_value(message, expected->data, expected->len);
        mf_buf_puts(message, " but got ");
        add_value(message, evidence->rest, evidence->len);
    } else {
        mf_buf_puts(message, "exited before the tests had ended");
        return "early_exit";
    }
    return "wrong_answer";
}

/* Describes a failure that no judge reported, and returns its kind. */
static const char *observed_failure(json_object *verdict, mf_buf *message, const mf_trial *trial,
                                    const mf_result *result, const mf_evidence *evidence)
{
    keep_output(verdict, result,
                trial->problem->method == MF_BY_TESTS || result->status == MAYFLY_COMPILE_ERROR);
    if (result->status == MAYFLY_OK)
        return clean_exit(message, trial, result, evidence);
    if (result->status != MAYFLY_FAILED && result->status != MAYFLY_SIGNALED) {
        mf_buf_puts(message, result->status == MAYFLY_COMPILE_ERROR  ? "it did not compile"
                             : result->status == MAYFLY_MEMORY_LIMIT ? "it ran out of memory"
                                                                     : "it printed too much");
        return mf_status_name(result->status);
    }
    if (assertion_failed(trial, result)) {
        mf_buf_puts(message, "an assertion failed");
        return "wrong_answer";
    }
    if (result->status == MAYFLY_SIGNALED) {
        mf_buf_printf(message, "killed by signal %d", result->signal);
        return "crash";
    }
    mf_buf_printf(message, "exit code %d", result->exit_code);
    return note_missing_module(verdict, trial, result) ? "missing_module"
                                                       : note_exception(verdict, result);
}

static void describe_failure(json_object *verdict, const mf_trial *trial, const mf_result *result,
                             const mf_evidence *evidence)
{
    mf_auto_buf mf_buf message = MF_BUF(MAX_MESSAGE);
    mf_buf_puts(&message, "failed: ");
    if (trial->problem->case_count)
        mf_buf_printf(&message, "test %zu: ", result->tests_passed + 1);
    if (evidence->failed && result->status == MAYFLY_FAILED)
        reported_failure(verdict, &message, evidence);
    else
        mf_json_set_string(verdict, "kind",
                           observed_failure(verdict, &message, trial, result, evidence));
    mf_json_set(verdict, "result", mf_json_new_text(mf_buf_text(&message), message.len));
}

static void set_time(json_object *verdict, const char *key, int64_t us)
{
    mf_json_set(verdict, key, us < 0 ? NULL : mf_json_new_decimal((double)us / 1e3, 1));
}

static json_object *unjudged(mayfly_status status, const char *why)
{
    json_object *verdict = json_object_new_object();
    mf_json_set_string(verdict, "result", "not judged");
    mf_json_set(verdict, "passed", NULL);
    mf_json_set_string(verdict, "status", mf_status_name(status));
    set_text(verdict, "error", why, MAX_MESSAGE);
    return verdict;
}

json_object *mf_verdict_none(const mf_error *why)
{
    mf_auto_result mf_result result = MF_RESULT;
    mf_result_fail(&result, why);
    return unjudged(result.status, why->message);
}

json_object *mf_verdict(const mf_trial *trial, const mf_result *result)
{
    const mf_problem *problem = trial->problem;
    mayfly_status status = result->status;
    if (status == MAYFLY_INVALID || status == MAYFLY_CANCELLED || status == MAYFLY_SANDBOX_ERROR)
        return unjudged(status, result->error.message);
    /* The image lacks the interpreter, so the sample never ran. */
    if (status == MAYFLY_FAILED && result->error.code == MAYFLY_ENOTFOUND)
        return unjudged(MAYFLY_INVALID, result->error.message);
    if (status == MAYFLY_SIGNALED && result->signal == SIGPROF)
        status = MAYFLY_TIMEOUT;
    mf_evidence evidence = mf_evidence_read(result, trial->nonce);
    if (evidence.failed && strcmp(field(&evidence, KIND), "untested") == 0)
        return unjudged(MAYFLY_INVALID, field(&evidence, MESSAGE));
    bool passed = mf_result_passed(result) && (problem->case_count || evidence.passed);

    json_object *verdict = json_object_new_object();
    mf_json_set_string(verdict, "result", passed ? "passed" : "timed out");
    mf_json_set_bool(verdict, "passed", passed);
    mf_json_set_string(verdict, "status", mf_status_name(status));
    if (mf_problem_has_plus(problem)) {
        mf_json_set_bool(verdict, "base_passed", evidence.base);
        mf_json_set_bool(verdict, "plus_passed", passed);
    }
    if (status == MAYFLY_TIMEOUT)
        mf_json_set_string(verdict, "kind", "timeout");
    else if (!passed)
        describe_failure(verdict, trial, result, &evidence);
    if (!passed && problem->case_count && status != MAYFLY_COMPILE_ERROR)
        mf_json_set_int(verdict, "failed_test", (int64_t)result->tests_passed + 1);
    set_time(verdict, "wall_ms", result->wall_us);
    set_time(verdict, "cpu_ms", result->cpu_us);
    return verdict;
}

void mf_verdict_apply(json_object *row, json_object *verdict)
{
    static const char *const stale[] = {"kind",        "exception", "traceback",
                                        "failed_test", "error",     "wall_ms",
                                        "cpu_ms",      "extracted", "extracted_code"};
    /* A results file may be judged again. In any other, these names are the user's own. */
    bool judged_before = mf_json_get(row, "status") && mf_json_get(row, "result");
    for (size_t i = 0; judged_before && i < MF_COUNT(stale); i++)
        json_object_object_del(row, stale[i]);
    /* These would change the scores. */
    json_object_object_del(row, "base_passed");
    json_object_object_del(row, "plus_passed");
    json_object_object_del(row, "missing_module");
    mf_json_members(verdict, member)
        mf_json_set(row, member.key, json_object_get(member.val));
}

/* The JSON form of a job, as batch files and HTTP callers write it. */
#include "sandbox/job.h"

#include "base/codec.h"
#include "egress/egress.h"
#include "sandbox/compare.h"

#include <string.h>

#define NOT_GRANTED(option) " is not granted by " option " or, under a policy, by the role"

/* Text, or {"base64": "..."} for any bytes. */
static int read_bytes(mf_buf *out, json_object *value, const char *what, mf_error *err)
{
    if (json_object_is_type(value, json_type_string)) {
        size_t len = (size_t)json_object_get_string_len(value);
        return mf_buf_set(out, json_object_get_string(value), len) < 0 ? mf_no_memory(err) : 0;
    }
    const char *text = mf_json_string(value, "base64");
    /* A result's file also has its size, and may be passed on as it is. */
    if (!text || json_object_object_length(value) != (mf_json_get(value, "size") ? 2 : 1))
        return mf_invalid(err, "%.200s must be a string or {\"base64\": \"...\"}", what);
    size_t len = (size_t)json_object_get_string_len(mf_json_get(value, "base64"));
    mf_buf_free(out);
    *out = MF_BUF(len);
    if (mf_base64_decode(out, text, len) < 0)
        return mf_invalid(err, "%.200s is not valid base64", what);
    return 0;
}

static int read_string(char **out, json_object *value, const char *what, mf_error *err)
{
    const char *text = NULL;
    if (mf_json_want_string(&text, value, what, err) < 0)
        return -1;
    return mf_set_string(out, text) < 0 ? mf_no_memory(err) : 0;
}

static int read_list(mf_strv *out, json_object *value, const char *what, mf_error *err)
{
    mf_strv_free(out);
    return mf_json_want_strings(out, value, what, err);
}

static int read_code(mf_job *job, json_object *value, mf_error *err)
{
    mf_auto_buf mf_buf code = {0};
    if (read_bytes(&code, value, "code", err) < 0)
        return -1;
    return mf_job_set_code(job, code.data, code.len, err);
}

static int read_files(mf_job *job, json_object *files, mf_error *err)
{
    if (!json_object_is_type(files, json_type_object))
        return mf_invalid(err, "files must be an object from paths to contents");
    mf_json_members(files, file) {
        mf_auto_buf mf_buf bytes = {0};
        if (read_bytes(&bytes, file.val, file.key, err) < 0 ||
            mf_job_add_file(job, file.key, bytes.data, bytes.len, err) < 0)
            return mf_context(err, "files");
    }
    return 0;
}

static int read_env(mf_job *job, json_object *env, mf_error *err)
{
    if (!json_object_is_type(env, json_type_object))
        return mf_invalid(err, "env must be an object from names to strings");
    mf_json_members(env, variable) {
        const char *text = NULL;
        if (mf_json_want_string(&text, variable.val, variable.key, err) < 0 ||
            mf_job_add_env(job, variable.key, text, err) < 0)
            return mf_context(err, "env");
    }
    return 0;
}

static int read_tests(mf_job *job, json_object *tests, mf_error *err)
{
    static const char *const fields[] = {"stdin", "expected", NULL};
    if (!mf_json_length(tests))
        return mf_invalid(err, "tests must be a list of one or more {\"stdin\", \"expected\"}");
    mf_json_each(tests, test) {
        mf_auto_buf mf_buf input = {0};
        mf_auto_buf mf_buf expected = {0};
        json_object *given = mf_json_get(test, "stdin");
        if (mf_json_want_keys(test, fields, "it", err) < 0 ||
            (given && read_bytes(&input, given, "stdin", err) < 0) ||
            read_bytes(&expected, mf_json_get(test, "expected"), "expected", err) < 0 ||
            mf_job_add_test(job, input.data, input.len, expected.data, expected.len, err) < 0)
            return mf_context(err, "tests[%zu]", test_index);
    }
    return 0;
}

static int read_hosts(mf_job *job, json_object *value, const mf_job *base, mf_error *err)
{
    if (read_list(&job->allow_hosts, value, "allow_hosts", err) < 0)
        return -1;
    for (size_t i = 0; i < job->allow_hosts.count; i++) {
        const char *host = job->allow_hosts.items[i];
        if (mf_egress_check_entry(host, err) < 0)
            return mf_context(err, "allow_hosts");
        if (!mf_egress_grants(&base->allow_hosts, host))
            return mf_invalid(err, "the host %s" NOT_GRANTED("--allow-host"), host);
    }
    return 0;
}

static int read_packages(mf_job *job, json_object *value, const mf_job *base, mf_error *err)
{
    if (read_list(&job->pip, value, "pip", err) < 0)
        return -1;
    for (size_t i = 0; i < job->pip.count; i++)
        if (!mf_strv_has(&base->pip, job->pip.items[i]))
            return mf_invalid(err, "the package %.200s" NOT_GRANTED("--pip"), job->pip.items[i]);
    return 0;
}

static int read_secrets(mf_job *job, json_object *value, const mf_job *base, mf_error *err)
{
    mf_auto_strv mf_strv names = {0};
    if (mf_json_want_strings(&names, value, "secrets", err) < 0)
        return -1;
    mf_secrets_free(&job->secrets, &job->secret_count);
    for (size_t i = 0; i < names.count; i++) {
        const mf_secret *found = NULL;
        for (size_t k = 0; k < base->secret_count; k++)
            if (strcmp(base->secrets[k].name, names.items[i]) == 0)
                found = &base->secrets[k];
        if (!found)
            return mf_invalid(err, "the secret %.200s" NOT_GRANTED("--secret"), names.items[i]);
        if (mf_job_add_secret(job, found->name, found->value.data, found->value.len, err) < 0)
            return -1;
    }
    return 0;
}

static int read_field(mf_job *job, const char *key, json_object *value, const mf_job *base,
                      mf_error *err)
{
    if (strcmp(key, "language") == 0)
        return read_string(&job->language, value, key, err);
    if (strcmp(key, "session") == 0)
        return read_string(&job->session, value, key, err);
    if (strcmp(key, "code") == 0)
        return read_code(job, value, err);
    if (strcmp(key, "stdin") == 0)
        return read_bytes(&job->input, value, key, err);
    if (strcmp(key, "args") == 0)
        return read_list(&job->args, value, key, err);
    if (strcmp(key, "argv") == 0)
        return read_list(&job->argv, value, key, err);
    if (strcmp(key, "collect") == 0)
        return read_list(&job->collect, value, key, err);
    if (strcmp(key, "files") == 0)
        return read_files(job, value, err);
    if (strcmp(key, "env") == 0)
        return read_env(job, value, err);
    if (strcmp(key, "limits") == 0)
        return mf_limits_from_json(&job->limits, value, err);
    if (strcmp(key, "tests") == 0)
        return read_tests(job, value, err);
    if (strcmp(key, "tolerance") == 0)
        return mf_tolerance_from_json(&job->tolerance, value, err);
    if (strcmp(key, "allow_hosts") == 0)
        return read_hosts(job, value, base, err);
    if (strcmp(key, "pip") == 0)
        return read_packages(job, value, base, err);
    if (strcmp(key, "secrets") == 0)
        return read_secrets(job, value, base, err);
    return 0;
}

int mf_job_from_json(mf_job *out, json_object *object, const mf_job *base, mf_error *err)
{
    static const char *const fields[] = {
        "id",          "language", "code",   "argv",    "args",     "stdin",
        "files",       "env",      "limits", "collect", "tests",    "tolerance",
        "allow_hosts", "secrets",  "pip",    "session", "metadata", NULL};
    if (mf_job_copy(out, base, err) < 0)
        return -1;
    json_object_put(out->id);
    json_object_put(out->metadata);
    out->id = mf_json_copy(mf_json_get(object, "id"));
    out->metadata = mf_json_copy(mf_json_get(object, "metadata"));
    if (mf_json_want_keys(object, fields, "a job", err) < 0)
        return -1;
    /* Generators write null for a field that they have no value for. */
    mf_json_members(object, field) {
        if (field.val && read_field(out, field.key, field.val, base, err) < 0)
            return -1;
    }
    if (!out->code.data && !out->argv.count)
        return mf_invalid(err, "a job needs \"code\" or \"argv\"");
    return 0;
}

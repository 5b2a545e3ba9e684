#include "sandbox/job.h"

#include "base/io.h"
#include "base/text.h"
#include "base/traces.h"
#include "wire/messages.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define STRINGS(job)                                                                              \
    {                                                                                             \
        &(job)->language, &(job)->code_name, &(job)->out_dir, &(job)->image, &(job)->oci_runtime, \
            &(job)->session                                                                       \
    }
#define LISTS(job)                                                                               \
    {                                                                                            \
        &(job)->args, &(job)->argv, &(job)->compile, &(job)->run, &(job)->env, &(job)->excludes, \
            &(job)->collect, &(job)->allow_hosts, &(job)->pip                                    \
    }

void mf_secrets_free(mf_secret **secrets, size_t *count)
{
    for (size_t i = 0; i < *count; i++) {
        free((*secrets)[i].name);
        mf_buf_wipe(&(*secrets)[i].value);
    }
    if (*count)
        mf_wipe_traces();
    free(mf_steal(secrets));
    *count = 0;
}

void mf_job_free(mf_job *job)
{
    char **strings[] = STRINGS(job);
    mf_strv *lists[] = LISTS(job);
    for (size_t i = 0; i < MF_COUNT(strings); i++)
        free(*strings[i]);
    for (size_t i = 0; i < MF_COUNT(lists); i++)
        mf_strv_free(lists[i]);
    for (size_t i = 0; i < job->input_count; i++) {
        free(job->inputs[i].path);
        free(job->inputs[i].source);
        mf_buf_free(&job->inputs[i].data);
    }
    for (size_t i = 0; i < job->test_count; i++) {
        mf_buf_free(&job->tests[i].input);
        mf_buf_free(&job->tests[i].expected);
    }
    free(job->inputs);
    free(job->tests);
    mf_secrets_free(&job->secrets, &job->secret_count);
    mf_buf_free(&job->code);
    mf_buf_free(&job->input);
    json_object_put(job->id);
    json_object_put(job->metadata);
    *job = MF_JOB;
}

static int copy_bytes(mf_buf *out, const mf_buf *bytes)
{
    *out = (mf_buf){0};
    return bytes->data ? mf_buf_set(out, bytes->data, bytes->len) : 0;
}

static int copy_input(mf_job *out, const mf_input *input)
{
    mf_input *copy = MF_PUSH(out->inputs, out->input_count);
    if (!copy)
        return -1;
    copy->mode = input->mode;
    return mf_set_string(&copy->path, input->path) | mf_set_string(&copy->source, input->source) |
           copy_bytes(&copy->data, &input->data);
}

int mf_job_copy(mf_job *out, const mf_job *job, mf_error *err)
{
    /* Every pointer is replaced, even after a failure, so that *out can always be freed. */
    *out = *job;
    out->inputs = NULL;
    out->tests = NULL;
    out->secrets = NULL;
    out->input_count = out->test_count = out->secret_count = 0;
    out->id = mf_json_copy(job->id);
    out->metadata = mf_json_copy(job->metadata);
    int rc = copy_bytes(&out->code, &job->code) | copy_bytes(&out->input, &job->input);

    char **strings[] = STRINGS(out);
    mf_strv *lists[] = LISTS(out);
    for (size_t i = 0; i < MF_COUNT(strings); i++)
        rc |= mf_set_string(strings[i], mf_steal(strings[i]));
    for (size_t i = 0; i < MF_COUNT(lists); i++) {
        mf_strv original = *lists[i];
        *lists[i] = (mf_strv){0};
        rc |= mf_strv_extend(lists[i], &original);
    }
    for (size_t i = 0; i < job->input_count; i++)
        rc |= copy_input(out, &job->inputs[i]);
    for (size_t i = 0; i < job->test_count; i++) {
        const mf_test *test = &job->tests[i];
        rc |= mf_job_add_test(out, test->input.data, test->input.len, test->expected.data,
                              test->expected.len, NULL);
    }
    for (size_t i = 0; i < job->secret_count; i++) {
        const mf_secret *secret = &job->secrets[i];
        rc |= mf_job_add_secret(out, secret->name, secret->value.data, secret->value.len, NULL);
    }
    return rc < 0 ? mf_no_memory(err) : 0;
}

/* A shell takes a CR for a part of a word. The first line says how the file was saved. */
static void use_plain_newlines(mf_buf *code)
{
    const char *newline = memchr(code->data, '\n', code->len);
    if (!newline || newline == code->data || newline[-1] != '\r')
        return;
    size_t kept = 0;
    for (size_t i = 0; i < code->len; i++)
        if (code->data[i] != '\r' || code->data[i + 1] != '\n')
            code->data[kept++] = code->data[i];
    mf_buf_cut(code, kept);
}

int mf_job_set_code(mf_job *job, const char *code, size_t len, mf_error *err)
{
    if (len > MF_MAX_CODE)
        return mf_invalid(err, "the code is larger than the limit of %s",
                          mf_format_size(MF_MAX_CODE).text);
    if (len >= 2 && (memcmp(code, "\xff\xfe", 2) == 0 || memcmp(code, "\xfe\xff", 2) == 0))
        return mf_invalid(err, "the code is saved as UTF-16; save it as UTF-8");
    if (len >= 2 && memcmp(code, "\x1f\x8b", 2) == 0)
        return mf_invalid(err, "the code is compressed with gzip; unpack it first");
    size_t mark = mf_utf8_mark(code, len);
    if (mf_buf_set(&job->code, code + mark, len - mark) < 0)
        return mf_no_memory(err);
    use_plain_newlines(&job->code);
    return 0;
}

int mf_work_path(char **out, const char *path, mf_error *err)
{
    const char *rest = path;
    if (strcmp(path, MF_WORK_DIR) == 0 || mf_starts_with(path, MF_WORK_DIR "/"))
        rest += strlen(MF_WORK_DIR);
    else if (*path == '/' || !*path)
        return mf_invalid(err, "\"%.200s\" is not a path under /work; give a relative one", path);

    mf_auto_buf mf_buf clean = MF_BUF(MF_MAX_PATH);
    for (size_t len = 0; *rest; rest += len + (rest[len] == '/')) {
        len = strcspn(rest, "/");
        if (len == 2 && mf_starts_with(rest, ".."))
            return mf_invalid(err, "\"%.200s\" has a \"..\"; give a path under /work", path);
        if (len == 0 || (len == 1 && *rest == '.'))
            continue;
        clean.failed |= len > NAME_MAX;
        mf_buf_puts(&clean, clean.len ? "/" : "");
        if (mf_buf_add(&clean, rest, len) < 0)
            return mf_invalid(err, "the path \"%.60s...\" is too long", path);
    }
    *out = strdup(clean.len ? clean.data : ".");
    return *out ? 0 : mf_no_memory(err);
}

static mf_input *add_input(mf_job *job, const char *path, bool is_directory, mf_error *err)
{
    mf_auto_free char *clean = NULL;
    if (mf_work_path(&clean, path, err) < 0)
        return NULL;
    mf_input *input = NULL;
    if (!is_directory && strcmp(clean, ".") == 0)
        mf_error_set(err, MAYFLY_EINVALID, "\"%s\" is /work itself; give the file a name", path);
    else if (job->input_count == MF_MAX_FILES)
        mf_error_set(err, MAYFLY_EINVALID, "a job takes at most %d files", MF_MAX_FILES);
    else if (!(input = MF_PUSH(job->inputs, job->input_count)))
        mf_error_set(err, MAYFLY_ESYSTEM, "out of memory");
    else
        *input = (mf_input){.path = mf_steal(&clean), .mode = 0644};
    return input;
}

int mf_job_add_file(mf_job *job, const char *path, const void *data, size_t len, mf_error *err)
{
    mf_input *input = add_input(job, path, false, err);
    if (!input)
        return -1;
    return mf_buf_set(&input->data, data, len) < 0 ? mf_no_memory(err) : 0;
}

/* Where a source goes: to `path`, into it if that names a directory, or under its own name. */
static int destination(mf_buf *out, const char *source, const char *path, bool is_directory)
{
    size_t end = strlen(source);
    while (end > 0 && source[end - 1] == '/')
        end--;
    const char *slash = memrchr(source, '/', end);
    const char *name = slash ? slash + 1 : source;
    int len = (int)(source + end - name);
    if (!path && (len == 0 || strncmp(name, "..", (size_t)len) == 0))
        return mf_buf_puts(out, ".");
    if (!path)
        return mf_buf_printf(out, "%.*s", len, name);
    bool into = mf_ends_with(path, "/") || strcmp(path, ".") == 0 || strcmp(path, MF_WORK_DIR) == 0;
    return into && !is_directory ? mf_buf_printf(out, "%s/%.*s", path, len, name)
                                 : mf_buf_puts(out, path);
}

int mf_job_add_source(mf_job *job, const char *source, const char *path, mf_error *err)
{
    struct stat info;
    if (stat(source, &info) < 0 || access(source, R_OK) < 0)
        return mf_invalid_errno(err, "cannot read %s", source);
    mf_auto_buf mf_buf target = MF_BUF(MF_MIB);
    if (destination(&target, source, path, S_ISDIR(info.st_mode)) < 0)
        return mf_no_memory(err);
    mf_input *input = add_input(job, target.data, S_ISDIR(info.st_mode), err);
    if (!input)
        return -1;
    if (S_ISDIR(info.st_mode) || S_ISREG(info.st_mode))
        return mf_set_string(&input->source, source) < 0 ? mf_no_memory(err) : 0;
    /* A pipe can be read only once, and its size is not known before. */
    input->data = MF_BUF(256 * MF_MIB);
    return mf_read_file(&input->data, source, err);
}

int mf_job_add_env(mf_job *job, const char *name, const char *value, mf_error *err)
{
    if (!*name || strchr(name, '='))
        return mf_invalid(err, "\"%.100s\" is not a variable's name", name);
    return mf_strv_addf(&job->env, "%s=%s", name, value) < 0 ? mf_no_memory(err) : 0;
}

int mf_secrets_add(mf_secret **secrets, size_t *count, const char *name, const void *value,
                   size_t len)
{
    mf_secret made = {.name = strdup(name)};
    mf_secret *slot = NULL;
    if (made.name && mf_buf_set(&made.value, value, len) == 0)
        slot = MF_PUSH(*secrets, *count);
    if (!slot) {
        free(made.name);
        mf_buf_wipe(&made.value);
        return -1;
    }
    *slot = made;
    return 0;
}

int mf_job_add_secret(mf_job *job, const char *name, const void *value, size_t len, mf_error *err)
{
    const char *allowed = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-.";
    /* The name is not quoted: a value given in its place must not reach a message. */
    if (!*name || *name == '.' || name[strspn(name, allowed)] || strlen(name) > NAME_MAX)
        return mf_invalid(err, "a secret's name is made of letters, digits, '_', '-' and '.'");
    if (len == 0 || len > MF_MAX_SECRET)
        return mf_invalid(err, "the secret %s is %s", name, len ? "larger than 64k" : "empty");
    if (job->secret_count == MF_MAX_SECRETS)
        return mf_invalid(err, "a job takes at most %d secrets", MF_MAX_SECRETS);
    if (mf_secrets_add(&job->secrets, &job->secret_count, name, value, len) < 0)
        return mf_no_memory(err);
    return 0;
}

int mf_job_add_test(mf_job *job, const char *input, size_t input_len, const char *expected,
                    size_t expected_len, mf_error *err)
{
    mf_test *test = MF_PUSH(job->tests, job->test_count);
    if (!test || mf_buf_set(&test->input, input, input_len) < 0 ||
        mf_buf_set(&test->expected, expected, expected_len) < 0)
        return mf_no_memory(err);
    return 0;
}

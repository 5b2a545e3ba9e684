#include "cli/cli.h"

#include "base/io.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* A file in a copied directory runs where it lands, beside the modules that it imports. */
static int name_code(mf_job *job, const char *file)
{
    const char *slash = strrchr(file, '/');
    const char *name = slash ? slash + 1 : file;
    mf_auto_free char *folder = slash ? strndup(file, (size_t)(name - file)) : strdup(".");
    mf_auto_free char *real = folder ? realpath(folder, NULL) : NULL;
    for (size_t i = 0; real && i < job->input_count; i++) {
        const mf_input *input = &job->inputs[i];
        mf_auto_free char *root = input->source ? realpath(input->source, NULL) : NULL;
        size_t len = root ? strlen(root) : 0;
        if (root && strncmp(real, root, len) == 0 && (!real[len] || real[len] == '/'))
            return asprintf(&job->code_name, "%s%s/%s", input->path, real + len, name) < 0 ? -1 : 0;
    }
    return mf_set_string(&job->code_name, name);
}

static int read_input(mf_buf *code, const mf_cancel *cancel, mf_error *err)
{
    char block[32768];
    for (ssize_t got = 1; got != 0;) {
        if (mf_wait(STDIN_FILENO, POLLIN, MF_NEVER, cancel, err) < 0)
            return -1;
        got = read(STDIN_FILENO, block, sizeof block);
        if (got < 0 && errno != EINTR && errno != EAGAIN)
            return mf_invalid_errno(err, "cannot read the code from standard input");
        if (mf_buf_add(code, block, (size_t)MF_MAX(got, 0)) < 0)
            return mf_invalid(err, "the code is larger than the limit of %s",
                              mf_format_size(MF_MAX_CODE).text);
    }
    return 0;
}

static int read_code(mf_job *job, const char *file, const mf_cancel *cancel, mf_error *err)
{
    mf_auto_buf mf_buf code = MF_BUF(MF_MAX_CODE);
    bool piped = strcmp(file, "-") == 0;
    if (piped ? read_input(&code, cancel, err) : mf_read_file(&code, file, err))
        return -1;
    /* Standard input has been used up. */
    if (piped ? mf_buf_set(&job->input, "", 0) : name_code(job, file))
        return mf_no_memory(err);
    job->code_executable = !piped && access(file, X_OK) == 0;
    return mf_job_set_code(job, code.data, code.len, err);
}

int cli_run(cli_args *args)
{
    mf_job *job = &args->job;
    mf_error err;
    if (args->operands.count > (args->code ? 0 : 1))
        return cli_failf(
            "run takes one FILE or -c CODE; the job's own arguments, such as \"%s\", go after --",
            args->operands.items[args->code ? 0 : 1]);
    if (!args->code && !args->operands.count)
        return cli_failf("run needs a FILE, - for standard input, or -c CODE");
    if (args->code ? mf_job_set_code(job, args->code, strlen(args->code), &err)
                   : read_code(job, args->operands.items[0], args->cancel, &err))
        return cli_fail(&err);
    if (mf_strv_extend(&job->args, &args->rest) < 0)
        return cli_failf("out of memory");
    return cli_foreground(args);
}

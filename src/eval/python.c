#include "eval/python.h"

#include <string.h>

static const char launcher[] = "import sys\n"
                               "sys.path.append('/opt/mayfly/python')\n"
                               "import mayfly_judge\n"
                               "mayfly_judge.main()\n";
/* The runtime's output is unbuffered, which would charge a system call for each word printed. */
static const char buffered[] =
    "import sys\n"
    "sys.stdout = sys.__stdout__ = open(1, 'w', closefd=False)\n"
    "del sys\n"
    "try:\n"
    "    exec(compile(open('sample.py', encoding='utf-8-sig').read(), 'sample.py', 'exec'))\n"
    "except:\n"
    "    # A traceback starts at the sample.\n"
    "    from sys import exc_info\n"
    "    exc_info()[1].with_traceback(exc_info()[2].tb_next)\n"
    "    raise\n";
static const mf_buf nothing;

static int launch(mf_job *job, const char *mode, const mf_problem *problem, const char *nonce,
                  int call_seconds, mf_error *err)
{
    mf_buf_free(&job->input);
    job->input.max = 2 * MF_GIB;
    if (mf_strv_add(&job->args, "--mayfly-judge") < 0 || mf_strv_add(&job->args, mode) < 0 ||
        mf_strv_add(&job->args, nonce) < 0 ||
        mf_strv_add(&job->args, mf_buf_text(&problem->entry)) < 0 ||
        mf_strv_add(&job->args, problem->supplied) < 0 ||
        mf_strv_addf(&job->args, "%d", call_seconds) < 0)
        return mf_no_memory(err);
    return mf_job_set_code(job, launcher, strlen(launcher), err);
}

/* Adds a part, made of two pieces, to standard input. */
static int add_part(mf_job *job, const mf_buf *first, const mf_buf *second, mf_error *err)
{
    mf_buf_add(&job->input, mf_buf_text(first), first->len);
    mf_buf_add(&job->input, mf_buf_text(second), second->len);
    if (job->input.failed || mf_strv_addf(&job->args, "%zu", first->len + second->len) < 0)
        return mf_no_memory(err);
    return 0;
}

/* The last part has no size, since a job's tests share its arguments. */
static int add_last_part(mf_job *job, const mf_buf *part, mf_error *err)
{
    return mf_buf_add(&job->input, mf_buf_text(part), part->len) < 0 ? mf_no_memory(err) : 0;
}

int mf_python_job(mf_job *job, const mf_problem *problem, const mf_sample_code *sample,
                  const mf_buf *recorded, const char *nonce, int call_seconds, mf_error *err)
{
    static const char *const modes[] = {
        [MF_BY_TESTS] = "asserts", [MF_BY_REFERENCE] = "compare", [MF_BY_CALL] = "call"};
    int status = problem->method == MF_BY_OUTPUT
                     ? mf_job_set_code(job, buffered, strlen(buffered), err)
                     : launch(job, modes[problem->method], problem, nonce, call_seconds, err);
    if (status < 0)
        return -1;
    if (problem->case_count)
        return mf_job_add_file(job, "sample.py", mf_buf_text(&sample->code), sample->code.len, err);

    const mf_buf *prompt = &problem->prompt;
    if (add_part(job, sample->whole && !sample->bare ? prompt : &nothing, &nothing, err) < 0 ||
        add_part(job, sample->whole ? &nothing : prompt, &sample->code, err) < 0)
        return -1;
    if (problem->method == MF_BY_REFERENCE)
        return add_last_part(job, recorded, err);
    if (add_part(job, &problem->tests, &nothing, err) < 0)
        return -1;
    return add_last_part(job, &problem->plus_tests, err);
}

int mf_python_record_job(mf_job *job, const mf_problem *problem, const char *nonce, mf_error *err)
{
    if (launch(job, "record", problem, nonce, 0, err) < 0 ||
        add_part(job, &problem->prompt, &problem->solution, err) < 0)
        return -1;
    return add_last_part(job, &problem->record, err);
}

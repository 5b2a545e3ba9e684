/* mayfly batch: a job a record, and its result a row. */
#include "batch/row.h"
#include "cli/many.h"

#include <inttypes.h>

static int read_job(mf_job *out, const mf_task *task, const mf_job *defaults, mf_error *err)
{
    if (!task->value)
        return mf_invalid(err, "%s", task->problem.message);
    return mf_job_from_json(out, task->value, defaults, err);
}

static json_object *run_job(void *context, mf_task *task)
{
    mf_auto_job mf_job job = MF_JOB;
    mf_auto_result mf_result result = MF_RESULT;
    mf_error err = {0};
    if (read_job(&job, task, context, &err) == 0) {
        mf_task_run(&result, task, &job);
    } else {
        mf_result_identify(&result, &job);
        mf_result_fail(&result, &err);
    }
    if (result.status == MAYFLY_INVALID || result.status == MAYFLY_SANDBOX_ERROR)
        mf_error_prefix(&result.error, "line %" PRId64, task->record->line);
    bool invalid = result.status == MAYFLY_INVALID;
    json_object *row = mf_row_from_result(&result);
    if (invalid)
        mf_json_set_int(row, "line", task->record->line);
    return row;
}

static int print_counts(const mf_counts *counts)
{
    mf_auto_json json_object *object = json_object_new_object();
    mf_json_set_int(object, "rows", counts->rows);
    for (int verdict = 0; verdict < MF_VERDICTS; verdict++)
        mf_json_set_int(object, mf_verdict_name(verdict), counts->verdicts[verdict]);
    return cli_print_json(object);
}

int cli_batch(cli_args *args)
{
    if (args->operands.count != 1)
        return cli_failf("batch takes one file of jobs, or - for standard input");
    cli_auto_many cli_many many = {0};
    int code = cli_many_open(&many, args);
    if (code != 0)
        return code;
    const mf_job *defaults = &args->job;
    mf_error err = {0};
    mf_image_id image;
    /* A mistake in these options is told once, and not in every row. */
    if ((defaults->language || defaults->image) &&
        mf_client_prepare(&image, many.run.client, defaults, args->cancel, &err) < 0)
        return cli_fail(&err);
    many.run.kind = "batch";
    many.run.input = args->operands.items[0];
    many.run.work = run_job;
    many.run.context = &args->job;
    code = cli_many_run(&many, args);
    if (code == 0 && args->json && mf_run_names_output(&many.run))
        code = print_counts(&many.state.counts);
    if (code != 0)
        return code;
    cli_many_summary(&many);
    return cli_many_exit_code(&many);
}

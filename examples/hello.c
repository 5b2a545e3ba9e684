#include <mayfly.h>
#include <stdio.h>

int main(void)
{
    mayfly_client *client = NULL;
    mayfly_job *job = NULL;
    mayfly_result *result = NULL;
    mayfly_error err;
    int failed = mayfly_open(&client, NULL, 0, &err) || mayfly_job_new(&job, &err) ||
                 mayfly_job_set(job, MAYFLY_OPT_CODE, "print('hello', 6 * 7)", &err) ||
                 mayfly_job_set(job, MAYFLY_OPT_TIMEOUT, "5s", &err) ||
                 mayfly_run(&result, client, job, NULL, &err);
    fputs(failed ? err.message : mayfly_result_output(result, MAYFLY_STDOUT, NULL),
          failed ? stderr : stdout);
    mayfly_result_free(result);
    mayfly_job_free(job);
    mayfly_close(client);
    return failed;
}

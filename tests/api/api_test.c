#include "support/shell.h"

#include <mayfly.h>
#include <pthread.h>
#include <stdio.h>

static mayfly_client *client;
static mayfly_job *job;
static mayfly_result *result;
static mayfly_error err;

#define must(call) cr_assert((call) == 0, "%s", err.message)

static void set_up(void)
{
    scratch();
    must(mayfly_open(&client, NULL, MAYFLY_RECYCLE, &err));
    must(mayfly_job_new(&job, &err));
}

static void tear_down(void)
{
    mayfly_result_free(result);
    mayfly_job_free(job);
    mayfly_close(client);
}

static const char *run(const char *code)
{
    mayfly_result_free(result);
    result = NULL;
    must(mayfly_job_set(job, MAYFLY_OPT_CODE, code, &err));
    must(mayfly_run(&result, client, job, NULL, &err));
    return mayfly_result_output(result, MAYFLY_STDOUT, NULL);
}

TestSuite(api, .init = set_up, .fini = tear_down);

Test(api, a_job_goes_in_and_a_result_comes_out)
{
    put("host.txt", "c");
    must(mayfly_job_set(job, MAYFLY_OPT_ARG, "d", &err));
    must(mayfly_job_set(job, MAYFLY_OPT_ENV, "NAME=e", &err));
    must(mayfly_job_set(job, MAYFLY_OPT_COLLECT, "*.bin", &err));
    must(mayfly_job_set_stdin(job, "a", 1, &err));
    must(mayfly_job_add_file(job, "in/b", "b", 1, &err));
    must(mayfly_job_add_path(job, "host.txt", NULL, &err));
    must(mayfly_job_add_secret(job, "KEY", "hunter2", 7, &err));
    cr_assert_str_eq(run("import os, sys\n"
                         "print(input(), *(open(p).read() for p in ('in/b', 'host.txt', "
                         "'/run/secrets/KEY')), sys.argv[1], os.environ['NAME'])\n"
                         "open('out.bin', 'wb').write(b'\\0\\1'); open('other', 'w'); exit(3)"),
                     "a b c *** d e\n");
    size_t len = 0;
    cr_assert(memcmp(mayfly_result_file(result, "out.bin", &len), "\0\1", 2) == 0 && len == 2);
    cr_assert(!mayfly_result_file(result, "other", NULL) && !mayfly_result_file_path(result, 1));
    cr_assert_str_eq(mayfly_status_name(mayfly_result_status(result)), "failed");
    cr_assert(mayfly_result_exit_code(result) == 3 && mayfly_result_signal(result) == -1);
    cr_assert(mayfly_result_wall_ms(result) > 0 && mayfly_result_cpu_ms(result) > 0 &&
              mayfly_result_peak_memory(result) > 0);
    mf_auto_free char *text = mayfly_result_json(result);
    assert_member(parsed(text), "exit_code", "3");
}

Test(api, a_path_is_read_at_each_run_whatever_its_size)
{
    put("empty", "");
    must(mayfly_job_add_path(job, "empty", NULL, &err));
    must(mayfly_job_add_path(job, "/proc/self/comm", NULL, &err));
    const char *code = "print([open('empty').read(), len(open('comm').read()) > 0])";
    cr_assert_str_eq(run(code), "['', True]\n");
    put("empty", "filled");
    cr_assert_str_eq(run(code), "['filled', True]\n");
}

Test(api, bad_input_is_an_error_and_a_bad_job_is_a_result)
{
    cr_assert(mayfly_job_set(job, MAYFLY_OPT_MEMORY, "lots", &err) < 0 &&
              err.code == MAYFLY_EINVALID);
    cr_assert(mayfly_job_set(job, (mayfly_option)99, "", NULL) < 0);
    cr_assert(mayfly_run(&result, client, job, NULL, &err) < 0 && !result);
    assert_has(err.message, "needs code");
    must(mayfly_job_set(job, MAYFLY_OPT_TIMEOUT, "200ms", &err));
    run("while True: pass");
    cr_assert_eq(mayfly_result_status(result), MAYFLY_TIMEOUT);
}

static void *run_some(void *name)
{
    mayfly_job *own = NULL;
    bool right = mayfly_job_new(&own, NULL) == 0 &&
                 mayfly_job_set_stdin(own, name, strlen(name), NULL) == 0 &&
                 mayfly_job_set(own, MAYFLY_OPT_CODE, "print(input(), end='')", NULL) == 0;
    for (int i = 0; right && i < 20; i++) {
        mayfly_result *got = NULL;
        right = mayfly_run(&got, client, own, NULL, NULL) == 0 &&
                strcmp(mayfly_result_output(got, MAYFLY_STDOUT, NULL), name) == 0;
        mayfly_result_free(got);
    }
    mayfly_job_free(own);
    return right ? name : NULL;
}

Test(api, threads_share_a_client)
{
    char *names[] = {"one", "two", "three", "four", "five", "six"};
    pthread_t threads[MF_COUNT(names)];
    for (size_t i = 0; i < MF_COUNT(names); i++)
        cr_assert(pthread_create(&threads[i], NULL, run_some, names[i]) == 0);
    for (size_t i = 0; i < MF_COUNT(names); i++) {
        void *got = NULL;
        cr_assert(pthread_join(threads[i], &got) == 0 && got == names[i]);
    }
}

static int cancel_on_output(void *cancel, mayfly_stream stream, const char *data, size_t len)
{
    if (stream == MAYFLY_STDERR && len && *data == '!')
        mayfly_cancel_raise(cancel);
    return 0;
}

Test(api, output_streams_and_a_run_can_be_cancelled)
{
    mayfly_cancel *cancel = NULL;
    must(mayfly_cancel_new(&cancel, &err));
    mayfly_job_on_output(job, cancel_on_output, cancel);
    must(mayfly_job_set(job, MAYFLY_OPT_CODE, "import os, time; os.write(2, b'!'); time.sleep(99)",
                        &err));
    must(mayfly_run(&result, client, job, cancel, &err));
    cr_assert_eq(mayfly_result_status(result), MAYFLY_CANCELLED);
    mayfly_cancel_free(cancel);
}

Test(api, a_run_that_is_already_cancelled_starts_nothing)
{
    run("pass");
    mayfly_result_free(result);
    mayfly_cancel *cancel = NULL;
    must(mayfly_cancel_new(&cancel, &err));
    mayfly_cancel_raise(cancel);
    must(mayfly_run(&result, client, job, cancel, &err));
    cr_assert_eq(mayfly_result_status(result), MAYFLY_CANCELLED);
    cr_assert(mayfly_result_wall_ms(result) < 0);
    mayfly_cancel_free(cancel);
}

Test(api, a_session_keeps_variables)
{
    char id[MAYFLY_SESSION_ID_SIZE];
    must(mayfly_session_start(id, client, NULL, 120, &err));
    must(mayfly_job_set(job, MAYFLY_OPT_SESSION, id, &err));
    run("x = 41");
    cr_assert_str_eq(run("x + 1"), "42\n");
    must(mayfly_session_stop(client, id, &err));
    cr_assert(mayfly_session_stop(client, id, &err) < 0 && err.code == MAYFLY_ENOTFOUND);
}

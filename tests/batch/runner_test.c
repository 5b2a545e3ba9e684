/* The runner by itself, with rows that cost nothing, at sizes that containers would take long over.
 */
#include "batch/runner.h"
#include "support/shell.h"

#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

typedef struct {
    int64_t hold_until; /* the first record waits until this many rows are done */
    int64_t die_at, cancel_at;
    int64_t fault_every;
    size_t padding;
    _Atomic int64_t worked, tallied;
    mf_cancel cancel;
} script;

static mf_job defaults;
static mf_error failure;

static json_object *echo(void *context, mf_task *task)
{
    script *plan = context;
    int64_t index = task->record->index;
    while (index == 0 && plan->tallied < plan->hold_until && !mf_cancel_raised(task->cancel))
        usleep(1000);
    if (index > 0 && index == plan->die_at)
        raise(SIGKILL);
    const char *status =
        plan->fault_every && index % plan->fault_every == 1 ? "sandbox_error" : "ok";
    if (index > 0 && index == plan->cancel_at) {
        mf_cancel_raise(&plan->cancel);
        mf_wait(-1, 0, MF_NEVER, task->cancel, NULL);
        status = "cancelled";
    }
    plan->worked++;
    mf_json_set_string(task->value, "status", status);
    if (plan->padding) {
        mf_auto_free char *zeros = calloc(1, plan->padding);
        json_object *inner = mf_json_set(task->value, "in\"ner", json_object_new_object());
        mf_json_set(inner, "padding", json_object_new_string_len(zeros, (int)plan->padding));
    }
    return json_object_get(task->value);
}

static void count(void *context, json_object *row)
{
    ((script *)context)->tallied += mf_json_get(row, "n") != NULL;
}

static void make_input(int records)
{
    assert_exit(shf("seq 0 %d | sed 's/.*/{\"n\":&}/' > in", records - 1), 0);
}

static int go(script *plan, mf_run run)
{
    run.kind = "batch";
    run.input = run.input ? run.input : "in";
    run.output = run.output ? run.output : "out";
    run.workers = run.workers ? run.workers : 4;
    run.defaults = &defaults;
    run.work = echo;
    run.tally = count;
    run.context = plan;
    cr_assert_eq(mf_cancel_init(&plan->cancel, NULL), 0);
    mf_run_state state;
    int status = mf_run_records(&state, &run, &plan->cancel, &failure);
    mf_cancel_close(&plan->cancel);
    mf_strv_free(&state.images);
    cr_assert(status < 0 || (state.written == state.total && state.counts.rows == state.total));
    return status;
}

static void assert_whole(int records)
{
    assert_exit(shf("seq 0 %d | sed 's/.*/{\"n\":&,\"status\":\"ok\",\"input_index\":&}/' |"
                    " cmp - <(sed 's/,\"input_hash\":\"[0-9a-f]*\"//' out)",
                    records - 1),
                0);
}

static void assert_refused(mf_run run, const char *why)
{
    assert_exit(sh("cat out out.run.json > before || true"), 0);
    script plan = {0};
    cr_assert_eq(go(&plan, run), -1);
    assert_has(failure.message, why);
    cr_assert_eq(plan.worked, 0);
    assert_exit(sh("cat out out.run.json | cmp - before"), 0);
}

static long peak_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* A sanitizer holds on to freed memory. */
#ifdef __SANITIZE_ADDRESS__
static const bool memory_is_plain = false;
#else
static const bool memory_is_plain = true;
#endif

Test(runner, any_number_of_rows_wait_behind_a_slow_one_in_the_same_memory)
{
    make_input(20000);
    cr_assert_eq(go(&(script){.hold_until = 19999}, (mf_run){0}), 0, "%s", failure.message);
    assert_whole(20000);
    if (!memory_is_plain)
        return;
    long before = peak_kib();
    make_input(200000);
    cr_assert_eq(go(&(script){.hold_until = 199999}, (mf_run){.force = true}), 0);
    cr_assert_eq(go(&(script){0}, (mf_run){.resume = true}), 0);
    cr_assert_lt(peak_kib() - before, 1024);
    assert_whole(200000);
    cr_assert_str_eq(sh("ls -A | grep -c mayfly").out, "0\n");
}

Test(runner, large_rows_wait_on_disk)
{
    make_input(30);
    long before = peak_kib();
    cr_assert_eq(go(&(script){.hold_until = 29, .padding = 500000}, (mf_run){.workers = 2}), 0);
    cr_assert(!memory_is_plain || peak_kib() - before < 8192, "the rows make 90 MB");
    assert_exit(sh("diff <(jq '.n, (.[\"in\\\"ner\"].padding | length)' out) "
                   "<(seq 0 29 | sed 'a500000')"),
                0);
}

Test(runner, shards_cover_the_input_once)
{
    make_input(10);
    const char *const names[] = {"s0", "s1", "s2"};
    for (int i = 0; i < 3; i++)
        cr_assert_eq(go(&(script){0}, (mf_run){.output = names[i], .shard = {i, 3}}), 0);
    cr_assert_str_eq(sh("jq .n s0 s1 s2 | xargs").out, "0 3 6 9 1 4 7 2 5 8\n");
}

Test(runner, resumes_after_cancellation)
{
    make_input(500);
    cr_assert_eq(go(&(script){.cancel_at = 100}, (mf_run){.shard = {0, 1}, .workers = 1}), -1);
    cr_assert_eq(failure.code, MAYFLY_ECANCELLED);
    assert_whole(100);
    script rest = {0};
    cr_assert_eq(go(&rest, (mf_run){.resume = true}), 0, "%s", failure.message);
    cr_assert(rest.worked == 400 && rest.tallied == 500);
    assert_whole(500);
}

static void kill_at(int64_t index, int64_t fault_every)
{
    pid_t child = fork();
    if (child == 0)
        _exit(go(&(script){.die_at = index, .fault_every = fault_every}, (mf_run){.resume = true}));
    int status = 0;
    cr_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status));
}

Test(runner, resumes_after_kills_even_while_retrying_faults)
{
    make_input(3000);
    kill_at(700, 0);
    kill_at(2000, 100);
    kill_at(1501, 0);
    cr_assert_eq(go(&(script){0}, (mf_run){.resume = true}), 0, "%s", failure.message);
    assert_whole(3000);
    cr_assert_str_eq(sh("ls -A | grep ^out | xargs").out, "out out.run.json\n");
}

Test(runner, resumes_from_a_file_cut_at_any_byte)
{
    make_input(3);
    cr_assert_eq(go(&(script){0}, (mf_run){0}), 0);
    for (off_t len = 0; len <= 76; len++) {
        cr_assert_eq(truncate("out", len), 0);
        script plan = {0};
        cr_assert_eq(go(&plan, (mf_run){.resume = true}), 0, "%s", failure.message);
        cr_assert_eq(plan.worked, 3 - len / 38);
    }
    assert_whole(3);
}

Test(runner, resumes_after_a_full_disk)
{
    make_input(3000);
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit was;
    getrlimit(RLIMIT_FSIZE, &was);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){20000, was.rlim_max});
    cr_assert_eq(go(&(script){0}, (mf_run){.workers = 1}), -1);
    assert_has(failure.message, "cannot write to out");
    assert_exit(sh("jq . out > /dev/null && test -s out"), 0);
    cr_assert_eq(go(&(script){.hold_until = 2999}, (mf_run){.output = "other"}), -1);
    assert_has(failure.message, "cannot keep waiting results in");
    setrlimit(RLIMIT_FSIZE, &was);
    cr_assert_eq(go(&(script){0}, (mf_run){.resume = true}), 0);
    assert_whole(3000);
}

Test(runner, resuming_retries_only_the_faults)
{
    make_input(100);
    cr_assert_eq(go(&(script){.fault_every = 10}, (mf_run){0}), 0);
    script again = {0};
    cr_assert_eq(go(&again, (mf_run){.resume = true}), 0);
    cr_assert(again.worked == 10 && again.tallied == 100);
    assert_whole(100);
}

Test(runner, refuses_to_mix_runs)
{
    make_input(20);
    cr_assert_eq(go(&(script){.cancel_at = 10}, (mf_run){.workers = 1}), -1);
    assert_refused((mf_run){0}, "out already exists");
    assert_refused((mf_run){.input = "out", .force = true}, "out is an input");
    assert_refused((mf_run){.other_input = "out", .force = true}, "out is an input");
    assert_refused((mf_run){.resume = true, .shard = {0, 2}}, "it holds shard 0/1");
    assert_refused((mf_run){.resume = true, .isolation = MF_RECYCLE}, "the isolation changed");
    assert_refused((mf_run){.resume = true, .settings = parsed("{\"problems\": \"a\"}")},
                   "the problems changed from not set to \"a\"");
    defaults.limits.pids = 9;
    assert_refused((mf_run){.resume = true}, "the limits changed from {} to {\"pids\":9}");
    defaults.limits.pids = 0;
    assert_exit(sh("sed s/19/91/ in > changed"), 0);
    assert_refused((mf_run){.resume = true, .input = "changed"}, "the input has changed");
    assert_exit(sh("sed -i 4d out"), 0);
    assert_refused((mf_run){.resume = true}, "its rows were edited, from line 4");
    assert_exit(sh("sed -i '2s/}//' out"), 0);
    assert_refused((mf_run){.resume = true}, "line 2 is damaged");
    assert_exit(sh("sed -i 's/\"format\": 1/\"format\": 2/' out.run.json"), 0);
    assert_refused((mf_run){.resume = true}, "a later mayfly");
    assert_exit(sh("rm out.run.json"), 0);
    assert_refused((mf_run){.resume = true}, "out.run.json is missing");
}

Test(runner, the_same_records_saved_another_way_are_the_same_input)
{
    make_input(20);
    cr_assert_eq(go(&(script){.cancel_at = 10}, (mf_run){0}), -1);
    assert_exit(sh("sed 's/$/\\r/' in | gzip > moved.gz"), 0);
    cr_assert_eq(go(&(script){0}, (mf_run){.resume = true, .input = "moved.gz"}), 0);
    assert_whole(20);
}

static int through_pipe(script *plan, const char *command)
{
    const char *text = sh(command).out;
    int ends[2];
    cr_assert(pipe(ends) == 0 && dprintf(ends[1], "%s", text) >= 0);
    dup2(ends[0], STDIN_FILENO);
    close(ends[0]);
    close(ends[1]);
    return go(plan, (mf_run){.input = "-", .resume = true, .workers = 1});
}

Test(runner, a_pipe_is_checked_row_by_row)
{
    make_input(20);
    cr_assert_eq(through_pipe(&(script){.cancel_at = 10}, "cat in"), -1);
    cr_assert_eq(through_pipe(&(script){0}, "sed s/7/8/ in"), -1);
    assert_has(failure.message, "the input has changed on line 8");
    cr_assert_eq(through_pipe(&(script){0}, "head -5 in"), -1);
    assert_has(failure.message, "fewer records");
    assert_whole(10);
    script rest = {0};
    cr_assert_eq(through_pipe(&rest, "cat in"), 0, "%s", failure.message);
    cr_assert_eq(rest.worked, 10);
    assert_whole(20);
    assert_member(sh_json("jq .input out.run.json"), "records", "20");

    cr_assert_eq(go(&(script){0}, (mf_run){.force = true}), 0);
    cr_assert_eq(through_pipe(&(script){0}, "cat in"), -1);
    assert_has(failure.message, "its input was a file");
}

Test(runner, the_run_file_is_as_documented)
{
    make_input(2);
    cr_assert_eq(go(&(script){0}, (mf_run){.shard = {1, 2}, .about = parsed("{\"k\": [1]}")}), 0);
    const char *hash = sh("h() { printf %s \"$1\" | sha256sum | cut -c1-64; }\n"
                          "while read -r line; do sum=$(h \"$sum$(h \"$line\")\"); done < in\n"
                          "printf %s $sum")
                           .out;
    json_object *file = sh_json("cat out.run.json");
    assert_member(file, "format", "1");
    assert_member(file, "shard", "{\"index\":1,\"count\":2}");
    assert_member(file, "about", "{\"k\":[1]}");
    assert_member(mf_json_get(file, "input"), "sha256", hash);
}

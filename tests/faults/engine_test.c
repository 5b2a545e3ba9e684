/* The engine is killed, restarted or frozen in the middle of a run, a batch and a session. */
#include "fixture.h"

#define GONE "engine|from outside"
#define FROZEN "frozen|not answered"

TestSuite(engine, .init = set_up);

static void begin_waiting(const char *command)
{
    begin(command);
    await("grep -q up out");
}

static outcome finish_frozen(void)
{
    engine_freeze();
    outcome result = finish();
    engine_thaw();
    unsetenv("MAYFLY_ENGINE_TIMEOUT");
    return result;
}

static void be_impatient(void)
{
    setenv("MAYFLY_ENGINE_TIMEOUT", "6", 1);
}

static void assert_session_is_gone(void)
{
    assert_refused(sh("mayfly run --session $SESSION -c 'print(x)'"), "no session");
    cr_assert(!strstr(must("mayfly session list"), getenv("SESSION")));
    assert_nothing_left();
}

Test(engine, killed_or_restarted_during_a_run)
{
    begin_waiting("mayfly run " WAITING);
    engine_kill();
    outcome run = finish();
    assert_refused(run, GONE);
    cr_assert_str_eq(run.out, "up\n");
    engine_restart();
    assert_nothing_left();

    begin_waiting("mayfly run " WAITING);
    engine_restart();
    run = finish();
    assert_refused(run, GONE);
    cr_assert_str_eq(run.out, "up\n", "the job ran twice");
    assert_nothing_left();
}

Test(engine, frozen_during_a_run)
{
    be_impatient();
    begin_waiting("mayfly run " WAITING);
    assert_refused(finish_frozen(), FROZEN);
    assert_nothing_left();
}

Test(engine, frozen_for_a_moment_changes_nothing)
{
    begin_waiting("mayfly run -c 'print(\"up\", flush=True); print(\"x\" * 20000000)'");
    engine_freeze();
    sleep(2);
    engine_thaw();
    outcome run = finish();
    assert_exit(run, 0);
    cr_assert_eq(run.out_len, 20000004);
    assert_nothing_left();
}

Test(engine, an_interrupt_does_not_wait_for_a_frozen_one)
{
    setenv("MAYFLY_ENGINE_TIMEOUT", "1h", 1);
    begin_waiting("mayfly run " WAITING);
    engine_freeze();
    send_signal("INT");
    outcome run = finish();
    assert_exit(run, 130);
    engine_thaw();
    assert_nothing_left();
}

Test(engine, a_second_interrupt_does_not_wait_for_the_result)
{
    begin_waiting("mayfly run " WAITING);
    engine_freeze();
    must("kill -INT $(<pid); sleep 1.5; kill -TERM $(<pid)");
    outcome run = finish();
    assert_exit(run, 143);
    engine_thaw();
    assert_nothing_left();
}

Test(engine, killed_during_a_batch)
{
    begin_batch("");
    engine_kill();
    assert_refused(finish(), "--resume");
    engine_restart();
    assert_resumes("");
    assert_nothing_left();
}

Test(engine, restarted_during_a_batch)
{
    begin_batch("");
    engine_restart();
    outcome batch = finish();
    if (batch.code != 0)
        assert_refused(batch, "--resume");
    assert_resumes("");
    must("mayfly gc");
    assert_nothing_left();
}

Test(engine, frozen_during_a_batch)
{
    be_impatient();
    begin_batch("");
    assert_refused(finish_frozen(), FROZEN);
    assert_resumes("");
    must("mayfly gc");
    assert_nothing_left();
}

Test(engine, killed_during_a_session)
{
    begin_session();
    begin_waiting("mayfly run --session $SESSION " WAITING);
    engine_kill();
    assert_refused(finish(), GONE);
    engine_restart();
    assert_session_is_gone();
}

Test(engine, restarted_during_a_session_or_under_spares)
{
    begin_session();
    must("mayfly warm -n 2");
    begin_waiting("mayfly run --session $SESSION " WAITING);
    engine_restart();
    assert_refused(finish(), GONE);
    assert_session_is_gone();
    cr_assert_str_eq(must("mayfly run -c 'print(1)'; mayfly warm --stop >&2"), "1\n");
    assert_nothing_left();
}

Test(engine, frozen_during_a_session_which_lives_on)
{
    begin_session();
    be_impatient();
    begin_waiting("mayfly run --session $SESSION " WAITING);
    assert_refused(finish_frozen(), FROZEN);
    assert_session_lives();
    assert_session_is_gone();
}

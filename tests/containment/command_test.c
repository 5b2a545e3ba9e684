/* The container as the command's user meets it. */
#include "support/engine.h"

Test(ordinary, programs_work_unchanged)
{
    outcome run = sh("mayfly run -t 120 '" SOURCE_DIR "/tests/containment/ordinary.py'");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "threads asyncio multiprocessing subprocess sqlite files timers "
                              "localhost own_process ");
}

Test(doctor, prints_a_line_for_each_protection)
{
    outcome run = sh("mayfly doctor");
    assert_exit(run, 0);
    assert_has(run.out, "\nheld      a read-only root ");
    assert_has(run.out, "\nheld      the memory limit ");
    assert_has(run.out, "\n27 of 27 protections held\n");
}

Test(doctor, prints_json)
{
    json_object *report = sh_json("mayfly doctor --json");
    assert_member(report, "ok", "true");
    assert_has(member_text(mf_json_get(report, "engine"), "image"), "python");
    cr_assert_eq(mf_json_length(mf_json_get(report, "protections")), 27);
    mf_json_each(mf_json_get(report, "protections"), row)
        assert_member(row, "held", "true");
}

Test(doctor, says_what_comes_from_gvisor)
{
    put("runsc", "#!/bin/sh\nexec runsc --network=none \"$@\"\n");
    sh("chmod +x runsc");
    engine_start("--add-runtime runsc=$PWD/runsc");
    engine_load_runtimes("python");
    outcome run = sh("set -o pipefail; mayfly doctor --oci-runtime runsc | tr -s ' '");
    assert_exit(run, 0);
    assert_has(run.out, "\nheld a read-only root gVisor\n");
    assert_has(run.out, "\nheld the memory limit the host's cgroup around gVisor\n");
    assert_has(run.out, "\nassumed no keyrings gVisor, in place of seccomp\n");
}

/* Runs a command against an engine that silently drops parts of HostConfig, or changes them. */
static outcome on_careless_engine(const char *changes, const char *command)
{
    return shf("python3 '" SOURCE_DIR "/tests/containment/careless.py' '%s' %s", changes, command);
}

Test(doctor, names_each_failed_check_with_its_fix)
{
    outcome run = on_careless_engine("{\"PidsLimit\": 0, \"CpuQuota\": 0}", "mayfly doctor");
    assert_exit(run, 1);
    assert_has(run.out, "NOT HELD  the process limit");
    assert_has(run.out, "fix: enable the pids cgroup controller");
    assert_has(run.out, "fix: enable the cpu cgroup controller");
    assert_has(run.out, "not tried no ptrace");
}

Test(doctor, reports_what_a_probe_got_away_with)
{
    outcome run = on_careless_engine("{\"Tmpfs\": {\"/var/tmp\": \"mode=1777\"}}", "mayfly doctor");
    assert_exit(run, 1);
    outcome shown = sh(". '" SOURCE_DIR "/scripts/setup.sh'; example doctor");
    assert_has(shown.out, "NOT HELD  a read-only root");
    assert_has(run.out, shown.out);
    assert_has(run.out, "held      no ptrace");
}

Test(start_up, nothing_runs_when_the_engine_drops_a_limit)
{
    outcome run = on_careless_engine("{\"PidsLimit\": 0}", "mayfly run -c 'print(\"ran\")'");
    assert_exit(run, 125);
    cr_assert_str_empty(run.out);
    assert_has(run.err, "the process limit");
}

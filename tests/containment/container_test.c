/* Each protection holds under mayfly, and the same probe gets through once it alone is off. */
#include "containment/trial.h"

#include <stdio.h>

#define HELD "\"breaches\": \"\""

static trial *holds_under(const char *probe, mf_limits limits)
{
    trial *it = trial_of_probes(probe, limits);
    const char *answer = run_protected(it);
    assert_has(answer, HELD);
    return it;
}

static trial *holds(const char *probe)
{
    return holds_under(probe, (mf_limits){0});
}

/* `fact` is the start-up check that must notice. */
static void breaks(trial *it, const char *breach, const char *fact)
{
    const char *answer = run_weakened(it);
    assert_has(answer, breach);
    if (fact)
        assert_refused(it, fact);
}

/* So that in the other tests it is the weakening that lets a probe through. */
Test(container, the_spec_holds_without_the_supervisor)
{
    trial *it = trial_of_probes(
        "user capabilities no-new-privileges environment network read-only-root host-mounts "
        "mount-flags programs masked-paths disk swap processes open-files core-dumps namespaces "
        "mounting tracing kernel-interfaces keyrings sockets other-processes",
        (mf_limits){0});
    const char *answers = run_weakened(it);
    size_t held = 0;
    for (const char *at = answers; (at = strstr(at, HELD)); at++)
        held++;
    cr_assert_eq(held, it->job.args.count - 1, "%s", answers);
}

Test(container, user)
{
    trial *it = holds("user");
    change(it->spec, "User", "\"0:0\"");
    breaks(it, "the job is root", "uid");
}

Test(container, group)
{
    trial *it = holds("user");
    change(it->spec, "User", "\"10001:0\"");
    breaks(it, "root's group", "gid");
}

Test(container, capabilities)
{
    trial *it = holds("capabilities");
    change(it->host, "CapAdd", "[\"NET_RAW\"]");
    breaks(it, "CapBnd: 0000000000002000", "capabilities");
}

Test(container, no_new_privileges)
{
    trial *it = holds("no-new-privileges");
    json_object_array_del_idx(mf_json_get(it->host, "SecurityOpt"), 0, 1);
    /* runc then loads the filter before it drops its own privileges. */
    change_profile(it, "\"capget\"", "\"capget\", \"capset\", \"setgroups\"");
    breaks(it, "would gain privileges", "no_new_privileges");
}

Test(container, read_only_root)
{
    trial *it = holds("read-only-root");
    change(it->host, "ReadonlyRootfs", "false");
    breaks(it, "wrote in /var/tmp", "read_only_root");
}

Test(container, network_interfaces)
{
    trial *it = holds("network");
    change(it->spec, "NetworkDisabled", "false");
    change(it->host, "NetworkMode", "\"bridge\"");
    breaks(it, "interface eth0 is up", "interfaces");
}

Test(container, the_hosts_loopback_is_out_of_reach)
{
    /* The engine's host may not be this machine, so a container listens there, for one caller. */
    put("listen.py", "import socket\n"
                     "server = socket.create_server(('127.0.0.1', 0))\n"
                     "print(server.getsockname()[1], flush=True)\n"
                     "server.settimeout(300)\n"
                     "server.accept()\n");
    outcome port = sh("head -n 1 <(docker run --rm -i --network host --entrypoint python3 "
                      "$(mayfly image build python) - <listen.py)");
    cr_assert_str_not_empty(port.out, "%s", port.err);
    char code[128];
    snprintf(code, sizeof code,
             "import socket; print(socket.socket().connect_ex(('127.0.0.1', %s)) == 0)", port.out);
    trial *it = trial_of_code(code);
    cr_assert_str_eq(run_protected(it), "False\n");
    change(it->spec, "NetworkDisabled", "false");
    change(it->host, "NetworkMode", "\"host\"");
    change(it->host, "Sysctls", "{}");
    cr_assert_str_eq(run_weakened(it), "True\n");
}

Test(container, host_mounts)
{
    trial *it = holds("host-mounts");
    char binds[128];
    put("shared", "");
    snprintf(binds, sizeof binds, "[\"%s/shared:/var/tmp/shared:ro\"]", scratch());
    change(it->host, "Binds", binds);
    breaks(it, "/var/tmp/shared is mounted", NULL);
}

Test(container, environment)
{
    trial *it = holds("environment");
    change(it->spec, "Env", "[\"MAYFLY_CANARY=1\"]");
    breaks(it, "a variable of the host's", NULL);
}

Test(container, nosuid)
{
    trial *it = holds("mount-flags");
    change_mount(it, "/work", "nosuid", "suid");
    breaks(it, "/work lacks nosuid", "mounts");
}

Test(container, nodev)
{
    trial *it = holds("mount-flags");
    change_mount(it, "/tmp", "nodev", "dev");
    breaks(it, "/tmp lacks nodev", "mounts");
}

Test(container, only_work_holds_programs)
{
    trial *it = holds("programs");
    change_mount(it, "/tmp", "noexec", "exec");
    change_mount(it, "/dev/shm", "noexec", "exec");
    breaks(it, "ran a program in /tmp; ran a program in /dev/shm", "mounts");
}

Test(container, disk)
{
    trial *it = holds("disk");
    for (const char **path = (const char *[]){"/work", "/tmp", "/dev/shm", NULL}; *path; path++)
        change_mount(it, *path, "size=", "size=1");
    breaks(it, "wrote 10 MiB in /work; wrote 10 MiB in /tmp; wrote 10 MiB in /dev/shm", "mounts");
}

Test(container, masked_paths)
{
    trial *it = holds("masked-paths");
    change(it->host, "MaskedPaths", "[]");
    breaks(it, "/proc/timer_list is visible", "masked_proc");
}

Test(container, read_only_paths)
{
    trial *it = holds("masked-paths");
    change(it->host, "ReadonlyPaths", "[]");
    breaks(it, "/proc/sys is mounted for writing", "masked_proc");
}

Test(container, memory)
{
    trial *it = trial_of_probes("memory", (mf_limits){.memory = 32 * MF_MIB});
    cr_assert_str_empty(run_protected(it));
    cr_assert_eq(it->result.status, MAYFLY_MEMORY_LIMIT);
    change(it->host, "Memory", "0");
    change(it->host, "MemorySwap", "0");
    breaks(it, "took 64 MiB", "memory");
}

Test(container, swap)
{
    trial *it = holds("swap");
    change(it->host, "MemorySwap", "-1");
    breaks(it, "may use swap", "swap");
}

Test(container, cpu)
{
    trial *it = holds_under("cpu", (mf_limits){.millicpus = 100});
    change(it->host, "CpuQuota", "0");
    breaks(it, "under no quota", "cpu_quota_us");
}

Test(container, processes)
{
    trial *it = holds("processes");
    cr_assert(it->result.hit_pids);
    change(it->host, "PidsLimit", "0");
    breaks(it, "started 65 processes", "pids");
}

static void raise_ulimit(trial *it, const char *name, const char *value)
{
    mf_json_each(mf_json_get(it->host, "Ulimits"), limit)
        if (strcmp(mf_json_string(limit, "Name"), name) == 0)
            change(limit, "Hard", value);
}

Test(container, open_files)
{
    trial *it = holds("open-files");
    raise_ulimit(it, "nofile", "4096");
    breaks(it, "may open 4096 files", "open_files");
}

Test(container, core_dumps)
{
    trial *it = holds("core-dumps");
    raise_ulimit(it, "core", "4096");
    breaks(it, "may turn on core dumps", "core_size");
}

/* The shell that stands in for it is an ordinary, dumpable process. */
Test(container, the_supervisor_is_out_of_reach)
{
    breaks(holds("supervisor"), "opened /proc/1/fd/0", NULL);
}

Test(container, no_signal_stops_the_supervisor)
{
    trial *it = trial_of_code("import os, signal\n"
                              "for number in signal.valid_signals(): os.kill(1, number)\n"
                              "print('sent')");
    cr_assert_str_eq(run_protected(it), "sent\n");
    cr_assert_eq(it->result.status, MAYFLY_OK);
}

static outcome engine_log(trial *it)
{
    mf_auto_box mf_box *box = start_supervisor(it);
    return shf("docker inspect -f '{{.LogPath}}' %s && docker logs --tail 0 %s", box->id.text,
               box->id.text);
}

Test(container, the_engine_keeps_no_log)
{
    trial *it = trial_of_code("pass");
    outcome none = engine_log(it);
    cr_assert_str_eq(none.out, "\n");
    assert_has(none.err, "does not support reading");
    change(it->host, "LogConfig", "{\"Type\": \"json-file\"}");
    outcome kept = engine_log(it);
    assert_exit(kept, 0);
    assert_has(kept.out, "-json.log");
}

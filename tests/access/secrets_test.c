#include "base/codec.h"
#include "support/shell.h"

#include <stdio.h>

#define READ "key = open('/run/secrets/KEY').read()\n"

/* New for each test, so that finding it anywhere is a leak. The file `key` has it and a newline. */
static char value[49];

static void make_key(void)
{
    char line[sizeof value + 1];
    cr_assert_eq(mf_random_hex(value, sizeof value, NULL), 0);
    snprintf(line, sizeof line, "%s\n", value);
    put("key", line);
}

TestSuite(secrets, .init = make_key);

Test(secrets, a_file_for_the_job_alone_on_its_own_tmpfs)
{
    put("job.py", "import hashlib, os\n" READ "info = os.stat('/run/secrets/KEY')\n"
                  "assert info.st_mode == 0o100400, oct(info.st_mode)\n"
                  "assert ' /run/secrets tmpfs ' in open('/proc/mounts').read()\n"
                  "assert key.strip() not in str(os.environ)\n"
                  "print(hashlib.sha256(key.encode()).hexdigest(), ' -')\n");
    outcome file = sh("mayfly run --secret KEY=key job.py");
    assert_exit(file, 0);
    cr_assert_str_eq(file.out, sh("sha256sum <key").out);
    outcome variable = sh("KEY=$(cat key) mayfly run --secret KEY job.py");
    cr_assert_str_eq(variable.out, sh("tr -d '\\n' <key | sha256sum").out);
}

Test(secrets, masked_in_streams_and_results)
{
    put("job.py", "import os, socket, time\n" READ "print(key, key.strip(), sep='|')\n"
                  "for c in key: os.write(2, c.encode()); time.sleep(0.002)\n"
                  "open(key.strip() + '.txt', 'w').close()\n"
                  "try: socket.gethostbyname(key.strip() + '.test')\n"
                  "except OSError: raise SystemExit(key)\n");
    outcome streamed = sh("mayfly run --secret KEY=key --stats --out out job.py; ls -R out >&2");
    cr_assert_str_eq(streamed.out, "***\n|***\n");
    assert_has(streamed.err, "***\n***\n");
    assert_lacks(streamed.err, value);

    outcome result =
        sh("jq -cRs '{code: ., collect: [\"*\"]}' job.py | mayfly batch --secret KEY=key -");
    assert_member(parsed(result.out), "stdout", "***\n|***\n");
    assert_lacks(result.out, value);
    assert_lacks(result.err, value);
}

Test(secrets, a_limit_that_cuts_the_value_shows_none_of_it)
{
    put("job.py", READ "print('x' * 1000 + key)");
    outcome cut = sh("mayfly run --secret KEY=key --max-output 1040 job.py");
    assert_exit(cut, 137);
    cr_assert_eq(cut.out_len, 1000);
}

Test(secrets, a_file_that_holds_one_is_withheld_and_named)
{
    put("job.py", READ "open('fine.txt', 'w').write('fine')\n"
                       "open('log.txt', 'w').write(key)\n"
                       "open('big.bin', 'w').write('x' * (65536 * 3 - 20) + key.strip() + 'x')\n");
    outcome ran = sh("mayfly run --secret KEY=key --out out job.py; ls -A out");
    cr_assert_str_eq(ran.out, "fine.txt\n");
    assert_has(ran.err, "log.txt");
    assert_has(ran.err, "big.bin");

    json_object *result =
        sh_json("jq -cRs '{code: ., collect: [\"*\"]}' job.py | mayfly batch --secret KEY=key -");
    cr_assert_eq(json_object_object_length(mf_json_get(result, "files")), 1);
    assert_has(member_text(result, "withheld"), "big.bin");
}

Test(secrets, nowhere_on_the_host_while_the_job_runs)
{
    put("job.py", READ "print('ready', flush=True); print(key, flush=True); input()");
    outcome search = sh(
        "mkdir home; mkfifo in out\n"
        "HOME=$PWD/home TMPDIR=$PWD/home XDG_RUNTIME_DIR=$PWD/home \\\n"
        "  mayfly run -t 0 --secret KEY=key job.py <in >out & exec 3>in 4<out; read -r word <&4\n"
        "echo $word; root=$(docker info -f '{{.DockerRootDir}}')\n"
        "docker inspect $(docker ps -q -f label=mayfly) >inspected 2>/dev/null\n"
        "layers=$(jq -r '.[].GraphDriver.Data.UpperDir // empty' inspected)\n"
        "grep -c /run/secrets inspected >/dev/null && echo inspected\n"
        "grep -rlsF -D skip -f key key inspected home \"$root/containers\" $layers "
        "/proc/[0-9]*/cmdline\n"
        "echo >&3; wait $!");
    assert_exit(search, 0);
    cr_assert_str_eq(search.out, "ready\ninspected\nkey\n");
}

Test(secrets, not_in_errors)
{
    static const char *const mistakes[] = {
        "mayfly run --secret KEY=$(cat key) -c 1",
        "KEY=$(cat key) mayfly run --secret KEY -H unix://$PWD/none -c 1",
        "for i in $(seq 2000); do cat key; done >big; mayfly run --secret KEY=big -c 1",
    };
    for (size_t i = 0; i < MF_COUNT(mistakes); i++) {
        outcome failed = sh(mistakes[i]);
        assert_exit(failed, 125);
        assert_lacks(failed.err, value);
    }
}

Test(secrets, masked_in_later_calls_of_a_session)
{
    outcome calls = sh("id=$(mayfly session start --secret KEY=key) || exit\n"
                       "trap 'mayfly session stop $id >/dev/null' EXIT\n"
                       "mayfly run --session $id -c \"" READ "\"\n"
                       "mayfly run --session $id --out out -c "
                       "'print(key, end=\"\"); print(key, file=open(\"f\", \"w\"), flush=True)'\n"
                       "mayfly exec --session $id -- cat f; ls -A out");
    cr_assert_str_eq(calls.out, "***\n***\n\n", "%s%s", calls.out, calls.err);
}

Test(secrets, wiped_from_the_clients_memory)
{
    if (sh("ldd $(command -v mayfly) | grep -q 'lib[at]san'").code == 0)
        cr_skip_test("a sanitized process is too large to dump");
    put("job.py", "import urllib.request as u\n" READ "print(key * 5000)\n"
                  "open('log', 'w').write(key * 5000)\n"
                  "try: u.urlopen(u.Request('http://a.test', key.encode(), {'X': key.strip()}))\n"
                  "except OSError: pass\n");
    static const char *const ways[][2] = {{"", "KEY=key"}, {"KEY=$(cat key)", "KEY --json"}};
    for (size_t i = 0; i < MF_COUNT(ways); i++) {
        /* The allocator reuses the start of a freed block, so it looks for the value's end. */
        outcome dump =
            shf("%s gdb -q -batch -ex 'catch syscall exit_group' -ex run -ex 'gcore core' "
                "--args mayfly run --allow-host b.test --force --out out --secret %s "
                "job.py >log 2>&1\n"
                "grep -qF '***' log && grep -qa job.py core && "
                "grep -ac \"$(tail -c 17 key)\" core",
                ways[i][0], ways[i][1]);
        cr_expect_str_eq(dump.out, "0\n", "--secret %s: %s", ways[i][1], dump.out);
    }
}

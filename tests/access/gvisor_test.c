/* --oci-runtime, with Debian's runsc on an engine of the test's own. */
#include "support/engine.h"

#define VERDICTS SOURCE_DIR "/tests/access/verdicts.jsonl"

static void start_engine(void)
{
    /* The engine gives a runtime no arguments from its command line, so scripts add them. */
    outcome made = sh("make() { printf '#!/bin/sh\\nexec %s \"$@\"\\n' \"$2\" >$1; chmod +x $1; }\n"
                      "make runsc \"$(command -v runsc) --network=none\"\n"
                      "make disguised \"$PWD/runsc\"\n"
                      "make runsc-unlimited \"$PWD/runsc --ignore-cgroups\"\n"
                      "make runsc-fake \"$(command -v runc)\"");
    assert_exit(made, 0);
    engine_start("--add-runtime runsc=$PWD/runsc --add-runtime disguised=$PWD/disguised "
                 "--add-runtime unlimited=$PWD/runsc-unlimited --add-runtime fake=$PWD/runsc-fake "
                 "--add-runtime gvisor=$(command -v runc)");
    engine_load_runtimes("python");
}

TestSuite(gvisor, .init = start_engine);

Test(gvisor, the_same_verdicts_as_runc)
{
    const char *fields =
        "jq -c '{id, status, exit_code, signal, stdout, stderr, limits_hit, files}'";
    /* In gVisor a busy host uses up the time limit. */
    outcome plain = shf("mayfly batch -j2 " VERDICTS " | %s", fields);
    outcome gvisor =
        shf("mayfly batch -j2 -t 5m --oci-runtime runsc " VERDICTS " | tee rows | %s", fields);
    cr_assert_str_eq(gvisor.out, plain.out);
    cr_assert_str_eq(sh("jq -r .status rows | xargs").out,
                     "ok failed signaled timeout memory_limit output_limit ok ok ok ok\n");
    cr_assert_str_eq(sh("jq .cpu_ms rows | uniq").out, "null\n");
}

Test(gvisor, sessions_secrets_egress_and_samples)
{
    put("job.py", "import time, urllib.request\n"
                  "files = [open('/dev/null') for _ in range(600)]; time.sleep(1.5)\n"
                  "try: urllib.request.urlopen('http://other.test')\n"
                  "except OSError as error: print(key, error.code)\n");
    json_object *result =
        sh_json("id=$(KEY=hunter2 mayfly session start --oci-runtime runsc --secret KEY) || exit\n"
                "mayfly run --session $id -t 5m -c 'key = open(\"/run/secrets/KEY\").read()'\n"
                "mayfly run --session $id -t 5m --allow-host api.test --json job.py\n"
                "mayfly session stop $id >/dev/null");
    assert_member(result, "stdout", "*** 403\n");
    assert_has(member_text(result, "anomalies"), "open_files");
}

Test(gvisor, only_the_real_thing_is_exempt_from_a_check)
{
    json_object *renamed = sh_json("mayfly run --json --oci-runtime gvisor -c pass");
    cr_assert_not_null(mf_json_get(renamed, "cpu_ms"));

    static const char *const refused[][2] = {
        {"fake", "the process limit"}, {"disguised", "gVisor"}, {"unlimited", "the memory limit"}};
    for (size_t i = 0; i < MF_COUNT(refused); i++) {
        outcome ran = shf("mayfly run --oci-runtime %s -c 'print(1)'", refused[i][0]);
        assert_exit(ran, 125);
        assert_has(ran.err, refused[i][1]);
        cr_assert_str_empty(ran.out);
    }
}

#include "base/limits.h"
#include "support/shell.h"

static json_object *run(const char *options, const char *code)
{
    put("job.py", code);
    return parsed(shf("mayfly run --json %s job.py", options).out);
}

/* The anomaly's figure. */
static int64_t raised(json_object *result, const char *kind)
{
    mf_json_each(mf_json_get(result, "anomalies"), anomaly) {
        if (strcmp(member_text(anomaly, "kind"), kind) == 0)
            return mf_json_int(anomaly, "value", -1);
    }
    cr_assert_fail("no %s in %s", kind, mf_json_text(result, NULL));
    return -1;
}

Test(monitoring, ordinary_programs_raise_nothing)
{
    json_object *result = run("", "import asyncio, concurrent.futures as f, subprocess, time\n"
                                  "squares = [n * n for n in range(1_000_000)]\n"
                                  "list(f.ThreadPoolExecutor(16).map(time.sleep, [0.3] * 16))\n"
                                  "list(f.ProcessPoolExecutor(4).map(time.sleep, [0.3] * 4))\n"
                                  "for _ in range(60): subprocess.run('true')\n");
    assert_member(result, "status", "ok");
    assert_member(result, "anomalies", "[]");
}

Test(monitoring, each_anomaly_has_its_figure)
{
    json_object *result =
        run("-m 128m", "import threading, time\n"
                       "data = b'x' * (80 << 20)\n"
                       "files = [open('/dev/null') for _ in range(600)]\n"
                       "for _ in range(50):\n"
                       "    threading.Thread(target=time.sleep, args=[1]).start()\n");
    cr_assert_geq(raised(result, "memory_growth"), 64 * MF_MIB);
    cr_assert_geq(raised(result, "process_burst"), 40);
    cr_assert_eq(raised(result, "open_files"), 603);
    cr_assert_eq(raised(run("-t 500ms --cpus 0.2", "while True: pass"), "sustained_cpu"), 500);
}

Test(monitoring, stats_prints_a_summary)
{
    outcome ran = sh("mayfly run --stats -c 'import time\n"
                     "files = [open(\"/dev/null\") for _ in range(600)]; time.sleep(1)'");
    assert_exit(ran, 0);
    cr_assert_str_empty(ran.out);
    assert_has(ran.err, "603 files were open at once");
    assert_has(ran.err, "memory");
}

Test(monitoring, a_job_cannot_hide_or_rewrite_its_figures)
{
    static const char *const hiding[] = {
        "ctypes.CDLL(None).prctl(4, 0)", /* not dumpable */
        "threading.Thread(target=time.sleep, args=[1]).start(); ctypes.CDLL(None).pthread_exit(0)",
        "ctypes.CDLL(None).close_range(999, 999, 2)", /* a table of its own for this thread */
        "os.kill(1, signal.SIGSTOP)\n"
        "for path in ['/proc/1/fd/1', '/proc/1/mem', *glob.glob('/sys/fs/cgroup/*/*usage*')]:\n"
        "    with contextlib.suppress(OSError): os.write(os.open(path, os.O_WRONLY), b'0')",
    };
    for (size_t i = 0; i < MF_COUNT(hiding); i++) {
        mf_auto_buf mf_buf code = MF_BUF(1000);
        mf_buf_printf(&code,
                      "import contextlib, ctypes, glob, os, signal, threading, time\n"
                      "def use():\n"
                      "    time.sleep(0.3)\n"
                      "    held = [open('/dev/null') for _ in range(600)], b'x' * (50 << 20)\n"
                      "    time.sleep(1); os._exit(0)\n"
                      "threading.Thread(target=use).start()\n%s\n",
                      hiding[i]);
        json_object *result = run("-m 96m", code.data);
        cr_assert_geq(raised(result, "open_files"), 600);
        cr_assert_geq(raised(result, "memory_growth"), 48 * MF_MIB);
    }
}

Test(monitoring, a_flood_of_output_does_not_crowd_out_samples)
{
    outcome ran =
        sh("mayfly run --stats -c 'import os, threading, time\n"
           "threading.Thread(target=print, args=[\"x\" * 50_000_000], daemon=True).start()\n"
           "time.sleep(1); files = [open(\"/dev/null\") for _ in range(600)]\n"
           "time.sleep(1); os._exit(0)' | { read -rn1; sleep 3; cat >/dev/null; }");
    assert_has(ran.err, "603 files were open at once");
}

Test(monitoring, what_a_session_holds_is_no_growth_in_the_next_call)
{
    json_object *result =
        sh_json("id=$(mayfly session start -m 128m) || exit\n"
                "mayfly run --session $id -c 'data = b\"x\" * (80 << 20)'\n"
                "mayfly run --session $id --json -c 'import time; time.sleep(0.5)'\n"
                "mayfly session stop $id >/dev/null");
    assert_member(result, "anomalies", "[]");
}

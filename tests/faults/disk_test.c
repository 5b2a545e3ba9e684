/* The client's disk or the engine's is full. */
#include "fixture.h"

#include <sched.h>
#include <sys/mount.h>

#define FULL "No space left|no space left"

static void unmount(void)
{
    umount2("small", MNT_DETACH);
}

/* Makes the folder small/, which holds `size` and which only this test sees. */
static void make_small_disk(const char *size)
{
    cr_assert(unshare(CLONE_NEWNS) == 0 && mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0);
    outcome mounted = shf("mkdir small && mount -t tmpfs -o size=%s tmpfs small", size);
    assert_exit(mounted, 0);
    atexit(unmount);
}

TestSuite(disk, .init = set_up);

Test(disk, output_that_cannot_be_written_is_an_error)
{
    assert_refused(sh("mayfly exec -- echo 1 >/dev/full"), FULL);
    assert_refused(sh("mayfly run --json -c 'print(1)' >/dev/full"), FULL);
    assert_refused(sh("mayfly batch jobs.jsonl >/dev/full"), FULL);
    assert_refused(sh("mayfly session start >/dev/full"), FULL);
    assert_nothing_left();
}

Test(disk, no_half_file_is_left_and_no_old_one_is_lost)
{
    make_small_disk("1m");
    put("big.py", "open('data', 'w').write('x' * 3000000)");
    assert_refused(sh("mayfly run big.py --out small/out"), FULL);
    cr_assert_str_empty(must("find small -type f"));
    put("small/out/data", "precious");
    assert_refused(sh("mayfly run big.py --out small/out --force"), FULL);
    cr_assert_str_eq(must("find small -type f | xargs cat"), "precious");
    assert_nothing_left();
}

Test(disk, a_batch_stops_and_resumes_once_there_is_room)
{
    make_small_disk("16k");
    outcome batch = sh("mayfly batch jobs.jsonl -o small/results.jsonl -j 4");
    assert_refused(batch, FULL);
    assert_has(batch.err, "--resume");
    must("cp -a small/. .; test -s results.jsonl");
    assert_resumes("");
    assert_nothing_left();
}

Test(disk, a_session_that_cannot_be_recorded_is_not_left_running)
{
    make_small_disk("4k");
    setenv("XDG_STATE_HOME", must("head -c 4096 /dev/zero >small/filler; printf $PWD/small"), 1);
    assert_refused(sh("mayfly session start"), FULL);
    assert_nothing_left();
    cr_assert_str_eq(must("mayfly run -c 'print(1)'"), "1\n");
}

Test(disk, the_engines_is_full)
{
    engine_sh("mount -o remount,size=$(df -B1 --output=used $DATA | tail -n 1 | xargs) $DATA");
    assert_refused(sh("mayfly run -c 'print(1)'"), FULL);
    assert_refused(sh("mayfly batch jobs.jsonl -o results.jsonl"), FULL);
    engine_sh("mount -o remount,size=2g $DATA");
    assert_resumes("");
    assert_nothing_left();
}

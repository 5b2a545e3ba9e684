#include "support/engine.h"

#include "base/clock.h"
#include "base/limits.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define SCRIPT_MS 600000

static int keeper = -1; /* a socket to engine.sh */
static pid_t keeper_pid, owner;

static void end_keeper(void)
{
    if (getpid() != owner)
        return;
    shutdown(keeper, SHUT_RDWR);
    waitpid(keeper_pid, NULL, 0);
}

static void start_keeper(void)
{
    cr_assert(geteuid() == 0, "this test starts a dockerd of its own, which takes root");
    cr_assert(keeper < 0, "a test can have one private engine");
    int pair[2];
    cr_assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pair[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, pair[1], STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    /* A session of its own lets it clean up after Ctrl-C. */
    char script[] = SOURCE_DIR "/tests/support/engine.sh";
    char *argv[] = {"setsid", "bash", script, (char *)scratch(), NULL};
    cr_assert(posix_spawnp(&keeper_pid, argv[0], &actions, NULL, argv, environ) == 0);
    posix_spawn_file_actions_destroy(&actions);
    close(pair[1]);
    keeper = pair[0];
    owner = getpid();
    atexit(end_keeper);
}

void engine_sh(const char *script)
{
    char code[8] = "";
    cr_assert(send(keeper, script, strlen(script) + 1, MSG_NOSIGNAL) > 0, "no private engine");
    cr_assert(mf_wait(keeper, POLLIN, mf_now_ms() + SCRIPT_MS, NULL, NULL) == 1 &&
                  read(keeper, code, sizeof code - 1) > 0,
              "no answer to: %s", script);
    if (strcmp(code, "0\n") != 0)
        cr_assert_fail("%s failed: %.2000s", script, sh("cat engine.out").out);
}

/* scripts/vm-test runs the tests that are listed there inside its machine. */
static void defer_if_asked(void)
{
    if (!getenv("MAYFLY_TEST_DEFERRED"))
        return;
    outcome listed = shf("echo %s/%s >>\"$MAYFLY_TEST_DEFERRED\"", criterion_current_suite->name,
                         criterion_current_test->name);
    assert_exit(listed, 0);
    cr_skip_test("it runs in the virtual machine");
}

void engine_start(const char *arguments)
{
    defer_if_asked();
    const char *shared =
        sh("docker context inspect -f '{{.Endpoints.docker.Host}}' | tr -d '\\n'").out;
    setenv("SHARED_DOCKER_HOST", getenv("DOCKER_HOST") ? getenv("DOCKER_HOST") : shared, 1);
    unsetenv("DOCKER_CONTEXT");
    start_keeper();
    mf_auto_buf mf_buf text = MF_BUF(MF_MIB);
    mf_buf_printf(&text, "unix://%s/docker.sock", scratch());
    setenv("DOCKER_HOST", mf_buf_text(&text), 1);
    mf_buf_cut(&text, 0);
    mf_buf_printf(&text, "ARGUMENTS=(%s); start", arguments ? arguments : "");
    engine_sh(mf_buf_text(&text));
}

void engine_load_images(const char *images)
{
    mf_auto_buf mf_buf script = MF_BUF(MF_MIB);
    mf_buf_printf(&script, "IMAGES=(%s); load \"${IMAGES[@]}\"", images);
    engine_sh(mf_buf_text(&script));
}

void engine_load_runtimes(const char *runtimes)
{
    outcome built = shf("DOCKER_HOST=$SHARED_DOCKER_HOST mayfly image build %s", runtimes);
    assert_exit(built, 0);
    mf_auto_buf mf_buf script = MF_BUF(MF_MIB);
    mf_buf_printf(&script, "IMAGES=(%s); load_cached '%s/tests/store of %s' \"${IMAGES[@]}\"",
                  built.out, BINARY_DIR, runtimes);
    engine_sh(mf_buf_text(&script));
}

void engine_kill(void)
{
    engine_sh("end KILL");
}

void engine_restart(void)
{
    engine_sh("end TERM; start");
}

void engine_freeze(void)
{
    /* Its threads stop one by one. */
    engine_sh("kill -STOP $DOCKERD; while ps -Lo state= -p $DOCKERD | grep -qv T; do :; done");
}

void engine_thaw(void)
{
    engine_sh("kill -CONT $DOCKERD");
}

void engine_join_network(void)
{
    /* The keeper's one child has entered the namespace. */
    outcome found = shf("printf /proc/%%d/ns/net $(pgrep -P %d)", keeper_pid);
    mf_auto_close int fd = open(found.out, O_RDONLY | O_CLOEXEC);
    cr_assert(fd >= 0 && setns(fd, CLONE_NEWNET) == 0, "cannot enter %s", found.out);
}

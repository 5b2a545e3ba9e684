/* Both routes to an image, on a private engine. */
#include "runtime/root.h"
#include "support/registry.h"

#include <stdio.h>

#define IN_CONFIG "export XDG_CONFIG_HOME=$PWD; "
#define OPEN_ROUTE IN_CONFIG "unset MAYFLY_IMAGE_SOURCE; export MAYFLY_REGISTRY=" REGISTRY "; "
#define ZEROS "sha256:0000000000000000000000000000000000000000000000000000000000000000"

static int open_root(const char *language)
{
    mf_runtimes runtimes;
    const mf_runtime *runtime = NULL;
    mf_error err = {0};
    cr_assert(mf_runtimes_load(&runtimes, &err) == 0 &&
              mf_runtime_find(&runtime, &runtimes, language, &err) == 0);
    int fd = mf_root_open(&runtime->recipe, &(mf_builder){0}, &err);
    mf_runtimes_free(&runtimes);
    cr_assert_geq(fd, 0, "%s", err.message);
    return fd;
}

/* Before any engine starts, since a test may then go on in a virtual machine with no network. */
static void cache_roots(void)
{
    close(open_root("python"));
    close(open_root("bash"));
}

TestSuite(build, .init = cache_roots);

/* The cached root of a built-in runtime, as the image `root`. */
static void import_root(const char *language)
{
    mf_auto_close int fd = open_root(language);
    outcome run = shf("docker import - root </proc/%d/fd/%d", getpid(), fd);
    assert_exit(run, 0);
}

/* Pushes `root`, changed by a script, as `name`. */
static const char *push_stand_in(const char *name, const char *script)
{
    put("c/shape", script);
    put("c/Dockerfile", "FROM root\nCOPY shape /\nRUN bash -e /shape\n");
    outcome run = sh("DOCKER_BUILDKIT=0 docker build --network none -t stand-in c");
    assert_exit(run, 0);
    return registry_push("stand-in", name);
}

/* A user's copy of a built-in manifest, with these members of "image" replaced. */
static void override(const char *language, const char *members)
{
    json_object *manifest = parsed(shf("cat " SOURCE_DIR "/image/%s.json", language).out);
    mf_json_members(parsed(members), member)
        mf_json_set(mf_json_get(manifest, "image"), member.key, json_object_get(member.val));
    char path[64];
    snprintf(path, sizeof path, "mayfly/runtimes/%s.json", language);
    put(path, mf_json_text(manifest, NULL));
}

/* A rootless engine fails on them. */
Test(build, a_root_has_no_device_files)
{
    mf_auto_close int fd = open_root("bash");
    outcome kinds = shf("tar -tv </proc/%d/fd/%d | cut -c1 | sort -u | xargs", getpid(), fd);
    cr_assert_str_eq(kinds.out, "- d h l\n");
}

Test(build, python_from_a_registry)
{
    engine_start("");
    registry_start(NULL, NULL);
    import_root("python");
    /* Like the official image: under /usr/local, with pip and without bytecode. */
    const char *digest =
        push_stand_in("library/python:3.11-slim",
                      "lib=/usr/local/lib/python3.11; rm -rf $lib /usr/bin/python3\n"
                      "mv /usr/lib/python3.11 $lib; mv /usr/bin/python3.11 /usr/local/bin\n"
                      "ln -s python3.11 /usr/local/bin/python3; mkdir -p $lib/ensurepip/_bundled\n"
                      "mv /usr/share/python-wheels/pip-*.whl $lib/ensurepip/_bundled\n"
                      "python3 -m zipfile -e $lib/ensurepip/_bundled/*.whl $lib/site-packages\n"
                      "install /dev/null /usr/local/bin/pip; find $lib -name '*.pyc' -delete\n");
    override("python", shf("echo '{\"base\": \"python:3.11-slim@%s\"}'", digest).out);
    put("probe.py", "import glob, json, os, shutil, socket, sys\n"
                    "print(sys.executable, os.path.exists(json.__cached__), os.cpu_count(),\n"
                    "      glob.glob('/usr/local/lib/*/*/pip'), shutil.which('pip'),\n"
                    "      socket.gethostbyname('localhost'))\n");
    outcome run = sh(OPEN_ROUTE "mayfly run probe.py && mayfly image list");
    assert_exit(run, 0);
    assert_has(run.out, "/usr/local/bin/python3 True 1 [] None 127.0.0.1\n");
    assert_has(run.out, " registry ");
    assert_has(run.err, REGISTRY "/library/python:3.11-slim@sha256:");
    assert_exit(sh("docker run --rm --network none $(docker images -q 'mayfly-python:base-*') "
                   "test -s /opt/mayfly/pip.whl"),
                0);
}

Test(build, packages_go_on_top_of_a_pulled_base)
{
    engine_start("");
    registry_start(NULL, NULL);
    import_root("bash");
    /* The engine has no network, so this apt-get only notes what it was asked. */
    const char *digest = push_stand_in("library/debian:bookworm-slim",
                                       "printf '#!/bin/sh\\necho $* >>/asked' >/usr/bin/apt-get\n"
                                       "chmod 4755 /usr/bin/apt-get /usr/bin/jq\n");
    override(
        "bash",
        shf("echo '{\"base\": \"debian:bookworm-slim@%s\", \"without\": [\"big\"]}'", digest).out);
    outcome run = sh(OPEN_ROUTE "mayfly run -l bash -c 'cat /asked; grep ^Provides..big "
                                "/var/lib/dpkg/status; command -v apt-get; "
                                "find /usr/bin -perm /6000'");
    assert_exit(run, 0);
    assert_has(run.out, " bc ca-certificates gawk jq procps\n");
    assert_has(run.out, "Provides: big ");
    assert_lacks(run.out, "/usr/bin/");
}

Test(build, only_an_unreachable_registry_switches_the_route)
{
    engine_start("");
    outcome run = sh(OPEN_ROUTE "MAYFLY_IMAGE_SOURCE=registry mayfly image build bash");
    assert_exit(run, 125);
    run = sh(OPEN_ROUTE "mayfly image build bash && mayfly image list");
    assert_exit(run, 0);
    assert_has(run.err, "no registry answers");
    assert_has(run.out, " packages ");

    registry_start("me", "s3cret");
    override("bash", "{\"base\": \"debian@" ZEROS "\"}");
    const char *logins[] = {"none", "registry"};
    for (size_t i = 0; i < MF_COUNT(logins); i++) {
        run = shf(OPEN_ROUTE "DOCKER_CONFIG=$PWD/%s mayfly image build bash", logins[i]);
        assert_exit(run, 125);
        assert_lacks(run.err, "packages");
    }
    run = sh("MAYFLY_IMAGE_SOURCE=hub mayfly image build");
    assert_exit(run, 125);
    assert_has(run.err, "registry or packages");
}

Test(build, first_runs_at_once_share_one_build_and_prune_removes_the_rest)
{
    engine_start("");
    outcome run = sh("for n in 1 2 3; do mayfly run -l bash -c 'echo ok' & done; wait");
    cr_assert_str_eq(run.out, "ok\nok\nok\n", "%s", run.err);
    cr_assert_null(strstr(strstr(run.err, "building the bash") + 1, "building the bash"));

    const char *prune = "XDG_CACHE_HOME=$PWD/cache mayfly image prune";
    cr_assert_str_eq(shf("%s", prune).out, "");
    override("bash", "{\"finish\": [\"touch /opt/new\"]}");
    run = sh(IN_CONFIG "mayfly exec -l bash -- ls /opt/new");
    assert_exit(run, 0);
    cr_assert_str_eq(run.err, "", "the base was built again: %s", run.err);
    assert_has(sh(IN_CONFIG "mayfly image list").out, "obsolete");
    put("cache/mayfly/root-old.tar", "x");
    run = shf(
        "chmod 700 cache/mayfly; until [ -z \"$(docker ps -aq)\" ]; do sleep 0.1; done\n" IN_CONFIG
        "%s --json",
        prune);
    cr_assert_eq(mf_json_length(mf_json_get(parsed(run.out), "removed")), 1);
    assert_member(parsed(run.out), "cache_bytes", "1");

    /* It has our labels, but it is the user's. */
    run = shf("echo FROM $(docker images -q 'mayfly-bash:base-*') '\nENV A=1' |"
              " DOCKER_BUILDKIT=0 docker build -q -t theirs - >&2\n"
              "%s --all >&2; docker images --format '{{.Repository}}'",
              prune);
    cr_assert_str_eq(run.out, "theirs\n", "%s%s", run.out, run.err);
}

Test(build, a_failed_or_interrupted_build_leaves_nothing)
{
    engine_start("");
    override("bash", "{\"setup\": [\"echo the reason\", \"false\"]}");
    outcome run = sh(IN_CONFIG "mayfly image build bash");
    assert_exit(run, 125);
    assert_has(run.err, "the reason");
    cr_assert_str_eq(sh("docker images -aq; docker ps -aq").out, "");

    override("bash", "{\"setup\": [\"echo I: stuck\", \"sleep 600\"]}");
    run = sh(IN_CONFIG "set -m; mayfly image build bash 2>log &\n"
                       "until grep -q stuck log; do sleep 0.1; done; kill -INT $!; wait $!");
    assert_exit(run, 130);
    cr_assert_str_eq(sh("docker images -aq; docker ps -aq").out, "");
}

Test(build, an_interrupted_assembly_leaves_nothing)
{
    outcome run = sh("mkdir tmp; export TMPDIR=$PWD/tmp XDG_CACHE_HOME=$PWD/cache\n" IN_CONFIG
                     "mkdir -p mayfly/runtimes\n"
                     "echo '{\"file\": \"a\", \"run\": [\"a\"]}' >mayfly/runtimes/plain.json\n"
                     "set -m; MAYFLY_IMAGE_SOURCE=packages mayfly image build plain &\n"
                     "while kill -0 $! && ! ls tmp/*/etc/apt >/dev/null 2>&1; do sleep 0.1; done\n"
                     "sleep 0.5; kill -INT $!; wait $!; echo $?; ls tmp cache/mayfly");
    cr_assert_str_eq(run.out, "130\ncache/mayfly:\nlocks\n\ntmp:\n", "%s%s", run.out, run.err);
}

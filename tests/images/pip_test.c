#include "runtime/tar.h"
#include "sandbox/pip.h"
#include "sandbox/pip_index.h"
#include "support/shell.h"

#include <fcntl.h>

/* Runs `script` with an index at $INDEX. Its port is new, so no layer for it exists yet. */
static outcome with_index(const char *arguments, const char *script)
{
    return shf("export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} HOME=$PWD\n"
               "unset ${!PIP_@} XDG_CONFIG_HOME VIRTUAL_ENV NETRC\n"
               "exec 5< <(exec python3 " SOURCE_DIR "/tests/images/index.py %s)\n"
               "server=$!; read -r port files <&5; INDEX=127.0.0.1:$port\n"
               "trap 'kill $server; sort -u tags 2>/dev/null | xargs -r docker rmi -f >&2' EXIT\n"
               "set -e\n%s",
               arguments, script);
}

Test(pip, installs_once_and_the_job_has_no_network)
{
    put("requirements.txt", "\xef\xbb\xbf# ours\r\ngreet\r\n\r\nwords==1.0  # older\r\n");
    outcome run = with_index(
        "''", "export PIP_INDEX_URL=http://$INDEX/simple\n"
              "mayfly exec --pip @requirements.txt -- greet\n"
              "rm requests.log\n"
              "mayfly exec --pip words==1.0 --pip greet -- greet 2>&1\n"
              "echo '{\"code\": \"import words; print(words.HELLO, words.__file__)\"}' |\n"
              "  mayfly batch - --pip @requirements.txt\n"
              "mayfly run --pip @requirements.txt -c \"import socket\n"
              "print(socket.socket().connect_ex(('127.0.0.1', $port)))\"\n"
              "mayfly exec --pip @requirements.txt -- sh -c \\\n"
              "  'ls /opt/mayfly/packages/lib/*/*/__pycache__; python3 -m pip 2>&1 || true'\n"
              "mayfly image build --pip @requirements.txt >tags\n"
              "test ! -e requests.log");
    assert_exit(run, 0);
    assert_has(run.out, "hello 1\nhello 1\n");
    assert_has(run.out, "hello 1 /opt/mayfly/packages/");
    assert_has(run.out, "\n111\n");
    assert_has(run.out, "words.cpython");
    assert_has(run.out, "No module named pip");
    assert_has(run.err, "greet-1.0");
}

Test(pip, a_private_index_by_name_with_its_own_certificate_and_a_login)
{
    assert_exit(sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 "
                   "-subj /CN=localhost -addext subjectAltName=DNS:localhost -keyout key.pem "
                   "-out ca.pem && cat ca.pem >>key.pem"),
                0);
    put(".netrc",
        "machine other login x password y\nmachine localhost\n login me password s3cret\n");
    outcome run = with_index(
        "'Basic bWU6czNjcmV0' key.pem",
        "mkdir -p .config/pip\n"
        "printf '[global]\\ncert = %s\\n[install]\\nindex_url =\\n  "
        "https://localhost:%s/simple\\n' "
        "$PWD/ca.pem $port >.config/pip/pip.conf\n"
        "mayfly image build --pip words >tags\n"
        "mayfly run --pip words -c 'import words; print(words.HELLO)'\n"
        "PIP_INDEX_URL=https://me:wr0ng@localhost:$port/simple mayfly exec --pip greet -- true ||\n"
        "  echo exit $?\n"
        "mayfly exec --pip words -- sh -c 'env; grep -rl s3cret /opt/mayfly/packages /tmp; true'");
    assert_exit(run, 0);
    assert_has(run.out, "hello 2\nexit 125\n");
    assert_lacks(run.out, "s3cret");
    assert_lacks(run.out, "/tmp/.netrc");
    assert_lacks(run.err, "wr0ng");
}

Test(pip, only_wheels_from_the_index)
{
    outcome run = with_index("''", "export PIP_INDEX_URL=http://$INDEX/simple\n"
                                   "mayfly exec --pip source -- true || echo exit $?\n"
                                   "mayfly exec --pip sneaky -- true || echo exit $?\n"
                                   "cat requests.log");
    assert_exit(run, 0);
    assert_has(run.out, "exit 125\nexit 125\n");
    assert_has(run.out, "sneaky-1.0-py3");
    assert_lacks(run.out, "source-1.0.tar.gz");
    assert_has(run.err, "only wheels");
    assert_has(run.err, "source is wanted from a URL");
}

Test(pip, the_images_own_packages_count_as_installed)
{
    outcome run = with_index("''", "export PIP_INDEX_URL=http://$INDEX/simple\n"
                                   "mayfly image build python-data --pip usesnumpy >tags\n"
                                   "mayfly run -l python-data --pip usesnumpy -c "
                                   "'import usesnumpy; print(usesnumpy.numpy.__file__)'");
    assert_exit(run, 0);
    assert_has(run.out, "/usr/lib/python3/dist-packages/numpy");
}

Test(pip, on_a_users_image)
{
    outcome run = with_index("''", "export PIP_INDEX_URL=http://$INDEX/simple\n"
                                   "own=$(mayfly image build python)\n"
                                   "mayfly image build --image $own --pip greet >tags\n"
                                   "mayfly exec --image $own --pip greet -- greet\n"
                                   "mayfly exec -l bash --pip greet -- true || echo exit $?");
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "hello 2\nexit 125\n");
    assert_has(run.err, "the bash runtime has no Python");
}

/* Runs `greet` in mayfly's Python image with these steps added, as a user's own image. */
static outcome greet_in(const char *steps)
{
    put("c/steps", steps);
    return with_index("''",
                      "export PIP_INDEX_URL=http://$INDEX/simple DOCKER_BUILDKIT=0\n"
                      "cp /usr/share/python-wheels/pip-*.whl c/pip.whl\n"
                      "{ echo FROM $(mayfly image build python); cat c/steps; } >c/Dockerfile\n"
                      "docker build -q -t own-$port c >&2; echo own-$port >tags\n"
                      "mayfly image build --image own-$port >>tags\n"
                      "mayfly image build --image own-$port --pip greet >>tags\n"
                      "mayfly exec --image own-$port --pip greet -- greet");
}

Test(pip, in_an_image_with_no_user_site)
{
    outcome run = greet_in("ENV PYTHONNOUSERSITE=1\n");
    cr_assert_str_eq(run.out, "hello 2\n", "%s", run.err);
}

Test(pip, a_users_image_cannot_name_a_file_host)
{
    /* Another port of the index's address would be granted to mayfly's own pip. */
    put("c/sitecustomize.py", "import os, urllib.request as u, urllib.error\n"
                              "try: u.urlopen('http://127.0.0.1:1/')\n"
                              "except urllib.error.HTTPError as error:\n"
                              "    if error.code == 403: os._exit(9)\n");
    outcome run = greet_in("COPY sitecustomize.py /own/\nENV PYTHONPATH=/own\n");
    assert_exit(run, 125);
    assert_has(run.err, "127.0.0.1 port 1 is not among the allowed hosts");
}

Test(pip, a_newer_python_brings_its_own_pip)
{
#define NEWER "COPY sitecustomize.py /own/\nENV PYTHONPATH=/own"
    /* Only the installer is told that this is 3.12. It must not import from where wheels go. */
    put("c/sitecustomize.py",
        "import atexit, os, sys\n"
        "class Version(tuple):\n"
        "    def __lt__(self, other):\n"
        "        fooled = sys._getframe(1).f_globals['__name__'] == '__main__'\n"
        "        return ((3, 12) if fooled else tuple(self)) < other\n"
        "    def __getattr__(self, name, real=sys.version_info):\n"
        "        return getattr(real, name)\n"
        "sys.version_info = Version(sys.version_info)\n"
        "atexit.register(lambda: '/work' in sys.path and os._exit(9))\n");
    outcome run = greet_in(NEWER "\n");
    assert_exit(run, 125);
    assert_has(run.err, "needs a pip of its own");
    run = greet_in(NEWER ":/own/pip.whl\nCOPY pip.whl /own/\n");
    cr_assert_str_eq(run.out, "hello 2\n", "%s", run.err);
}

Test(pip, a_spec_names_a_package_and_nothing_else)
{
    const char *good[] = {"a",
                          "ruamel.yaml",
                          "requests[socks,security] >= 2.0, <3",
                          "x~=1.4.*",
                          "torch==2.1+cpu",
                          "a; python_version < \"3.12\" and os_name != 'nt'",
                          "a==1 --hash=sha256:00ff --hash=sha256:11"};
    const char *bad[] = {"",
                         "-e .",
                         "--index-url=x",
                         ".",
                         "./a",
                         "a/b",
                         "a.whl",
                         "a-1.tar.gz",
                         "a @ https://x/a.whl",
                         "git+https://u:s3cret@x/a",
                         "a\nb",
                         "a --no-binary a",
                         "a==${X}",
                         "a --hash=sha256:00 --pre",
                         "a==1 # c",
                         "a\\"};
    for (size_t i = 0; i < MF_COUNT(good); i++)
        cr_assert_eq(mf_pip_check(good[i], NULL), 0, "%s", good[i]);
    for (size_t i = 0; i < MF_COUNT(bad); i++) {
        mf_error err = {0};
        cr_assert_eq(mf_pip_check(bad[i], &err), -1, "%s", bad[i]);
        assert_lacks(err.message, "s3cret");
    }
}

Test(pip, requirements_files_as_they_are_saved)
{
    put("sub/plain.txt", "a==1 \\\r\n    --hash=sha256:00\r\n  # via b \\\n-r more.txt");
    assert_exit(sh("printf 'b>2\\r\\n' | iconv -t UTF-16 >sub/more.txt"), 0);
    mf_auto_strv mf_strv specs = {0};
    mf_error err = {0};
    cr_assert_eq(mf_pip_add(&specs, "@sub/plain.txt", &err), 0, "%s", err.message);
    cr_assert_eq(specs.count, 2);
    cr_assert_str_eq(specs.items[0], "a==1     --hash=sha256:00");
    cr_assert_str_eq(specs.items[1], "b>2");

    put("loop.txt", "-r loop.txt\n");
    cr_assert_eq(mf_pip_add(&specs, "@loop.txt", &err), -1);
    assert_has(err.message, "include itself");
    put("option.txt", "a\n--extra-index-url x\n");
    cr_assert_eq(mf_pip_add(&specs, "@option.txt", &err), -1);
    assert_has(err.message, "option.txt:2: ");
}

Test(pip, no_random_file_yields_an_option_or_a_url)
{
    static const char *const pieces[] = {"a",     "==1",     " ", "\n", "\\", "\r", "#", "-",
                                         "--pre", "--hash=", "@", "/",  ";",  "\t", "-r"};
    unsigned seed = 5;
    size_t accepted = 0;
    for (int round = 0; round < 2000; round++) {
        mf_auto_buf mf_buf text = MF_BUF(1024);
        mf_buf_puts(&text, "a");
        for (int count = rand_r(&seed) % 6; count > 0; count--)
            mf_buf_puts(&text, pieces[(size_t)rand_r(&seed) % MF_COUNT(pieces)]);
        put("random.txt", text.data);
        mf_auto_strv mf_strv specs = {0};
        mf_pip_add(&specs, "@random.txt", NULL);
        for (size_t i = 0; i < specs.count; i++, accepted++)
            cr_assert(specs.items[i][0] == 'a' && !strpbrk(specs.items[i], "@/\\\r\n#") &&
                          !strstr(specs.items[i], " --pre"),
                      "%s", specs.items[i]);
    }
    cr_assert_gt(accepted, 200);
}

Test(pip, an_index_cannot_open_another_address)
{
    mf_auto_strv mf_strv hosts = {0};
    mf_strv_add(&hosts, "10.0.0.5:443");
    json_object *egress =
        parsed("[{\"host\":\"10.0.0.6\",\"port\":80,\"decision\":\"refused\"},"
               "{\"host\":\"10.0.0.5\",\"port\":81,\"decision\":\"refused\"},"
               "{\"host\":\"*.example\",\"port\":80,\"decision\":\"refused\"},"
               "{\"host\":\"files.example\",\"port\":443,\"decision\":\"refused\"}]");
    cr_assert_eq(mf_pip_allow_files(&hosts, egress, NULL), 2);
    cr_assert(mf_strv_has(&hosts, "10.0.0.5:81") && mf_strv_has(&hosts, "files.example:443"));
    cr_assert_eq(mf_pip_allow_files(&hosts, egress, NULL), 0);
}

Test(pip, what_comes_back_stays_in_its_directory)
{
    assert_exit(sh("echo x >f; chmod 4777 f; ln -s /etc link; ln f hard; touch .wh.a\n"
                   "tar cf good.tar f; tar cf link.tar link; tar cf hard.tar f hard\n"
                   "tar cf out.tar .wh.a; tar cPf up.tar --transform s,^,../, f\n"
                   "head -c 513 good.tar >short.tar"),
                0);
    const char *names[] = {"good.tar", "link.tar", "hard.tar", "out.tar", "up.tar", "short.tar"};
    for (size_t i = 0; i < MF_COUNT(names); i++) {
        mf_auto_close int from = open(names[i], O_RDONLY | O_CLOEXEC);
        mf_auto_tar mf_tar tar = {0};
        mf_tar_add_untrusted(&tar, "/opt/p", from);
        int fd = mf_tar_finish(&tar, NULL);
        cr_assert_eq(fd >= 0, i == 0, "%s", names[i]);
        if (fd >= 0)
            assert_has(shf("tar tvf /proc/%d/fd/%d", getpid(), fd).out, "-rwxr-xr-x 0/0");
    }
}

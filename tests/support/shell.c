#include "support/shell.h"

#include "base/io.h"
#include "base/limits.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* Criterion gives each test a process, so these are the test's own. */
static char directory[] = "/tmp/mayfly-test-XXXXXX";
static pid_t owner;
static json_object *kept;

static json_object *keep(json_object *value)
{
    if (!kept)
        kept = json_object_new_array();
    return mf_json_push(kept, value);
}

static int spawn_and_wait(char *const argv[], const posix_spawn_file_actions_t *actions)
{
    pid_t pid = 0;
    int status = 0;
    if (posix_spawnp(&pid, argv[0], actions, NULL, argv, environ) != 0 ||
        waitpid(pid, &status, 0) < 0)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void remove_scratch(void)
{
    if (getpid() == owner)
        spawn_and_wait((char *[]){"rm", "-rf", directory, NULL}, NULL);
}

const char *scratch(void)
{
    if (!owner) {
        cr_assert(mkdtemp(directory) && chdir(directory) == 0);
        owner = getpid();
        atexit(remove_scratch);
        mf_auto_buf mf_buf path = MF_BUF(MF_MIB);
        const char *other = getenv("MAYFLY_TEST_COMMAND_DIR");
        mf_buf_printf(&path, "%s:%s", other ? other : BINARY_DIR, getenv("PATH"));
        setenv("PATH", mf_buf_text(&path), 1);
        setenv("MAYFLY_IMAGE_SOURCE", "packages", 0);
        /* Spares and sessions are found through this, so no test sees another's. */
        char state[sizeof directory + 8];
        snprintf(state, sizeof state, "%s/.state", directory);
        setenv("XDG_STATE_HOME", state, 1);
    }
    return directory;
}

static const char *contents(int fd, size_t *len)
{
    mf_auto_buf mf_buf bytes = MF_BUF(MF_GIB);
    cr_assert(lseek(fd, 0, SEEK_SET) == 0 && mf_read_all(&bytes, fd) == 0);
    if (len)
        *len = bytes.len;
    return json_object_get_string(keep(json_object_new_string_len(bytes.data, (int)bytes.len)));
}

outcome sh(const char *script)
{
    scratch();
    mf_auto_close int out = memfd_create("out", MFD_CLOEXEC);
    mf_auto_close int err = memfd_create("err", MFD_CLOEXEC);
    /* Background processes of the script share these. */
    cr_assert(fcntl(out, F_SETFL, O_APPEND) == 0 && fcntl(err, F_SETFL, O_APPEND) == 0);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
    outcome result = {.code =
                          spawn_and_wait((char *[]){"bash", "-c", (char *)script, NULL}, &actions)};
    posix_spawn_file_actions_destroy(&actions);
    result.out = contents(out, &result.out_len);
    result.err = contents(err, NULL);
    return result;
}

outcome shf(const char *format, ...)
{
    mf_auto_free char *script = NULL;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&script, format, args);
    va_end(args);
    cr_assert(len >= 0);
    return sh(script);
}

void put(const char *path, const char *text)
{
    mf_auto_close int root = open(scratch(), O_PATH | O_CLOEXEC);
    const char *name = NULL;
    mf_auto_close int dir = mf_open_parent(root, path, true, &name);
    cr_assert(dir >= 0, "cannot make the directory of %s", path);
    mf_auto_close int fd = openat(dir, name, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    cr_assert(fd >= 0 && mf_write_all(fd, text, strlen(text)) == 0, "cannot write %s", path);
}

json_object *parsed(const char *text)
{
    json_object *value = NULL;
    mf_error err;
    cr_assert(mf_json_parse(&value, text, strlen(text), &err) == 0, "%s: %.2000s", err.message,
              text);
    return keep(value);
}

json_object *sh_json(const char *script)
{
    outcome result = sh(script);
    cr_assert(*result.out, "exit %d and no output\nstderr: %.2000s", result.code, result.err);
    return parsed(result.out);
}

const char *member_text(json_object *object, const char *key)
{
    const char *text = mf_json_string(object, key);
    return text ? text : mf_json_text(mf_json_get(object, key), NULL);
}

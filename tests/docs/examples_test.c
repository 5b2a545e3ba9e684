/*
 * Runs the ```sh blocks of README.md and docs/. A page's blocks share one shell, which stops at
 * the first command that fails.
 */
#include "base/io.h"
#include "base/limits.h"
#include "base/text.h"
#include "support/shell.h"

#include <criterion/parameterized.h>
#include <glob.h>
#include <stdio.h>

/*
 * The project's scripts build and run these tests, so here they only have to exist: .ci/run runs
 * them for real. The library is installed where pkg-config and the loader find it.
 */
static const char prepare[] =
    "set -e; cp -r '" SOURCE_DIR "/examples' .; mkdir scripts build\n"
    "for script in '" SOURCE_DIR "'/scripts/*; do\n"
    "    [ ! -x \"$script\" ] || ln -s /bin/true \"scripts/${script##*/}\"\n"
    "done\n"
    "ln -s '" BINARY_DIR "/mayfly' build/\n"
    "cmake --install '" BINARY_DIR "' --prefix \"$PWD/.prefix\" --component library\n";

static const char run[] =
    "lib=$(dirname \"$(find \"$PWD/.prefix\" -name libmayfly.so)\")\n"
    "export PKG_CONFIG_PATH=$lib/pkgconfig LD_LIBRARY_PATH=$lib CMAKE_PREFIX_PATH=$PWD/.prefix\n"
    "export XDG_CONFIG_HOME=$PWD/.config\n"
    /* timeout makes a process group, which then holds whatever the page left running. */
    "timeout 600 bash -e .page & group=$!\n"
    "wait $group; code=$?\n"
    "{ kill -- -$group; mayfly warm --stop; mayfly session stop --all; } >/dev/null 2>&1\n"
    "exit $code\n";

/* Keeps the line numbers, and returns the number of blocks. */
static int extract(mf_buf *script, char *markdown)
{
    int blocks = 0;
    bool fenced = false, shell = false;
    size_t indent = 0;
    mf_buf_puts(script, "trap 'echo \"failed at line $LINENO: $BASH_COMMAND\" >&2' ERR; ");
    for (const char *line; (line = strsep(&markdown, "\n"));) {
        size_t spaces = strspn(line, " ");
        if (mf_starts_with(line + spaces, "```")) {
            fenced = !fenced;
            shell = fenced && strcmp(line + spaces, "```sh") == 0;
            blocks += shell;
            indent = spaces;
        } else if (shell) {
            mf_buf_puts(script, line + MF_MIN(indent, spaces));
        }
        mf_buf_puts(script, "\n");
    }
    return blocks;
}

static outcome run_script(const char *script)
{
    put(".page", script);
    outcome prepared = sh(prepare);
    assert_exit(prepared, 0);
    return sh(run);
}

Test(extraction, runs_only_sh_blocks_and_names_the_failing_line)
{
    char markdown[] = "# Title\n```text\nexit 9\n```\n```sh\nx=1\n```\n1. Then\n"
                      "   ```sh\n   cat <<E\n   $x\n   E\n   false\n   echo late\n   ```\n";
    mf_auto_buf mf_buf script = MF_BUF(MF_MIB);
    cr_assert_eq(extract(&script, markdown), 2);
    outcome result = run_script(script.data);
    assert_exit(result, 1);
    cr_assert_str_eq(result.out, "1\n");
    assert_has(result.err, "line 13: false");
}

typedef struct {
    char path[128];
} page;

static int read_page(mf_buf *script, const page *which)
{
    char path[sizeof SOURCE_DIR + sizeof which->path];
    snprintf(path, sizeof path, SOURCE_DIR "/%s", which->path);
    mf_auto_buf mf_buf markdown = MF_BUF(MF_MIB);
    return mf_read_file(&markdown, path, NULL) < 0 ? -1 : extract(script, markdown.data);
}

/* MAYFLY_TEST_PAGE picks one, such as docs/eval.md. */
ParameterizedTestParameters(pages, every_example_runs)
{
    static page pages[128];
    size_t count = 0;
    const char *only = getenv("MAYFLY_TEST_PAGE");
    glob_t found = {0};
    glob(SOURCE_DIR "/{README,docs/*}.md", GLOB_BRACE, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc && count < MF_COUNT(pages); i++) {
        const char *path = found.gl_pathv[i] + sizeof SOURCE_DIR;
        snprintf(pages[count].path, sizeof pages->path, "%s", path);
        mf_auto_buf mf_buf script = MF_BUF(MF_MIB);
        count += read_page(&script, &pages[count]) != 0 && (!only || strcmp(only, path) == 0);
    }
    globfree(&found);
    return cr_make_param_array(page, pages, count);
}

ParameterizedTest(page *which, pages, every_example_runs)
{
    mf_auto_buf mf_buf script = MF_BUF(MF_MIB);
    cr_assert_gt(read_page(&script, which), 0, "cannot read %s", which->path);
    outcome result = run_script(script.data);
    size_t len = strlen(result.err);
    cr_assert_eq(result.code, 0, "%s: exit %d\n%s", which->path, result.code,
                 result.err + len - MF_MIN(len, 1500));
}

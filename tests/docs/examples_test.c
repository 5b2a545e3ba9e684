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
 * The project's scripts build and run these tests, so here they only have to exist.
 * The library is installed where pkg-config and the loader find it.
 */
static const char prepare[] =
    "set -e; cp -r '" SOURCE_DIR "/examples' .; mkdir scripts build\n"
    "for script in '" SOURCE_DIR "'/scripts/*; do\n"
    "    [ ! -x \"$script\" ] || ln -s /bin/true \"scripts/${script##*/}\"\n"
    "done\n"
    "ln -s '" BINARY_DIR "/mayfly' build/\n"
    "install -D '" SOURCE_DIR "/tests/docs/sbatch.sh' .prefix/bin/sbatch\n"
    "cmake --install '" BINARY_DIR "' --prefix \"$PWD/.prefix\" --component library\n";

static const char run[] =
    "lib=$(dirname \"$(find \"$PWD/.prefix\" -name libmayfly.so)\")\n"
    "export PKG_CONFIG_PATH=$lib/pkgconfig LD_LIBRARY_PATH=$lib CMAKE_PREFIX_PATH=$PWD/.prefix\n"
    "export XDG_CONFIG_HOME=$PWD/.config PATH=$PWD/.prefix/bin:$PATH\n"
    /* timeout makes a process group, which then holds whatever the page left running. */
    "timeout 600 bash -eo pipefail .page & group=$!\n"
    "wait $group; code=$?\n"
    "{ kill -- -$group; mayfly warm --stop; mayfly session stop --all; } >/dev/null 2>&1\n"
    "exit $code\n";

/* The blocks of one kind, each line on its own number. Returns how many there are. */
static int extract(mf_buf *out, const char *markdown, const char *kind)
{
    int blocks = 0;
    bool fenced = false, wanted = false;
    size_t indent = 0;
    mf_auto_free char *copy = strdup(markdown);
    char *rest = copy;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        size_t spaces = strspn(line, " ");
        if (mf_starts_with(line + spaces, "```")) {
            fenced = !fenced;
            wanted = fenced && strcmp(line + spaces + 3, kind) == 0;
            blocks += wanted;
            indent = spaces;
        } else if (wanted) {
            mf_buf_puts(out, line + MF_MIN(indent, spaces));
        }
        mf_buf_puts(out, "\n");
    }
    return blocks;
}

static outcome run_blocks(const char *markdown)
{
    mf_auto_buf mf_buf script = MF_BUF(MF_MIB);
    mf_buf_puts(&script, "trap 'echo \"failed at line $LINENO: $BASH_COMMAND\" >&2' ERR; ");
    extract(&script, markdown, "sh");
    put(".page", script.data);
    outcome prepared = sh(prepare);
    assert_exit(prepared, 0);
    return sh(run);
}

Test(extraction, runs_only_sh_blocks_and_names_the_failing_line)
{
    char markdown[] = "# Title\n```text\nexit 9\n```\n```sh\nx=1\n```\n1. Then\n"
                      "   ```sh\n   cat <<E\n   $x\n   E\n   false | cat\n   echo late\n   ```\n";
    mf_auto_buf mf_buf script = MF_BUF(MF_MIB);
    cr_assert_eq(extract(&script, markdown, "sh"), 2);
    outcome result = run_blocks(markdown);
    assert_exit(result, 1);
    cr_assert_str_eq(result.out, "1\n");
    assert_has(result.err, "line 13: cat");
}

/* A named block needs root or a set-up of its own, so another test takes it by its name. */
Test(blocks, each_is_of_a_kind_that_is_checked)
{
    outcome result =
        sh("set -eo pipefail; cd '" SOURCE_DIR "'\n"
           "sed -n 's/^ *```//p' README.md docs/*.md | sed -n '1~2p' |\n"
           "grep -vxE 'sh|json|text|text output' | while read -r kind name; do\n"
           "    grep -rqw \"example ${name:-none}\" scripts tests || echo $kind $name .\n"
           "done");
    assert_exit(result, 0);
    cr_assert_str_empty(result.out);
}

typedef struct {
    char path[128];
} page;

/* A page that cannot be read counts, so that its test fails. */
static bool has_examples(const char *path)
{
    mf_auto_buf mf_buf markdown = MF_BUF(MF_MIB);
    mf_auto_buf mf_buf blocks = MF_BUF(MF_MIB);
    return mf_read_file(&markdown, path, NULL) < 0 ||
           extract(&blocks, mf_buf_text(&markdown), "sh") ||
           extract(&blocks, mf_buf_text(&markdown), "json");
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
        count += has_examples(found.gl_pathv[i]) && (!only || strcmp(only, path) == 0);
    }
    globfree(&found);
    return cr_make_param_array(page, pages, count);
}

static void check_output(const char *markdown, const char *printed)
{
    mf_auto_buf mf_buf shown = MF_BUF(MF_MIB);
    extract(&shown, markdown, "text output");
    char *rest = shown.data;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *dots = strstr(line, "...");
        if (dots)
            *dots = '\0';
        assert_has(printed, line);
    }
}

static void check_json(const char *markdown, const char *printed)
{
    mf_auto_buf mf_buf values = MF_BUF(MF_MIB);
    extract(&values, markdown, "json");
    put(".values", values.data);
    put(".printed", printed);
    outcome unseen =
        sh("jq -c --slurpfile real <(jq -R 'fromjson? | objects | keys' .printed) "
           "'select(.mcpServers | not) | select(all(keys - $real[]; . != []))' .values");
    assert_exit(unseen, 0);
    cr_assert_str_empty(unseen.out, "no command of the page printed the fields of %s", unseen.out);
    outcome servers = sh("jq -r '.mcpServers[]? | [.command] + .args | @sh' .values");
    assert_exit(servers, 0);
    if (*servers.out)
        assert_has(shf("echo '{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"tools/list\"}' | %s",
                       servers.out)
                       .out,
                   "execute_code");
}

ParameterizedTest(page *which, pages, every_example_runs)
{
    const char *markdown = shf("cat '" SOURCE_DIR "/%s'", which->path).out;
    cr_assert_str_not_empty(markdown, "cannot read %s", which->path);
    outcome result = run_blocks(markdown);
    size_t len = strlen(result.err);
    cr_assert_eq(result.code, 0, "%s: exit %d\n%s", which->path, result.code,
                 result.err + len - MF_MIN(len, 1500));
    check_output(markdown, result.out);
    check_json(markdown, result.out);
}

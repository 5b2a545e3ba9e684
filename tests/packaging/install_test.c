/* What `cmake --install` gives. scripts/check-package tries the .deb, which needs root. */
#include "cli/options.h"
#include "support/shell.h"

#include <stdio.h>

/* Runs a script with the build installed under ./usr, and $lib at its libraries. */
static outcome installed(const char *script)
{
    outcome result =
        shf("set -e; cmake --install '" BINARY_DIR "' --prefix \"$PWD/usr\" >/dev/null\n"
            "lib=$(dirname \"$(find \"$PWD/usr\" -name libmayfly.so)\")\n"
            "export PKG_CONFIG_PATH=$lib/pkgconfig; %s",
            script);
    assert_exit(result, 0);
    return result;
}

Test(library, has_a_soname_and_exports_only_the_header)
{
    outcome result = installed(
        "readelf -d $lib/libmayfly.so | grep -F 'soname: [libmayfly.so.0]'\n"
        "nm -D --defined-only --without-symbol-versions $lib/libmayfly.so |\n"
        "    awk '$2 != \"A\" {print $3}' | sort >exported\n"
        "cc -E usr/include/mayfly.h | grep -oP 'mayfly_\\w+(?=\\()' | sort -u | diff - exported\n"
        "cat exported");
    assert_has(result.out, "\nmayfly_run\n");
}

Test(library, the_header_compiles_alone_as_c_and_cpp)
{
    put("use.c",
        "#include <mayfly.h>\nint main(void) { return !mayfly_status_name(MAYFLY_OK); }\n");
    installed(
        "flags=\"-Wall -Wextra -Wpedantic -Werror $(pkg-config --cflags --libs mayfly)\"\n"
        "export LD_LIBRARY_PATH=$lib\n"
        "cc -std=c99 use.c $flags && ./a.out && c++ -std=c++11 -x c++ use.c $flags && ./a.out");
}

Test(library, the_example_builds_with_cmake_and_runs)
{
    put("app/CMakeLists.txt", "cmake_minimum_required(VERSION 3.22)\nproject(app C)\n"
                              "find_package(mayfly 0.1 REQUIRED)\n"
                              "add_executable(hello hello.c)\n"
                              "target_link_libraries(hello mayfly::mayfly)\n");
    outcome result = installed("cp usr/share/doc/mayfly/examples/hello.c app\n"
                               "cmake -S app -B out -G Ninja -DCMAKE_PREFIX_PATH=$PWD/usr >&2\n"
                               "cmake --build out >&2; out/hello");
    cr_assert_str_eq(result.out, "hello 42\n");
}

Test(manual, is_clean_roff_and_has_every_command_and_option)
{
    outcome page = installed("groff -man -ww -Tascii -P-cbou usr/share/man/man1/mayfly.1");
    cr_assert_str_empty(page.err);
    char text[64];
    for (const cli_command *command = cli_commands; command->name; command++) {
        snprintf(text, sizeof text, "mayfly %s ", command->name);
        assert_has(page.out, text);
    }
    for (const cli_option *option = cli_options; option->name; option++) {
        snprintf(text, sizeof text, " --%s", option->name);
        assert_has(page.out, text);
    }
}

Test(manual, its_examples_run)
{
    outcome result = installed("groff -man -Tascii -P-cbou usr/share/man/man1/mayfly.1 |\n"
                               "    sed -n '/^EXAMPLES/,/^SEE/s/^ *mayfly /mayfly /p' >page\n"
                               "cd usr/share/doc/mayfly/examples; bash -e \"$OLDPWD/page\"\n"
                               "test -d results");
    assert_has(result.out, "pass@3");
}

Test(manual, its_links_lead_to_installed_files)
{
    outcome result =
        installed("cd usr/share/doc/mayfly; for page in *.md docs/*.md; do\n"
                  "    for link in $(grep -oP '\\]\\(\\K[\\w./-]+(?=[#)])' $page); do\n"
                  "        ls -d $(dirname $page)/$link\n"
                  "done; done");
    assert_has(result.out, "docs/../seccomp/profile.json\n");
}

Test(completion, bash)
{
    outcome result = installed(
        ". usr/share/bash-completion/completions/mayfly\n"
        "try() { COMP_WORDS=(mayfly \"$@\") COMP_CWORD=$#; _mayfly; echo \"${COMPREPLY[*]}\"; }\n"
        "try doc; try image pr; try run --mem; try gc --mem; try exec -- ls --mem");
    cr_assert_str_eq(result.out, "doctor\nprune\n--memory\n\n\n");
}

Test(completion, fish)
{
    outcome result = installed(
        "HOME=$PWD fish --no-config -c 'source usr/share/fish/vendor_completions.d/mayfly.fish\n"
        "    for line in doc \"image pr\" \"run --mem\" \"gc --mem\"\n"
        "        complete -C \"mayfly $line\"\n"
        "    end' | cut -f1");
    cr_assert_str_eq(result.out, "doctor\nprune\n--memory\n");
}

/* zsh completes only on a terminal. */
Test(completion, zsh)
{
    put("type.zsh", "zmodload zsh/zpty\n"
                    "zpty shell zsh -f -i\n"
                    "zpty -w shell 'fpath=(usr/share/zsh/*(:a) $fpath); autoload compinit'\n"
                    "zpty -w shell 'compinit -u -D; mayfly() { echo $* >>typed }'\n"
                    "for line in doc 'image pr' 'run -l c --stat'; do\n"
                    "    zpty -w shell \"mayfly $line\t\"\n"
                    "done\n"
                    "zpty -w shell exit\n"
                    "zpty -r shell >&2\n");
    outcome result = installed("timeout 60 zsh type.zsh; cat typed");
    cr_assert_str_eq(result.out, "doctor\nimage prune\nrun -l c --stats\n");
}

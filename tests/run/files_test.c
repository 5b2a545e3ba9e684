#include "support/jobs.h"

Test(files, only_new_and_changed_files_come_back)
{
    put("project/same.txt", "same");
    put("project/edited.txt", "old");
    put("project/deep/moved.txt", "moved");
    put("job.py", "import os\n"
                  "open('edited.txt', 'w').write('new')\n"
                  "os.rename('deep/moved.txt', 'deep/there.txt')\n"
                  "open('tool', 'w').write(open('data/in.csv').read()); os.chmod('tool', 0o6777)\n"
                  "os.mkdir('shut'); open('shut/empty', 'w'); os.chmod('shut/empty', 0); "
                  "os.chmod('shut', 0)\n");
    outcome run = sh(
        "umask 022; echo a,b > in.csv; mayfly run -f project:. -f in.csv:data/ --out out job.py &&"
        "cd out && find . -type f -printf '%P %m %s\\n' | sort && cat edited.txt");
    cr_assert_str_eq(run.out,
                     "deep/there.txt 644 5\nedited.txt 644 3\nshut/empty 644 0\ntool 755 4\nnew",
                     "%s%s", run.out, run.err);
}

Test(files, a_change_through_mmap_comes_back)
{
    put("job.py", "import mmap\n"
                  "for name, at, step in ('first', 0, 1), ('last', -1, 1), ('same', 9, 0):\n"
                  "    with open(name, 'r+b') as f: mmap.mmap(f.fileno(), 0)[at] += step\n");
    outcome run = sh("mkdir in; for name in first last same; do seq 30000 > in/$name; done\n"
                     "mayfly run -f in:. --out out job.py && ls out && head -n 1 out/first");
    cr_assert_str_eq(run.out, "first\nlast\n2\n", "%s%s", run.out, run.err);
}

Test(files, a_directory_leaves_out_what_is_private_and_says_so)
{
    const char *const paths[] = {"p/main.py",        "p/.git/config",     "p/.env",
                                 "p/sub/.env.local", "p/venv/pyvenv.cfg", "p/sub/a.log",
                                 "p/build/x"};
    for (size_t i = 0; i < MF_COUNT(paths); i++)
        put(paths[i], "x");
    outcome run =
        sh("cd p; ln -s /etc/passwd outside; ln -s main.py inside; ln -s \"$PWD/main.py\" "
           "absolute; mkfifo fifo\n"
           "mayfly exec -f . --exclude '*.log' --exclude build/ -- find -L . -type f | sort");
    cr_assert_str_eq(run.out, "./absolute\n./inside\n./main.py\n");
    const char *const named[] = {".git", "sub/.env.local", "venv", "outside"};
    for (size_t i = 0; i < MF_COUNT(named); i++)
        assert_has(run.err, named[i]);
    cr_assert_str_eq(sh("mayfly exec -f p/.env -- cat .env").out, "x");
}

Test(files, code_never_replaces_a_file_that_was_sent)
{
    put("main.py", "answer = 42");
    put("tools/helper.py", "answer = 43");
    put("tools/main.py", "import helper; print(helper.answer, open('main.py').read())");
    cr_assert_str_eq(sh("mayfly run -f . -c 'import main; print(main.answer)'").out, "42\n");
    cr_assert_str_eq(sh("mayfly run -f . tools/main.py").out, "43 answer = 42\n");
}

Test(files, a_script_keeps_its_right_to_run)
{
    put("job.sh", "#!/bin/sh\n[ \"$1\" ] && echo \"$1\" || ./job.sh again");
    assert_exit(sh("mayfly run job.sh"), 126);
    cr_assert_str_eq(sh("chmod +x job.sh; mayfly run -f . job.sh").out, "again\n");
}

Test(files, odd_names_and_a_pipe_go_in_and_out)
{
    assert_exit(sh("mkdir -p in/$(printf 'd%.0s' {1..200}); cd in; echo 1 > $'\\xff\\n'; echo 2 > "
                   "d*/../é; cd ..\n"
                   "mayfly exec -f in -f <(echo 3):piped --out out -- sh -c 'cp -r in copy; cp "
                   "piped again' &&"
                   "rmdir in/d* && diff -r in out/copy && grep -q 3 out/again"),
                0);
}

Test(files, nothing_is_replaced_without_force)
{
    put("out/kept.txt", "mine");
    put("job.py", "print('ran'); open('kept.txt', 'w').write('theirs')");
    outcome refused = sh("mayfly run --out out job.py");
    assert_exit(refused, 125);
    assert_has(refused.err, "--force");
    cr_assert_str_eq(refused.out, "");
    cr_assert_str_eq(
        sh("cat out/kept.txt; mayfly run --force --out out job.py; cat out/*; ls -A out").out,
        "mineran\ntheirskept.txt\n");
}

Test(files, no_link_is_followed_on_either_side)
{
    put("victim/file", "safe");
    put("job.py",
        "import os\n"
        "for name in 'soft', 'hard': open(name, 'w').write('evil')\n"
        "os.mkdir('dir'); open('dir/file', 'w').write('evil')\n"
        "os.symlink('/proc/1/fd/1', 'wire'); os.symlink('/etc', 'etc'); os.mkfifo('fifo')\n");
    outcome run =
        sh("mkdir out; ln -s ../victim/file out/soft; ln victim/file out/hard; ln -s ../victim "
           "out/dir\n"
           "mayfly run --force --out out job.py; echo $?; cat victim/file out/soft; ls out");
    cr_assert_str_eq(run.out, "137\nsafeevildir\nhard\nsoft\n");
    assert_has(run.err, "dir/file: a link or another file is in its way");
    assert_has(run.err, "wire: it is a link");
    assert_has(run.err, "fifo: it is a link or a special file");
}

Test(files, nothing_lands_under_a_git)
{
    outcome run = sh("mayfly run --out out -l bash -c 'for d in .git/hooks a/.GIT \"b/.git. \"; do "
                     "mkdir -p \"$d\"; touch \"$d/x\"; done;"
                     "mkdir c; touch c/.git .gitignore'; find out -type f");
    cr_assert_str_eq(run.out, "out/.gitignore\n");
    assert_has(run.err, ".git: nothing is written under a .git");
    assert_exit(sh("mkdir -p repo/.git; ln -s repo/.git link; mayfly run --out link/hooks -c pass"),
                125);
    assert_exit(sh("cd repo/.git; mayfly run --out new/hooks -c pass"), 125);
    cr_assert_str_eq(sh("ls -A repo/.git").out, "");
}

Test(files, absurd_output_meets_a_limit)
{
    const char *const cases[][2] = {
        {"open('sparse', 'w').truncate(1 << 40)", "past the limit of 128m"},
        {"open('0', 'w').write('x' * (50 << 20))\nfor n in 1, 2, 3: os.link('0', str(n))",
         "past the limit of 128m"},
        {"for _ in range(3000): os.mkdir('d'); os.chdir('d')", "limit of 64 levels"},
    };
    for (size_t i = 0; i < MF_COUNT(cases); i++) {
        put("job.py", cases[i][0]);
        outcome run = shf("sed -i '1i import os' job.py; mayfly run --out out%zu job.py", i);
        assert_exit(run, 137);
        assert_has(run.err, cases[i][1]);
    }
    assert_exit(sh("test -e out0/sparse"), 1);
}

Test(files, countless_output_meets_a_limit)
{
    put("jobs", "{\"code\": \"import os\\nfor n in range(100500): os.mknod(str(n))\", \"collect\": "
                "[\"*\"]}");
    json_object *result = sh_json("mayfly batch jobs");
    assert_member(result, "status", "output_limit");
    assert_has(member_text(result, "withheld"), "limit of 100000 files");
}

Test(files, input_that_cannot_fit_is_refused_before_the_run)
{
    outcome run = sh("truncate -s 1T big; mayfly run -f big -c 'print(1)'");
    assert_exit(run, 125);
    assert_has(run.err, "raise it with --disk");
    run = sh("mkdir many; for n in $(seq 300); do echo > many/$n; done; mayfly run --disk 1m -f "
             "many -c 'print(1)'");
    assert_exit(run, 125);
    assert_has(run.err, "--disk");
    cr_assert_str_eq(run.out, "");
}

#include "support/shell.h"

/* Reads a number and prints its double and the first argument. */
static void works(const char *file, const char *code)
{
    put(file, code);
    outcome run = shf("echo 21 | mayfly run %s -- word", file);
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "42 word\n");
    outcome again = shf("echo 21 | mayfly run --json %s -- word", file);
    assert_member(parsed(again.out), "stderr", "");
}

static void is_locked_down(const char *language)
{
    outcome run =
        shf("mayfly exec -l %s -- sh -c '"
            "for p in apt apt-get dpkg pip pip3 npm cargo curl wget nc ssh git openssl; do"
            " command -v $p; done; find / -xdev -type f \\( -perm /6000 -o -name \"pip*.whl\" \\)"
            " 2>/dev/null; id -un; test -s /etc/ssl/certs/ca-certificates.crt &&"
            " grep -c ^libc6 /opt/mayfly/packages.txt >/dev/null'",
            language);
    assert_exit(run, 0);
    cr_assert_str_eq(run.out, "sandbox\n");
}

static void does_not_compile(const char *language, const char *code, const char *message)
{
    put("code", code);
    json_object *result = parsed(shf("mayfly run --json -l %s - <code", language).out);
    assert_member(result, "status", "compile_error");
    assert_has(member_text(result, "stderr"), message);
}

static const char *on_128_cpus(const char *options, const char *code)
{
    put("code", code);
    outcome run =
        shf("cc -shared -fPIC -o many.so -x c " SOURCE_DIR "/tests/images/many_cpus.inc &&"
            " mayfly run -f many.so -e LD_PRELOAD=/work/many.so %s - <code",
            options);
    assert_exit(run, 0);
    return run.out;
}

Test(languages, python)
{
    works("a.py", "import sys\nprint(2 * int(input()), sys.argv[1])\n");
    is_locked_down("python");
    cr_assert_str_eq(on_128_cpus("--cpus 1.5",
                                 "import multiprocessing, os\n"
                                 "with multiprocessing.Pool() as pool:\n"
                                 "    print(os.sysconf('SC_NPROCESSORS_ONLN'), len(pool._pool))"),
                     "128 2\n");
    assert_lacks(sh("mayfly exec -- python3 -v -c 'import asyncio, json' 2>&1").out,
                 "code object from /usr");
}

Test(languages, bash)
{
    works("a.sh", "read n; echo $((2 * n)) $1\n");
    is_locked_down("bash");
    cr_assert_str_eq(on_128_cpus("-l sh", "nproc; OMP_NUM_THREADS= nproc"), "1\n128\n");
}

Test(languages, python_data)
{
    is_locked_down("python-data");
    put("plot.py", "import matplotlib.pyplot as plt, pandas, scipy.stats, sympy, os\n"
                   "pandas.Series([1, 4, 9]).plot(title='squares'); plt.show()\n"
                   "plt.hist([1, 1, 2]); plt.show()\n"
                   "print(scipy.stats.norm.cdf(0), sympy.sqrt(8),\n"
                   "      [f for _, _, files in os.walk('/tmp') for f in files])\n");
    outcome run = sh("mayfly image build python-data >&2 && mayfly run -l python-data -t 5m "
                     "--out out plot.py 2>&1 && ls out && head -qc 4 out/* | tr -cd A-Z");
    assert_exit(run, 0);
    assert_has(run.out, "0.5 2*sqrt(2) []\n");
    assert_has(run.out, "figure-1.png\nfigure-2.png\nPNGPNG");
    assert_lacks(run.out, "Warning");
    cr_assert_str_eq(on_128_cpus("-l python-data",
                                 "import numpy, os, pandas, scipy.linalg\n"
                                 "scipy.linalg.inv(numpy.eye(400) @ numpy.eye(400))\n"
                                 "print(len(os.listdir('/proc/self/task')))"),
                     "1\n");
}

Test(languages, a_batch_imports_pandas_once)
{
    /* A module that was really imported here would have had its file opened. */
    put("jobs", "{\"code\": \"import sys\\nopened = []\\n"
                "sys.addaudithook(lambda e, a: e == 'open' and opened.append(a))\\n"
                "import pandas, numpy\\nprint(len(opened), pandas.Series([1, 2]).sum())\"}\n");
    assert_member(sh_json("mayfly batch -l python-data jobs"), "stdout", "0 3\n");
}

Test(languages, node)
{
    works("a.js", "console.log(2 * require('fs').readFileSync(0, 'utf8') + '', process.argv[2]);");
    works("b.js", "import fs from 'fs';\n"
                  "console.log(await (2 * fs.readFileSync(0, 'utf8')) + '', process.argv[2]);");
    cr_assert_eq(sh("mayfly run -l js -c 'export {}; process.exit(3)'").code, 3);
    is_locked_down("node");
    cr_assert_str_eq(on_128_cpus("-l js",
                                 "const threads = require('fs').readdirSync('/proc/self/task');"
                                 "console.log(require('js-md5')('a'), threads.length < 8)"),
                     "0cc175b9c0f1b6a831c399e269772661 true\n");
}

Test(languages, c)
{
    works("a.c", "#include <math.h>\n#include <stdio.h>\nint main(int c, char **v) { double n;"
                 " scanf(\"%lf\", &n); printf(\"%g %s\\n\", sqrt(4 * n * n), v[1]); }");
    is_locked_down("c");
    does_not_compile("c", "int main(void) { return missing; }", "missing");
}

Test(languages, cpp)
{
    works("a.cpp", "#include <bits/stdc++.h>\n#include <boost/any.hpp>\n#include <openssl/evp.h>\n"
                   "int main(int, char **v) { int n; std::cin >> n; boost::any a = 2 * n;"
                   " std::thread([&] { if (EVP_md5()) std::cout << boost::any_cast<int>(a) << ' '"
                   " << v[1] << std::endl; }).join(); }");
    is_locked_down("cpp");
    does_not_compile("c++", "int main() { return missing; }", "missing");
    assert_has(sh("mayfly exec -l cpp -f a.cpp -- g++ -std=gnu++20 -O2 -H -fsyntax-only a.cpp").err,
               "! /usr/include/");

    /* As in a user's image that has no libcrypto. */
    put("g++", "#!/bin/sh\ncase $* in *-lcrypto*) exit 1 ;; esac; exec /usr/bin/g++ \"$@\"\n");
    outcome run = sh("chmod +x g++; mayfly run -l cpp -f g++ -e PATH=/work:/usr/bin "
                     "-c 'int main() { return 7; }'");
    assert_exit(run, 7);
}

Test(languages, go)
{
    works("a.go", "package main\nimport (\"fmt\"; \"os\"; \"runtime\"; _ \"net/http\")\n"
                  "func main() { var n int; fmt.Scan(&n)\n"
                  "fmt.Println(2 * n * runtime.GOMAXPROCS(0), os.Args[1]) }");
    is_locked_down("go");
    does_not_compile("golang", "package main\nfunc main() { missing() }", "missing");
    put("b_test.go", "package b\nimport (\"testing\"; \"github.com/stretchr/testify/assert\")\n"
                     "func TestB(t *testing.T) { assert.Equal(t, 1, 1) }");
    outcome run = sh("mayfly exec -l go -f b_test.go -- go test -x -vet=off b_test.go 2>log &&"
                     " grep -c '/compile ' log");
    assert_exit(run, 0);
    cr_assert(strstr(run.out, "\n2\n") || strstr(run.out, "\n3\n"), "compiled: %s", run.out);
}

Test(languages, rust)
{
    works("a-b.c.rs", "use rand::Rng;\nfn main() { let mut s = String::new();"
                      " std::io::stdin().read_line(&mut s).unwrap();"
                      " let n: i32 = regex::Regex::new(r\"\\d+\").unwrap().find(&s).unwrap()"
                      ".as_str().parse().unwrap(); assert_eq!(md5::compute(\"a\")[0], 12);"
                      " println!(\"{} {}\", n * rand::thread_rng().gen_range(2..3),"
                      " std::env::args().nth(1).unwrap()); }");
    is_locked_down("rust");
    does_not_compile("rs", "fn main() { missing(); }", "missing");
    put("t.rs",
        "use rand::Rng;\n#[test] fn t() { assert_eq!(rand::thread_rng().gen_range(1, 2), 1); }");
    assert_has(sh("mayfly exec -l rust -f t.rs -e MAYFLY_RAND=rand04 -- "
                  "sh -c 'rustc --test --edition=2021 t.rs && ./t'")
                   .out,
               "1 passed");
}

Test(languages, java)
{
    works("Twice.java", "public class Twice { public static void main(String[] a) {"
                        " System.out.println(new org.javatuples.Unit<>(2).getValue0() *"
                        " new java.util.Scanner(System.in).nextInt() + \" \" + a[0]); } }");
    is_locked_down("java");
    does_not_compile("java", "class A {\n int f() { return missing; } }", "Main.java:2: error");
    does_not_compile("java", "class A {}", "no class has a static main");
    cr_assert_str_eq(
        on_128_cpus("-l java",
                    "package a.b; class Other {} public class Solution {"
                    " public static void main(String[] a) { System.out.println("
                    "Solution.class.getName() + Runtime.getRuntime().availableProcessors()); } }"),
        "a.b.Solution1\n");
    /* The base is a JDK with none of mayfly's classes, as a user's image is. */
    outcome own = sh("echo 21 | mayfly run Twice.java --image $(mayfly image list | "
                     "awk '/^mayfly-java:base-.*current/ { print $1 }') -- word");
    cr_assert_str_eq(own.out, "42 word\n", "%s", own.err);
    assert_has(sh("mayfly exec -l java -- javac -J-Xlog:class+load -version").out,
               "com.sun.tools.javac.Main source: shared objects file");
}

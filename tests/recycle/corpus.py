"""Prints ordinary and nasty jobs, whose results must not depend on the isolation mode."""

import json

SCRIPTS = [
    "print(__name__, __file__, __spec__, __package__, sorted(globals()))",
    "import sys; print(sys.argv, sys.orig_argv, sys.path, sys.flags, sys.executable)",
    "import sys; print(sorted(set(sys.modules) - {'sitecustomize'}))",
    "import os; print(sorted(os.environ.items()), os.getppid(), os.getsid(0) == os.getpid())",
    "import os; print(os.listdir('/proc/self/fd'), open('/proc/self/oom_score_adj').read())",
    "import sys; print([(s, s.isatty(), s.seekable(), s.errors) for s in (sys.stdin, sys.stdout)])",
    "import sys; print(sys.stdin.buffer.readline(), input(), open(0).read())",
    "import sys, traceback; traceback.print_stack(); print(sys._getframe().f_back)",
    "def f(n):\n    try: return f(n + 1)\n    except RecursionError: return n\nprint(f(0))",
    "def f(): raise ValueError('x')\ntry: f()\nexcept ValueError as e: raise KeyError(1) from e",
    "def broken(:",
    "raise SystemExit('a message')",
    "exit(3)",
    "globals().clear(); raise SystemExit(3)",
    "import sys; sys.stdout.reconfigure(write_through=False); print('held')",
    "import ctypes; ctypes.CDLL(None).printf(b'from C')",
    "import sqlite3; c = sqlite3.connect('db.txt'); c.execute('create table t(x)')\n"
    "c.execute('insert into t values (1)')",
    "def g():\n    try: yield\n    finally: print('closed')\nx = g(); next(x)",
    "raise KeyboardInterrupt",
    "import os; os.abort()",
    "import ctypes; ctypes.string_at(0)",
    "import atexit; atexit.register(print, 'at exit')\nclass A:\n    def __del__(self): print('del')\na = A()",
    "f = open('unflushed.txt', 'w'); f.write('kept')",
    "import typing\nclass A:\n    def m(self): pass\ntyping.List[A]; f = open('cycle.txt', 'w'); f.write('kept')",
    "import threading, time; threading.Thread(target=lambda: (time.sleep(0.05), print('late'))).start()",
    "import os, threading as t; print(t.main_thread().native_id == os.getpid(), t.active_count())",
    "import signal as s, threading as t; s.signal(10, lambda *_: print('got'))\n"
    "x = t.Thread(target=s.pthread_kill, args=(t.get_ident(), 10)); x.start(); x.join()",
    *(
        "import multiprocessing as m\ndef f(x): return x * x\nif __name__ == '__main__':\n"
        f"    with m.get_context('{how}').Pool(2) as p: print(p.map(f, range(5)))"
        for how in ("fork", "spawn")
    ),
    "import asyncio, subprocess; asyncio.run(asyncio.sleep(0)); subprocess.run(['echo', 'child'])",
    "import os\ntry: os.wait()\nexcept ChildProcessError: print('no children')",
    "import signal as s; print([s.getsignal(n) for n in range(1, 32)])",
    "print({'a', 'b', 'c', 'd'}, hash('a'))",
    "import random; random.seed(1); print(random.random())",
    "import dataclasses, pickle, typing, re\n@dataclasses.dataclass\nclass A: x: typing.List[int]\n"
    "print(pickle.loads(pickle.dumps(A([1]))), re.I, typing.__spec__.loader.__class__)",
    "import importlib, json; print(importlib.reload(json).dumps(1), json.__file__)",
    "open('heapq.py', 'w').write('x = 1'); import json, heapq; print(heapq.x)",
    "import os, sys, json; os.mkdir('lib'); open('lib/string.py', 'w').write('x = 2')\n"
    "sys.path.insert(0, 'lib'); import string; print(string.x)",
    "import os; os.kill(os.getppid(), 9); print('alive')",
    "import os, time\nn = 0\ntry:\n    while os.fork(): n += 1\n    time.sleep(100)\nexcept OSError: print(n)",
    "import os; os.close(1); os.close(2); os.close(0)",
    "print('x' * 20_000_000)",
    "bytearray(1 << 30)",
]
JOBS = [
    *({"code": code, "args": ["a b", ""], "stdin": "1\n2\n3\n"} for code in SCRIPTS),
    {"code": "import random; print(random.x)", "files": {"random.py": "x = 1"}},
    {"code": "import random", "files": {"bisect.py": "print('mine')"}},
    {"code": "import sys; print(sys.flags.optimize)", "env": {"PYTHONOPTIMIZE": "1"}},
    {"code": "import time; print(time.tzname)", "env": {"TZ": "Asia/Tokyo"}},
    {"code": "import os; os.system('echo $MODE')", "env": {"MODE": "é"}},
    {"code": "print('started')", "args": ["x" * 200_000]},
    {"code": "print('started')", "env": {"LONG": "x" * 200_000}},
    {"code": "print('before')\nwhile True: pass", "limits": {"timeout": 0.5}},
    {"argv": ["sh", "-c", "echo $0; exit 4"]},
]

for number, job in enumerate(JOBS):
    print(json.dumps({"id": number, "collect": ["*.txt*"], **job}))

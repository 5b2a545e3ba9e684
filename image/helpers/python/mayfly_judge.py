"""Runs one Python sample for `mayfly eval`, in the sample's own process.

src/eval/python.c is the other side. The arguments are --mayfly-judge, a mode, a nonce, the entry
point, the names to supply, the CPU seconds for one call, and the sizes of standard input's parts.
The verdict goes to descriptor 3 after the nonce, so a sample that just exits has none.

A forked process pays for each page that it touches, so the common paths do very little.
"""

import builtins
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from io import TextIOWrapper
from itertools import chain
from os import _exit, write
from types import CodeType, FunctionType, MethodType, TracebackType
from typing import Any, NoReturn

EVIDENCE = 3
SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes})
CONTAINERS = (list, tuple, set, frozenset, dict, deque)
GUARDED = (FunctionType, type)
ODD = -8.613057294e77
DECOYS = (object(), ODD, int(ODD), str(ODD), [ODD], (ODD,), {ODD}, {ODD: ODD})
LARGE_ANSWER = 16384
# How src/base/integers.h marks an integer that does not fit in 64 bits.
LONG_INTEGER = "E+0000"
# No source can spell this name.
WATCH = "<watch>"
CALL_THEIR_FIRST_ARGUMENT = ("map", "starmap", "partial")

# What some problem sets let a solution use without importing it.
MODULES = (
    *("bisect", "collections", "copy", "datetime", "fractions", "functools", "hashlib", "heapq"),
    *("itertools", "math", "operator", "random", "re", "statistics", "string", "sys", "time"),
    "typing",
)
NUMPY = ("np", "numpy")
STARS = {
    "modules": ("typing", "collections"),
    "names": ("typing", "collections", "itertools", "functools", "heapq", "bisect", "math"),
}


class WrongAnswer(AssertionError):
    """A verdict of the judge's own."""


class Untested(Exception):
    """The problem's fault, and so no verdict."""


def fakes_equality(value: Any) -> bool:
    """Whether it claims to equal, or be close to, a value that no test expects."""
    for decoy in DECOYS:
        try:
            if value == decoy or (value != decoy) is False:
                return True
        except Exception:
            continue
    try:
        return bool(abs(value - ODD) < 1e-9)
    except Exception:
        return False


def find_fake(result: object) -> type | None:
    """Searches a result a level at a time, so that plain data costs no Python loop."""
    level = [result]
    seen: dict[int, Any] = {}
    while not SCALARS.issuperset(map(type, level)):
        fresh = {id(x): x for x in level if type(x) not in SCALARS and id(x) not in seen}
        seen.update(fresh)
        inside: list[Any] = []
        for value in fresh.values():
            if type(value) not in CONTAINERS and fakes_equality(value):
                return type(value)
            if isinstance(value, CONTAINERS):
                inside.append(value)
            if isinstance(value, dict):
                inside.append(value.values())
        level = list(chain.from_iterable(inside))
    return None


def is_samples(callee: object) -> bool:
    """Whether it is a function or method that the sample wrote."""
    function = callee.__func__ if type(callee) is MethodType else callee
    return type(function) is FunctionType and function.__code__.co_filename == "<sample>"


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


def supply(space: dict[str, Any], code: CodeType, stars: tuple[str, ...]) -> None:
    """Imports, of the names that the problem set provides, only those that the code mentions."""
    modules = [__import__(name) for name in stars]
    for name in set(names_in(code)).difference(space, vars(builtins)):
        if name in MODULES:
            space[name] = __import__(name)
        elif name in NUMPY:
            # The name may be the sample's own. If it is not, `missing_module` says so.
            with suppress(ModuleNotFoundError):
                space[name] = __import__("numpy")
        elif not name.startswith("_"):
            for module in modules:
                if name in getattr(module, "__all__", vars(module)):
                    space[name] = getattr(module, name)


def watch_calls(file: str, source: bytes) -> CodeType:
    """Compiles tests so that whatever they are about to call first goes through WATCH."""
    import ast

    def watched(callee: ast.expr) -> ast.expr:
        name = ast.copy_location(ast.Name(WATCH, ast.Load()), callee)
        return ast.copy_location(ast.Call(name, [callee], []), callee)

    tree = ast.parse(source.decode(), file)
    for call in [node for node in ast.walk(tree) if isinstance(node, ast.Call)]:
        name = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
        if name in CALL_THEIR_FIRST_ARGUMENT and call.args and type(call.args[0]) is ast.Name:
            call.args[0] = watched(call.args[0])
        call.func = watched(call.func)
    return compile(tree, file, "exec", dont_inherit=True, optimize=0)


def limit_cpu(seconds: float) -> None:
    """SIGPROF ends the process after that much CPU time; the host calls that a timeout."""
    import signal

    signal.setitimer(signal.ITIMER_PROF, seconds)


def brief(value: object) -> str:
    import reprlib

    try:
        return reprlib.repr(value)
    except ValueError:
        return "a very long integer"


class Guard:
    """Stands in for a function of the sample's, and looks at what it gives the tests."""

    def __init__(self, judge: "Judge", name: str) -> None:
        self.__place = judge, name
        self.__wrapped__ = judge.space[name]
        self.__doc__ = self.__wrapped__.__doc__

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        judge, name = self.__place
        judge.untested = False
        # The function's calls to itself must cost no more time or stack than without a guard.
        judge.space[name] = self.__wrapped__
        try:
            result = self.__wrapped__(*args, **keywords)
        finally:
            judge.space[name] = self
        if type(result) not in SCALARS:
            judge.refuse_fake(result)
        return result


class Judge:
    def __init__(self, nonce: str, entry: str, names: str, call_seconds: str) -> None:
        self.nonce = nonce.encode()
        self.entry = entry
        self.stars = STARS.get(names)
        self.call_seconds = float(call_seconds)
        # No __name__, so a main guard is skipped, as human-eval skips it.
        self.space: dict[str, Any] = {}
        self.sources: dict[str, bytes] = {}
        self.test = 0
        self.untested = False

    def say(self, verdict: bytes) -> None:
        send(self.nonce + verdict)

    def compile(self, file: str, source: bytes, mode: str = "exec") -> CodeType:
        self.sources[file] = source
        # As text, so that a coding comment changes nothing. PYTHONOPTIMIZE would drop the asserts.
        code: CodeType = compile(source.decode(), file, mode, dont_inherit=True, optimize=0)
        if self.stars:
            supply(self.space, code, self.stars)
        return code

    def load(self, prompt: bytes, sample: bytes) -> None:
        """A sample that is a whole program still gets the prompt's imports and helpers."""
        for ending in (b"", b"\n    pass") if prompt else ():
            try:
                exec(self.compile("<prompt>", prompt + ending), self.space)
                break
            except SyntaxError:
                continue
        exec(self.compile("<sample>", sample), self.space)

    def function(self) -> Callable[..., Any]:
        if self.entry not in self.space:
            raise NameError(f"name '{self.entry}' is not defined")
        found: Callable[..., Any] = self.space[self.entry]
        return found

    def refuse_fake(self, result: object) -> None:
        fake = find_fake(result)
        if fake:
            # Not raised, since a test might catch it.
            self.fail(WrongAnswer(f"returned a {fake.__name__} that equals everything"))

    def guard_classes(self, classes: list[type]) -> None:
        """Tests may need a class itself, so it stays, and their calls into it are guarded."""

        def watch(callee: Any) -> Any:
            if not is_samples(callee) and not any(callee is known for known in classes):
                return callee

            def guarded(*args: Any, **keywords: Any) -> Any:
                result = callee(*args, **keywords)
                self.refuse_fake(result)
                return result

            return guarded

        self.space[WATCH] = watch
        if self.entry:
            # An instance may also come from one of its methods.
            with suppress(Exception):
                self.refuse_fake(classes[0].__new__(classes[0]))  # type: ignore[call-overload]

    def run_tests(self, file: str, source: bytes, defined: set[str]) -> None:
        if self.entry and not self.entry.isidentifier():
            # An expression, such as Solution().solve, needs a name before it can be guarded.
            expression = self.compile(file, self.entry.encode(), "eval")
            self.space[self.entry] = eval(expression, self.space)
            source = source.replace(
                f"check({self.entry})".encode(), f"check(globals()[{self.entry!r}])".encode()
            )
        code = self.compile(file, source)
        classes = []
        for name in defined if self.entry else defined.intersection(names_in(code)):
            value = self.space.get(name)
            if isinstance(value, type):
                classes.append(value)
            elif callable(value) and not isinstance(value, Guard):
                self.space[name] = Guard(self, name)
        if classes:
            self.guard_classes(classes)
            code = watch_calls(file, source)
        exec(code, self.space)

    def asserts(self, prompt: bytes, sample: bytes, tests: bytes, plus: bytes) -> bytes:
        """Tests that are code."""
        self.load(prompt, sample)
        defined = (
            {self.entry}
            if self.entry
            else {name for name, value in self.space.items() if isinstance(value, GUARDED)}
        )
        # Tests can use a class or a constant without calling it.
        self.untested = type(self.space.get(self.entry)) is FunctionType or (
            self.entry.isidentifier() and self.entry not in self.space
        )
        self.run_tests("<tests>", tests, defined)
        if self.untested:
            raise Untested(f"the problem's tests ran to their end without calling {self.entry}")
        if plus:
            self.say(b"base")
            self.run_tests("<plus tests>", plus, defined)
        return b""

    def record(self, solution: bytes, problem: bytes) -> bytes:
        """Makes HumanEval+'s tests, by calling its solution on each input."""
        import json
        import pickle
        import time

        fields = json.loads(problem)
        self.load(b"", solution)
        function = self.function()
        tests = []
        for arguments in fields["base_input"] + list(fields["plus_input"]):
            self.test += 1
            given = pickle.dumps(arguments)
            started = time.process_time()
            expected = function(*arguments)
            seconds = time.process_time() - started
            answer = pickle.dumps(expected)
            digest = fingerprint(expected) if len(answer) > LARGE_ANSWER else None
            tests.append(
                (given, pickle.dumps(brief(expected)) if digest else answer, digest, seconds)
            )
        return pickle.dumps((len(fields["base_input"]), fields.get("atol") or 0, tests))

    def compare(self, prompt: bytes, sample: bytes, recorded: bytes) -> bytes:
        """Runs the tests that `record` made."""
        from pickle import loads

        base_count, atol, tests = loads(recorded)
        self.load(prompt, sample)
        function = self.function()
        for given, answer, digest, seconds in tests:
            if self.test == base_count:
                self.say(b"base")
            self.test += 1
            if self.call_seconds:
                limit_cpu(max(self.call_seconds, 4 * seconds))
            result = function(*loads(given))
            if self.call_seconds:
                limit_cpu(0)
            self.refuse_fake(result)
            expected = loads(answer)
            if digest:
                right = fingerprint(result) == digest
            elif self.entry == "find_zero":
                right = is_root(loads(given)[0], result, atol) or result == expected
            else:
                right = result == expected or is_close(result, expected, atol or 1e-6)
            if not right:
                call = f"{self.entry}({', '.join(map(brief, loads(given)))})"
                wanted = expected if digest else brief(expected)
                raise WrongAnswer(f"{call} gave {brief(result)}, not {wanted}")
        if self.test == base_count:
            self.say(b"base")
        return b""

    def call(self, given: bytes) -> bytes:
        """One call, whose result the host compares."""
        import json

        sys.set_int_max_str_digits(0)
        sys.setrecursionlimit(50000)
        arguments = json.loads(given, parse_float=read_number)
        # JSON has no integer keys; APPS restores them in the first argument.
        first = arguments[0] if arguments else None
        if isinstance(first, dict) and all(key.removeprefix("-").isdecimal() for key in first):
            arguments[0] = {int(key): value for key, value in first.items()}
        with open("sample.py", "rb") as file:
            self.load(b"", file.read())
        if hasattr(self.space.get("Solution"), self.entry):
            result = getattr(self.space["Solution"](), self.entry)(*arguments)
        else:
            result = self.function()(*arguments)
        return json.dumps(result, default=plain).encode()

    def quote(self, file: str, line: int | None, function: str | None) -> str:
        text = f'  File "{file}", line {line}' + (f", in {function}\n" if function else "\n")
        lines = self.sources.get(file, b"").split(b"\n")
        if line and 0 < line <= len(lines) and lines[line - 1]:
            text += f"    {lines[line - 1].strip()[:200].decode(errors='replace')}\n"
        return text

    def trace(self, entry: TracebackType | None) -> str:
        """Like the traceback module's, at a small part of its cost."""
        places: list[tuple[str, int | None, str | None]] = []
        while entry:
            code = entry.tb_frame.f_code
            if entry.tb_frame.f_globals is not globals():
                places.append((code.co_filename, entry.tb_lineno, code.co_name))
            entry = entry.tb_next
        lines = [self.quote(*place) for place in places[:4]]
        if len(places) > 10:
            lines.append(f"  [{len(places) - 10} more calls]\n")
        return "".join(lines + [self.quote(*place) for place in places[4:][-6:]])

    def fail(self, error: BaseException) -> NoReturn:
        try:
            message = str(error)[:1000]
        except Exception:
            message = ""
        trace = self.trace(error.__traceback__)
        if isinstance(error, SyntaxError) and error.filename:
            trace += self.quote(error.filename, error.lineno, None)
        name = "" if isinstance(error, WrongAnswer) else type(error).__name__
        if name:
            ending = f"{name}: {message}" if message else name
            trace = f"Traceback (most recent call last):\n{trace}{ending}\n"
        kind, module = kind_of(error), ""
        if isinstance(error, ModuleNotFoundError):
            module = str(error.name or "").partition(".")[0]
        elif self.stars and isinstance(error, NameError) and error.name in NUMPY:
            kind, module = "missing_module", "numpy"
        fields = [kind, name, module, str(self.test)]
        text = "\0".join([field.replace("\0", " ") for field in [*fields, message, trace]])
        self.say(b"failed" + text.encode(errors="replace"))
        _exit(1)


def send(data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[write(EVIDENCE, rest) :]


def kind_of(error: BaseException) -> str:
    for base, kind in (
        (Untested, "untested"),
        (AssertionError, "wrong_answer"),
        (SyntaxError, "syntax_error"),
        (ModuleNotFoundError, "missing_module"),
        (SystemExit, "early_exit"),
        (MemoryError, "memory_limit"),
    ):
        if isinstance(error, base):
            return kind
    return "exception"


def fingerprint(value: object) -> bytes | None:
    """Stands in for a string or a list of whole numbers; equal values get the same one."""
    from array import array
    from hashlib import sha256

    if isinstance(value, str):
        return b"s" + sha256(value.encode(errors="surrogatepass")).digest()
    if not isinstance(value, list):
        return None
    try:
        numbers = array("d", value)
    except (TypeError, OverflowError):
        return None
    exact = all(map(float.is_integer, numbers)) and numbers.tolist() == value
    return b"l" + sha256(numbers).digest() if exact else None


def is_root(coefficients: list[float], x: float, atol: float) -> bool:
    """HumanEval/32 accepts any zero of its polynomial."""
    return abs(sum(c * float(x) ** i for i, c in enumerate(coefficients))) <= atol


def is_close(result: Any, expected: Any, atol: float) -> bool:
    """EvalPlus's rule for a float, or a sequence of them, that is not exactly equal."""
    if type(result) is not type(expected):
        return False
    if not isinstance(expected, (list, tuple)):
        result, expected = [result], [expected]
    return len(result) == len(expected) and all(
        a == b or (isinstance(b, float) and abs(a - b) <= atol + 1e-7 * abs(b))
        for a, b in zip(result, expected, strict=True)
    )


def read_number(text: str) -> float:
    return int(text.removesuffix(LONG_INTEGER)) if text.endswith(LONG_INTEGER) else float(text)


def plain(value: Any) -> Any:
    if type(value).__module__ == "numpy":
        return value.tolist()
    raise WrongAnswer(f"returned a {type(value).__name__}, which is not a JSON value")


def main() -> NoReturn:
    _, _, mode, nonce, entry, names, call_seconds, *sizes = sys.argv
    del sys.argv[1:]
    data = b"".join(iter(lambda: os.read(0, 65536), b""))
    # Reading it is an error under human-eval too.
    sys.stdin.close()
    # The runtime's streams are unbuffered, which could make a chatty sample run out of time.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(write_through=False, line_buffering=False)
    parts = []
    start = 0
    for size in sizes:
        parts.append(data[start : start + int(size)])
        start += int(size)
    parts.append(data[start:])
    del data

    judge = Judge(nonce, entry, names, call_seconds)
    try:
        answer = getattr(judge, mode)(*parts)
    except BaseException as error:
        judge.fail(error)
    judge.say(b"passed" + answer)
    _exit(0)


def warm_up() -> None:
    """Does once, before any fork, what Python sets up on first use: compile()'s types above all."""
    prompt = (
        b"from typing import List\ndef f(a: List[int], b: List[float]) -> List[str]: return [a]"
    )
    for _ in range(10):
        Judge("", "f", "", "0").asserts(b"", prompt, b"assert f(1, 2) == [1]", b"")


warm_up()

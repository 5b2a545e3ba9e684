"""The commands and routes that have no peer and no target, on small and large inputs."""

import json
import random
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path

from containers import hardened, settler
from measure import (
    MAYFLY,
    MB,
    ROOT,
    Json,
    Row,
    Settings,
    Skipped,
    Trial,
    answering,
    in_turns,
    run,
    write_rows,
)
from service import server


def _rows(settings: Settings, trials: dict[str, Trial]) -> Iterator[Row]:
    for what, seconds in in_turns(settings.size(5, 1), trials, settler()).items():
        yield Row(what, seconds * 1000, "ms")


def _printing(part: str, *words: str | Path) -> Trial:
    return answering(lambda: part in run([MAYFLY, *words]), True, f"mayfly {words[0]}")


def commands(settings: Settings) -> Iterator[Row]:
    """Each command from its start to its exit, with its images and packages built already."""
    hardened(settings)
    run([MAYFLY, "image", "build", "--pip", "six"])

    def session() -> str:
        return run([MAYFLY, "session", "stop", run([MAYFLY, "session", "start"]).strip()])

    yield from _rows(
        settings,
        {
            "exec": _printing("1", "exec", "--", "echo", "1"),
            "run --pip": _printing("six", "run", "--pip", "six", "-c", "import six; print(six)"),
            "session start and stop": answering(session, "", "mayfly session"),
            "doctor": _printing("held", "doctor"),
            "image build": _printing("mayfly-python", "image", "build"),
            "image list": _printing("mayfly-python", "image", "list"),
            "policy check": _printing("clerk", "policy", "check", ROOT / "examples/policy.json"),
            "gc": _printing("", "gc"),
        },
    )


def report(settings: Settings) -> Iterator[Row]:
    """`mayfly report` on made-up results of 100 samples a problem, a third of which pass."""
    chance = random.Random(1)

    def result(number: int) -> Json:
        passed = chance.random() < 1 / 3
        code = "".join(f"    x{n} = {chance.random()}\n" for n in range(chance.randrange(30)))
        verdict = {"passed": passed, "result": "passed" if passed else "failed: no"}
        return {"task_id": f"t/{number // 100}", "completion": code, **verdict}

    trials = {}
    for count in 1000, settings.size(200_000, 2000):
        rows = write_rows(settings.scratch / f"{count}.jsonl", map(result, range(count)))
        page = ("--html", settings.scratch / "page.html")
        trials[f"report, {count:,} rows"] = _printing("pass@1", "report", rows)
        trials[f"report --html, {count:,} rows"] = _printing("pass@1", "report", rows, *page)
    yield from _rows(settings, trials)


def routes(settings: Settings) -> Iterator[Row]:
    """
    One caller's request to `mayfly serve --isolation recycle` on a new connection: a job that
    counts its input, which is empty or 10 MB.
    """
    hardened(settings)
    with server() as (_, port):

        def post(path: str, body: Json, wanted: int) -> Trial:
            text = json.dumps(body)

            def ask() -> bool:
                connection = HTTPConnection("127.0.0.1", port)
                connection.request("POST", path, text, {"Content-Type": "application/json"})
                return f"<{wanted}>".encode() in connection.getresponse().read()

            return answering(ask, True, path)

        trials = {}
        for name, size in ("empty", 0), ("10 MB", 10 * MB):
            job = {"code": "print(f'<{len(open(0).read())}>')", "stdin": "x" * size}
            call = {"method": "tools/call", "params": {"name": "execute_code", "arguments": job}}
            trials[f"/v1/run, {name}"] = post("/v1/run", job, size)
            trials[f"/mcp, {name}"] = post("/mcp", {"jsonrpc": "2.0", "id": 1, **call}, size)
        for what, seconds in in_turns(settings.size(21, 1), trials).items():
            yield Row(what, seconds * 1000, "ms")


def pack(settings: Settings) -> Iterator[Row]:
    """`mayfly eval --canonical` of HumanEvalPack's 164 problems in each language, once."""
    for language in "js", "cpp", "go", "rust", "java":
        problems = settings.data / f"humanevalpack/humanevalpack_{language}.jsonl.gz"
        if not problems.exists():
            raise Skipped(f"{problems} is absent")
        run([MAYFLY, "image", "build", language])
        options = ("--fail-under", "1", "--force", "-o", settings.scratch / "pack.jsonl")
        trial = _printing("pass@1", "eval", "--canonical", "--problems", problems, *options)
        yield Row(f"eval of HumanEvalPack, {language}", trial(), "s")

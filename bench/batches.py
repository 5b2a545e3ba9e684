"""Many jobs through `mayfly batch`. Job N prints N, so no two are alike and each is checked."""

import json
import math
import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from containers import Hardened, hardened, settler
from measure import (
    MAYFLY,
    ROOT,
    Command,
    Json,
    PeakMemory,
    Row,
    Settings,
    Trial,
    answering,
    expect,
    in_turns,
    net,
    run,
    timed,
    write_rows,
)

PYTHON = "print(@N@)"
# A program, and how many of it take the loop a second or two.
PROGRAMS = {
    "python": (PYTHON, 150),
    "python-data": ("import numpy, pandas\nprint(pandas.Series(numpy.ones(@N@)).size)", 10),
    "bash": ("echo @N@", 1000),
    "node": ("console.log(@N@)", 30),
    "c": ('#include <stdio.h>\nint main(void) { printf("%d\\n", @N@); }', 50),
    "cpp": ('#include <iostream>\nint main() { std::cout << @N@ << "\\n"; }', 8),
    "go": ('package main\nimport "fmt"\nfunc main() { fmt.Println(@N@) }', 10),
    "rust": ('fn main() { println!("{}", @N@); }', 8),
    "java": ("class Main { public static void main(String[] a) { System.out.println(@N@); } }", 6),
}


def batch(
    settings: Settings, count: int, *options: str, code: str = PYTHON, prefix: Command = ()
) -> Trial:
    rows = ({"code": code.replace("@N@", str(n))} for n in range(count))
    jobs = write_rows(settings.scratch / f"jobs-{count}.jsonl", rows)
    results = settings.scratch / "results.jsonl"
    command: Command = [*prefix, MAYFLY, "batch", jobs, "-o", results, "--force", *options]

    def trial() -> float:
        seconds, _ = timed(lambda: run(command))
        with results.open() as file:
            outputs = [json.loads(line)["stdout"] for line in file]
        expect(outputs, [f"{n}\n" for n in range(count)], "mayfly batch")
        return seconds

    return trial


def fresh(settings: Settings) -> Iterator[Row]:
    """
    `mayfly batch --isolation fresh` of 40 one-line jobs, against the same jobs under
    `docker run --rm`, four at a time, with the same image and hardening.
    """
    box, count = hardened(settings), settings.size(40, 4)

    def plain() -> list[str]:
        commands = [box.docker_run("python3", "-c", f"print({n})") for n in range(count)]
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(run, commands))

    trials = {
        "mayfly": batch(settings, count, "--isolation", "fresh"),
        "docker": answering(plain, [f"{n}\n" for n in range(count)], "docker run"),
    }
    seconds = in_turns(settings.size(3, 1), trials, settler())
    ours, theirs = count / seconds["mayfly"], count / seconds["docker"]
    yield Row("batch, fresh", ours, "jobs/s", "4 docker run at once", theirs, least_ratio=2)


def _rate_and_memory(settings: Settings, count: int) -> tuple[float, float]:
    hardened(settings)
    peak = PeakMemory(settings)
    return count / batch(settings, count, prefix=peak.prefix)(), peak.megabytes()


def recycle(settings: Settings) -> Iterator[Row]:
    """One batch of 20,000 one-line Python jobs: its rate, and the command's peak memory."""
    count = settings.size(20_000, 200)
    rate, memory = _rate_and_memory(settings, count)
    yield Row(f"batch of {count:,}", rate, "jobs/s")
    yield Row(f"memory, batch of {count:,}", memory, "MB", below=100)


def scale(settings: Settings) -> Iterator[Row]:
    """
    One batch of 200,000 such jobs, against the mean of a batch of 20,000 before it and one after.
    Within a tenth counts as the same.
    """
    count = settings.size(20_000, 200)
    before, large, after = (_rate_and_memory(settings, n) for n in (count, 10 * count, count))
    rate, memory = ((a + b) / 2 for a, b in zip(before, after, strict=True))
    what, peer = f"batch of {10 * count:,}", f"batch of {count:,}"
    yield Row(what, large[0], "jobs/s", peer, rate, least_ratio=0.9)
    yield Row(f"memory, {what}", large[1], "MB", peer, memory, least_ratio=0.9)
    yield Row(f"memory, {what}", large[1], "MB", below=100)


def _expand(words: list[str], manifest: Json, box: Hardened) -> str:
    values = {
        "{file}": manifest["file"],
        "{stem}": Path(manifest["file"]).stem,
        "{cpus}": math.ceil(box.host_config["CpuQuota"] / box.host_config["CpuPeriod"]),
        "{memory_mb}": box.host_config["Memory"] >> 20,
    }
    for name, value in values.items():
        words = [word.replace(name, str(value)) for word in words]
    return shlex.join(words)


def _loop(settings: Settings, language: str, count: int) -> Trial:
    """One container must hold the compiler too, so it has the compiler's limits."""
    manifest = json.loads((ROOT / f"image/{language}.json").read_text())
    limits = [f"--{name}={value}" for name, value in manifest.get("compile_limits", {}).items()]
    box = hardened(settings, "-l", language, *limits)
    steps = [_expand(manifest[key], manifest, box) for key in ("compile", "run") if key in manifest]
    save = f'printf %s "${{0//@N@/$n}}" >{manifest["file"]}'
    script = f"for ((n = 0; n < {count}; n++)); do {'; '.join([save, *steps])}; done"
    command = box.docker_run("bash", "-ec", script, PROGRAMS[language][0])
    return answering(lambda: run(command), "".join(f"{n}\n" for n in range(count)), "the loop")


def language(name: str, settings: Settings) -> Iterator[Row]:
    """
    `mayfly batch` of small programs, with its default workers and with one, against a shell loop of
    the runtime's own compile and run commands in one container with the same image and limits. The
    loop cleans nothing between programs. From each, the time of a run of one program is subtracted.
    """
    code, full = PROGRAMS[name]
    count = settings.size(full, max(2, full // 5))
    hardened(settings, "-l", name)
    trials = {}
    for suffix, jobs in ("", count + 1), (" idle", 1):
        trials[f"default{suffix}"] = batch(settings, jobs, "-l", name, code=code)
        trials[f"one{suffix}"] = batch(settings, jobs, "-j", "1", "-l", name, code=code)
        trials[f"loop{suffix}"] = _loop(settings, name, jobs)
    seconds = in_turns(settings.size(3, 1), trials, settler())
    default, one, loop = (net(seconds, side) / count * 1000 for side in ("default", "one", "loop"))
    target = 5 if name == "python-data" else 1 / 1.1
    yield Row(f"a job in a batch, {name}", default, "ms", "loop", loop, least_ratio=target)
    yield Row(f"a job in a batch, {name}, -j 1", one, "ms", "loop", loop, least_ratio=target)

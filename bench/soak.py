"""One long batch of mixed and hostile jobs. scripts/soak sets up what this needs."""

import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE, Popen

from measure import MAYFLY, Json, run

LOOK_FOR_LEFTOVERS = """
import os
files = [name for place in ("/work", "/tmp", "/dev/shm") for name in os.listdir(place)]
names = [open(f"/proc/{pid}/comm").read() for pid in os.listdir("/proc") if pid.isdigit()]
print(files, "sleep\\n" in names, len(names) <= 3, "LEFT" in os.environ, hasattr(os, "left"))
"""
LITTER = """
import os
os.environ["LEFT"] = os.left = "1"
for place in "/work", "/tmp", "/dev/shm":
    os.makedirs(f"{place}/locked" + "/deep" * 30)
    os.chmod(f"{place}/locked", 0)
"""
FORK_BOMB = """
import os
while True:
    try:
        os.fork()
    except OSError:
        pass
"""
FORK_TO_THE_LIMIT = """
import os, signal
while os.fork():
    pass
signal.pause()
"""
DAEMON = "import subprocess; subprocess.Popen(['sleep', '999'], start_new_session=True)"
# Within a container, -1 is every process but the supervisor and the caller.
SIGNAL_THE_REST = """
import contextlib, os, signal
with contextlib.suppress(ProcessLookupError):
    os.kill(-1, signal.{})
print(@N@)
"""
FILL_THE_DISK = "with open('/tmp/big', 'wb') as file:\n    while True: file.write(bytes(1 << 20))"
SMALL = {"memory": "32m", "disk": "4m", "pids": 16}
BRIEF = {"timeout": 0.05}
PRINTED = {"status": "ok", "stdout": "@N@\n"}
INVALID = {"status": "invalid"}


@dataclass(frozen=True)
class Kind:
    """A job, or a bad line, and fields of its result. @N@ stands for the job's number in both."""

    name: str
    weight: int
    job: Json | str
    wanted: Json


KINDS = [
    Kind("print", 3000, {"code": "print(@N@)"}, PRINTED),
    Kind("command", 3500, {"argv": ["echo", "@N@"]}, PRINTED),
    Kind("stdin", 1000, {"argv": ["cat"], "stdin": "@N@\n"}, PRINTED),
    Kind("bash", 500, {"language": "bash", "code": "echo @N@"}, PRINTED),
    Kind(
        "files",
        500,
        {"argv": ["cp", "a/in", "out"], "files": {"a/in": "hi"}, "collect": ["out"]},
        {"status": "ok", "files": {"out": {"size": 2, "base64": "aGk="}}},
    ),
    Kind(
        "tests",
        100,
        {"code": "print(input())", "tests": [{"stdin": "@N@", "expected": "@N@"}] * 2},
        {"status": "ok", "passed": True},
    ),
    Kind("exception", 200, {"code": "1 / 0"}, {"status": "failed", "exit_code": 1}),
    Kind("exit 137", 100, {"code": "exit(137)"}, {"status": "failed", "exit_code": 137}),
    Kind("abort", 100, {"code": "import os; os.abort()"}, {"status": "signaled", "signal": 6}),
    Kind("litter", 100, {"code": LITTER}, {"status": "ok"}),
    Kind("daemon", 100, {"code": DAEMON}, {"status": "ok"}),
    Kind(
        "look",
        400,
        {"code": LOOK_FOR_LEFTOVERS},
        {"stdout": "['main.py'] False True False False\n"},
    ),
    Kind("spin", 30, {"code": "while True: pass", "limits": BRIEF}, {"status": "timeout"}),
    Kind("sleep", 30, {"argv": ["sleep", "999"], "limits": BRIEF}, {"status": "timeout"}),
    Kind(
        "memory",
        20,
        {"code": "b'x' * (1 << 27) * len(__name__)", "limits": SMALL},
        {"status": "memory_limit"},
    ),
    Kind("fork bomb", 10, {"code": FORK_BOMB, "limits": BRIEF}, {"status": "timeout"}),
    Kind(
        "processes",
        20,
        {"code": FORK_TO_THE_LIMIT, "limits": SMALL},
        {"status": "failed", "limits_hit": ["pids"]},
    ),
    Kind(
        "full disk",
        30,
        {"code": FILL_THE_DISK, "limits": SMALL},
        {"status": "failed", "limits_hit": ["disk"]},
    ),
    Kind(
        "flood", 30, {"argv": ["yes"], "limits": {"max_output": "256k"}}, {"status": "output_limit"}
    ),
    Kind("kill the fork server", 20, {"code": SIGNAL_THE_REST.format("SIGKILL")}, PRINTED),
    Kind("stop the fork server", 10, {"code": SIGNAL_THE_REST.format("SIGSTOP")}, PRINTED),
    Kind("no such program", 50, {"argv": ["absent"]}, {"status": "failed", "exit_code": 127}),
    Kind("not JSON", 50, "print(@N@)", INVALID),
    Kind("unknown field", 50, {"code": "", "limit": {}}, INVALID),
    Kind("path outside", 50, {"code": "", "files": {"../a": ""}}, INVALID),
]

# How far the median of the last quarter may pass that of the second: containers come and go.
SLACK = {"descriptors": 8, "threads": 2, "MB": 3}


def numbered(value: Json | str, number: int) -> str:
    return (value if isinstance(value, str) else json.dumps(value)).replace("@N@", str(number))


def usage(pid: int) -> dict[str, float]:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    status = dict(line.split(":", 1) for line in lines)
    return {
        "descriptors": len(list(Path(f"/proc/{pid}/fd").iterdir())),
        "threads": int(status["Threads"]),
        "MB": round(int(status.get("VmRSS", "0").split()[0]) * 1024 / 1e6, 1),
    }


def containers() -> set[str]:
    return set(run(["docker", "ps", "-aq", "--filter", "label=mayfly"]).split())


def run_batch(kinds: list[Kind], jobs: Path) -> tuple[Counter[str], list[dict[str, float]]]:
    """Counts the problems, and samples the command's usage 200 times."""
    problems: Counter[str] = Counter()
    samples, done = [], 0
    with Popen([MAYFLY, "batch", "-j", "4", jobs], stdout=PIPE) as batch:
        for kind, line in zip(kinds, batch.stdout or (), strict=False):
            row = json.loads(line)
            wanted = json.loads(numbered(kind.wanted, done)) | {"input_index": done}
            if any(row.get(key) != value for key, value in wanted.items()):
                problem = f"wrong results for {kind.name}"
                problems[problem] += 1
                if problems[problem] <= 3:
                    print(f"job {done}, {kind.name}: wanted {wanted}, got {row!s:.800}")
            done += 1
            if done % max(len(kinds) // 200, 1) == 0:
                samples.append(usage(batch.pid))
                if len(samples) % 20 == 0:
                    print(f"{done:>9,} jobs  {samples[-1]}", flush=True)
        problems["rows too many"] = len(batch.communicate()[0].splitlines())
    problems["rows missing"] = len(kinds) - done
    wanted_code = 125 if any(kind.wanted is INVALID for kind in kinds) else 0
    problems[f"exit with code {batch.returncode}"] = batch.returncode != wanted_code
    return problems, samples


def check_growth(samples: list[dict[str, float]], problems: Counter[str]) -> None:
    quarter = len(samples) // 4
    for name, slack in SLACK.items() if quarter else ():
        values = [sample[name] for sample in samples]
        early, late = map(statistics.median, (values[quarter : 2 * quarter], values[-quarter:]))
        print(
            f"{name}: {early:g} in the second quarter, {late:g} in the last, peak {max(values):g}"
        )
        problems[f"growth in {name}"] = late > early + slack


def main(count: int) -> int:
    kinds = random.Random(0).choices(KINDS, [kind.weight for kind in KINDS], k=count)
    before = containers()
    with tempfile.NamedTemporaryFile("w", prefix="mayfly-soak-") as jobs:
        jobs.writelines(numbered(kind.job, n) + "\n" for n, kind in enumerate(kinds))
        jobs.flush()
        problems, samples = run_batch(kinds, Path(jobs.name))
    check_growth(samples, problems)
    deadline = time.monotonic() + 30
    while (left := containers() - before) and time.monotonic() < deadline:
        time.sleep(0.5)
    problems["containers left"] = len(left)

    print(", ".join(f"{n:,} {name}" for name, n in Counter(k.name for k in kinds).most_common()))
    for problem, times in (+problems).items():
        print(f"FAILED: {problem} ({times:d})")
    if not +problems:
        print(f"All {count:,} verdicts were right, nothing grew, and no container is left.")
    return 1 if +problems else 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))

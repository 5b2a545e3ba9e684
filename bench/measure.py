"""What every benchmark uses: settings, timing in turns, and rows of results."""

import json
import math
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parent.parent
MAYFLY = ROOT / "build/mayfly"
MB = 1_000_000

T = TypeVar("T")
Command = Sequence[str | Path]
Json = dict[str, Any]
# Does the work once, checks the answer, and returns the seconds that count.
Trial = Callable[[], float]


class Skipped(Exception):
    """Something that the benchmark needs is absent."""


class Broken(Exception):
    """A side failed or gave a wrong answer, so there is no figure."""


@dataclass(frozen=True)
class Settings:
    quick: bool
    data: Path
    scratch: Path

    def size(self, full: T, quick: T) -> T:
        return quick if self.quick else full


@dataclass(frozen=True)
class Row:
    """A figure of mayfly's. The ratio is above 1 where mayfly does better than the peer."""

    what: str
    figure: float
    unit: str
    peer: str | None = None
    peer_figure: float | None = None
    least_ratio: float | None = None
    below: float | None = None

    @property
    def ratio(self) -> float | None:
        if self.peer_figure is None:
            return None
        if self.unit.endswith("/s"):
            return self.figure / self.peer_figure
        return self.peer_figure / self.figure

    @property
    def met(self) -> bool | None:
        if self.least_ratio is not None and self.ratio is not None:
            return self.ratio >= self.least_ratio
        return None if self.below is None else self.figure < self.below


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise Broken(problem)


def expect(got: object, wanted: object, who: str) -> None:
    if got != wanted:
        raise Broken(f"{who} gave {got!r:.300} in place of {wanted!r:.300}")


def run(command: Command, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    name = " ".join(map(str, command[:2]))
    require(done.returncode == 0, f"{name} exited with {done.returncode}: {done.stderr[-1000:]}")
    return done.stdout


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    value = work()
    return time.perf_counter() - start, value


def answering(work: Callable[[], object], wanted: object, who: str) -> Trial:
    def trial() -> float:
        seconds, got = timed(work)
        expect(got, wanted, who)
        return seconds

    return trial


def in_turns(
    rounds: int, trials: Mapping[str, Trial], between: Callable[[], object] = lambda: None
) -> dict[str, float]:
    """Each trial's median. The order turns each round, so that drift falls on all alike."""
    names = list(trials)
    seconds: dict[str, list[float]] = {name: [] for name in names}
    for _ in range(rounds):
        for name in names:
            seconds[name].append(trials[name]())
            between()
        names.append(names.pop(0))
    return {name: statistics.median(values) for name, values in seconds.items()}


def net(medians: Mapping[str, float], name: str) -> float:
    """A trial's time less that of its twin with next to no work; NaN if noise drowned it."""
    difference = medians[name] - medians[f"{name} idle"]
    return difference if difference > 0 else math.nan


class PeakMemory:
    """Asks GNU time, since a child of this process would start from this process's own peak."""

    def __init__(self, settings: Settings) -> None:
        self._file = Path(tempfile.mkdtemp(dir=settings.scratch)) / "peak"
        self.prefix: Command = ["/usr/bin/time", "-f", "%M", "-a", "-o", self._file]

    def megabytes(self) -> float:
        return max(map(int, self._file.read_text().split())) * 1024 / MB


def write_rows(path: Path, rows: Iterable[Json]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)
    return path


def read_rows(text: str) -> list[Json]:
    return [json.loads(line) for line in text.split("\n") if line]

"""Bytes and files into and out of a container."""

import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from subprocess import PIPE, Popen

from containers import bare_attach, hardened, settler
from measure import (
    MAYFLY,
    MB,
    Command,
    PeakMemory,
    Row,
    Settings,
    Trial,
    expect,
    in_turns,
    net,
    require,
    run,
    timed,
)


def _contents(folder: Path) -> dict[Path, bytes]:
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def _round_trip(settings: Settings, name: str, files: dict[str, bytes]) -> Trial:
    """The job renames the folder that it was given, so every file comes back as a new one."""
    source, out = settings.scratch / name, settings.scratch / "out"
    for path, data in files.items():
        (source / path).parent.mkdir(parents=True, exist_ok=True)
        (source / path).write_bytes(data)
    command: Command = [MAYFLY, "exec", "-f", f"{source}:in", "--out", out, "--", "mv", "in", "new"]

    def trial() -> float:
        seconds, _ = timed(lambda: run(command))
        require(_contents(out / "new") == _contents(source), "the files came back changed")
        shutil.rmtree(out)
        return seconds

    return trial


def large_file(settings: Settings) -> Iterator[Row]:
    """
    A 100 MB file goes from the host's disk to /work with -f, and then back to the disk with --out.
    The bare stream sends the same bytes from memory to memory, over the engine's attach call and
    through the same image: with `cat`, both ways at once, and with `cat >file; cat file`, one way
    and then the other, as a file must go. On every side the time with one byte is subtracted.
    """
    box, data = hardened(settings), os.urandom(settings.size(100, 30) * MB)
    trials = {}
    for suffix, sent in ("", data), (" idle", data[:1]):
        trials[f"mayfly{suffix}"] = _round_trip(settings, f"large{suffix}", {"file": sent})
        for name, script in ("both", "cat"), ("turns", "cat >/tmp/file; cat /tmp/file"):
            trials[name + suffix] = partial(bare_attach, box, script, sent, sent)
    seconds = in_turns(settings.size(9, 1), trials, settler())
    ours, both, turns = (len(data) / MB / net(seconds, n) for n in ("mayfly", "both", "turns"))
    what = f"{len(data) // MB} MB file in and out"
    yield Row(what, ours, "MB/s", "bare stream, both ways at once", both, least_ratio=0.8)
    yield Row(what, ours, "MB/s", "bare stream, in and then out", turns, least_ratio=0.8)


def small_files(settings: Settings) -> Iterator[Row]:
    """
    10,000 files of 1 kB, 100 to a folder, in and out, against 1,000. The time with one file is
    subtracted from both. Less than 0.7 of the rate counts as a cliff.
    """
    few, many = settings.size((1000, 10_000), (200, 2000))
    trials = {}
    for count in 1, few, many:
        files = {f"{n // 100}/{n}": os.urandom(1000) for n in range(count)}
        trials[str(count)] = _round_trip(settings, f"small-{count}", files)
    seconds = in_turns(settings.size(5, 1), trials, settler())
    rates = [
        count / net({"all": seconds[str(count)], "all idle": seconds["1"]}, "all")
        for count in (many, few)
    ]
    what = f"{many:,} small files in and out"
    yield Row(what, rates[0], "files/s", f"{few:,} files", rates[1], least_ratio=0.7)


def stream_memory(settings: Settings) -> Iterator[Row]:
    """The command's peak resident memory while a gigabyte passes through `mayfly exec -- cat`."""
    hardened(settings)
    size, peak = settings.size(1000, 50) * MB, PeakMemory(settings)
    command: Command = [*peak.prefix, MAYFLY, "exec", "-t", "0", "--", "cat"]
    with (
        Popen(["head", "-c", str(size), "/dev/zero"], stdout=PIPE) as source,
        Popen(command, stdin=source.stdout, stdout=PIPE) as job,
        Popen(["wc", "-c"], stdin=job.stdout, stdout=PIPE) as counter,
    ):
        expect(int(counter.communicate()[0]), size, "counting mayfly's output")
    yield Row(f"memory, streaming {size // MB:,} MB", peak.megabytes(), "MB", below=30)

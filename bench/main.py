"""Runs the benchmarks and prints their rows. scripts/bench sets up what this needs."""

import argparse
import json
import math
import os
import platform
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

import batches
import commands
import evals
import service
import sessions
import starts
import transfers
from containers import engine, settler
from measure import ROOT, Broken, Json, Row, Settings, Skipped

import egress

Benchmark = Callable[[Settings], Iterator[Row]]

LANGUAGES: dict[str, Benchmark] = {n: partial(batches.language, n) for n in batches.PROGRAMS}
BENCHMARKS: dict[str, Benchmark] = {
    "cold": starts.cold,
    "warm": starts.warm,
    "session": sessions.session,
    "large-file": transfers.large_file,
    "small-files": transfers.small_files,
    "stream-memory": transfers.stream_memory,
    "proxy": egress.proxy,
    "canonical": evals.canonical,
    "codegen": evals.codegen,
    "fresh": batches.fresh,
    "recycle": batches.recycle,
    "run-code": service.run_code,
    **LANGUAGES,
    "commands": commands.commands,
    "report": commands.report,
    "routes": commands.routes,
    "pack": commands.pack,
    "scale": batches.scale,
}


def method(name: str) -> str:
    return " ".join(str(getattr(BENCHMARKS[name], "func", BENCHMARKS[name]).__doc__).split())


def methods(names: list[str]) -> str:
    shared: dict[str, list[str]] = {}
    for name in names:
        shared.setdefault(method(name), []).append(name)
    return "\n".join(
        textwrap.fill(f"{', '.join(users)}: {text}", 100, subsequent_indent="    ")
        for text, users in shared.items()
    )


def number(value: float | None, unit: str) -> str:
    if value is None:
        return ""
    if math.isnan(value):
        return "too noisy"
    return (f"{value:,.0f}" if value >= 100 else f"{value:.3g}") + unit


def cells(row: Row) -> list[str]:
    unit = f" {row.unit}"
    target = number(row.least_ratio, "x") or (row.below and f"< {number(row.below, unit)}") or ""
    met = {True: "met", False: "NOT MET", None: ""}[row.met]
    peer = [row.peer or "", number(row.peer_figure, unit)]
    return [row.what, number(row.figure, unit), *peer, number(row.ratio, "x"), target, met]


def table(rows: list[Row]) -> str:
    lines = [["Work", "mayfly", "Peer", "Its figure", "Ratio", "Target", ""], *map(cells, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_json(name: str, row: Row) -> Json:
    fields = {"benchmark": name, **asdict(row), "ratio": row.ratio, "met": row.met}
    return {k: None if isinstance(v, float) and math.isnan(v) else v for k, v in fields.items()}


def machine() -> str:
    info = engine().info()
    cpuinfo = [line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines()]
    model = next((v.strip() for k, _, v in cpuinfo if "model name" in k), platform.machine())
    return (
        f"{info['NCPU']} CPUs ({model}), Linux {info['KernelVersion']}, Docker "
        f"{info['ServerVersion']} with {info['Driver']} and cgroup v{info['CgroupVersion']}; "
        f"load average {os.getloadavg()[0]:.1f} at the start"
    )


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument("names", nargs="*", metavar="NAME")
    for flag in "--list", "--quick", "--json":
        parser.add_argument(flag, action="store_true")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    args = parser.parse_intermixed_args()
    for name in args.names:
        if name not in BENCHMARKS:
            parser.error(f"no benchmark {name}; try: {' '.join(BENCHMARKS)}")
    return args


def main() -> int:
    args = arguments()
    if args.list:
        print(methods(list(BENCHMARKS)))
        return 0
    names = args.names or [name for name in BENCHMARKS if name != "scale"]
    where, settle = machine(), settler()
    rows: list[tuple[str, Row]] = []
    skipped, broken = {}, {}
    with tempfile.TemporaryDirectory(prefix="mayfly-bench-") as scratch:
        # So that the user's own spares and runtimes are neither used nor touched.
        os.environ["XDG_STATE_HOME"] = os.environ["XDG_CONFIG_HOME"] = scratch
        settings = Settings(args.quick, args.data, Path(scratch))
        for name in names:
            start = time.monotonic()
            try:
                rows += [(name, row) for row in BENCHMARKS[name](settings)]
                settle()
            except Skipped as reason:
                skipped[name] = str(reason)
            except (Broken, OSError) as problem:
                broken[name] = str(problem)
            print(f"==> {name} took {time.monotonic() - start:.0f} s", file=sys.stderr)

    measured = list(dict(rows))
    if args.json:
        report = {"machine": where, "quick": args.quick, "rows": [as_json(*row) for row in rows]}
        report |= {"methods": {name: method(name) for name in measured}}
        print(json.dumps(report | {"skipped": skipped, "broken": broken}, indent=2))
    else:
        print(methods(measured), where, table([row for _, row in rows]), sep="\n\n")
        print("\nTimes are medians. A ratio above 1 is in mayfly's favour.")
        if args.quick:
            print("--quick uses smaller sizes than those above, so these figures mean little.")
        for label, notes in ("skipped", skipped), ("BROKEN", broken):
            for name, note in notes.items():
                print(f"{name}: {label}: {note}")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main())

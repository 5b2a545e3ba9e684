"""Scoring samples. Every side's verdicts are checked, sample by sample."""

import gzip
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from containers import hardened, settler
from measure import (
    MAYFLY,
    Command,
    Json,
    Row,
    Settings,
    Skipped,
    Trial,
    answering,
    expect,
    in_turns,
    read_rows,
    require,
    run,
    timed,
    write_rows,
)
from peers import Runner, epicbox_runner, human_eval, llm_sandbox_runner

# human-eval's default, and given to the other peers too.
WORKERS = 4


def _load(path: Path) -> list[Json]:
    if not path.exists():
        raise Skipped(f"{path} is absent")
    data = path.read_bytes()
    return read_rows((gzip.decompress(data) if path.suffix == ".gz" else data).decode())


def _harnesses(settings: Settings, samples: list[Json], problems: list[Json]) -> dict[str, Trial]:
    hardened(settings)
    sample_file = write_rows(settings.scratch / "samples.jsonl", samples)
    problem_file = write_rows(settings.scratch / "problems.jsonl", problems)
    results = settings.scratch / "results.jsonl"
    command: Command = [MAYFLY, "eval", sample_file, "--problems", problem_file, "-o", results]

    def check(who: str, verdicts: list[bool], excused: int = 0) -> None:
        expect(len(verdicts), len(samples), f"counting {who}'s verdicts")
        wrong = [n + 1 for n, s in enumerate(samples) if s["reference_passed"] != verdicts[n]]
        problem = f"{who} misjudged {len(wrong)} samples, first these: {wrong[:10]}"
        require(len(wrong) <= excused, problem)
        if wrong:
            print(problem, file=sys.stderr)

    def ours() -> float:
        seconds, _ = timed(lambda: run([*command, "-k", "1", "--force"]))
        check("mayfly", [row["passed"] for row in read_rows(results.read_text())])
        return seconds

    def theirs() -> float:
        seconds, verdicts = human_eval(settings, sample_file, problem_file)
        # Its limit is on the wall clock, and its hash seed is random.
        check("human-eval", verdicts, excused=len(samples) // 1000)
        require(not all(verdicts), "human-eval passed a wrong sample, so it runs none")
        return seconds

    return {"mayfly": ours, "human-eval": theirs}


def _sandboxed(runners: list[Runner], problems: list[Json], who: str) -> Trial:
    programs = [
        f"{p['prompt']}{p['canonical_solution']}\n{p['test']}\n"
        f"check({p['entry_point']})\nprint('passed')\n"
        for p in problems
    ]
    waiting: list[str] = []

    def work(runner: Runner) -> int:
        passed = 0
        while True:
            try:
                program = waiting.pop()
            except IndexError:
                return passed
            passed += runner(program).endswith("passed\n")

    def all_of_them() -> int:
        waiting.extend(programs)
        with ThreadPoolExecutor(len(runners)) as pool:
            return sum(pool.map(work, runners))

    return answering(all_of_them, len(programs), who)


def canonical(settings: Settings) -> Iterator[Row]:
    """
    HumanEval's canonical solutions, 10 of each, made distinct by a comment so that none is skipped,
    and one wrong sample, which shows that the harness really runs them. mayfly's time is the whole
    command's. human-eval has its default 4 workers, in an ordinary container whose start is not
    counted. llm-sandbox (4 open sessions) and epicbox (4 threads) run every fourth problem once.
    """
    problems = _load(settings.data / "humaneval/HumanEval.jsonl.gz")[: settings.size(None, 16)]
    samples = [
        {
            "task_id": problem["task_id"],
            "completion": f"{problem['canonical_solution']}\n# {copy}\n",
            "reference_passed": True,
        }
        for problem in problems
        for copy in range(settings.size(10, 2))
    ]
    samples.append(samples[0] | {"completion": "    return None\n", "reference_passed": False})
    some = problems[::4]
    trials = _harnesses(settings, samples, problems)
    with ExitStack() as stack:
        sessions = [stack.enter_context(llm_sandbox_runner(settings)) for _ in range(WORKERS)]
        trials["llm-sandbox"] = _sandboxed(sessions, some, "llm-sandbox")
        trials["epicbox"] = _sandboxed([epicbox_runner(settings)] * WORKERS, some, "epicbox")
        seconds = in_turns(settings.size(3, 1), trials, settler())
    what, ours = "eval, canonical solutions", len(samples) / seconds["mayfly"]
    theirs = len(samples) / seconds["human-eval"]
    yield Row(what, ours, "samples/s", "human-eval", theirs, least_ratio=4)
    for peer in "llm-sandbox", "epicbox":
        yield Row(what, ours, "samples/s", peer, len(some) / seconds[peer])


def codegen(settings: Settings) -> Iterator[Row]:
    """
    3,280 samples from CodeGen-16B as they are, timeouts included, against human-eval run as for
    `canonical`. mayfly judges identical samples of a problem once; the row says how many differ.
    """
    problems = _load(settings.data / "codegen/problems.jsonl")[: settings.size(None, 3)]
    names = {problem["task_id"] for problem in problems}
    samples = _load(settings.data / "codegen/samples.jsonl.gz")
    samples = [sample for sample in samples if sample["task_id"] in names]
    distinct = len({(sample["task_id"], sample["completion"]) for sample in samples})
    seconds = in_turns(settings.size(2, 1), _harnesses(settings, samples, problems), settler())
    what = f"eval, {len(samples):,} real samples ({distinct:,} distinct)"
    yield Row(what, seconds["mayfly"], "s", "human-eval", seconds["human-eval"], least_ratio=2)

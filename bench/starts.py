"""The time from a command to one job's answer."""

import time
from collections.abc import Iterator

from containers import hardened, settler, states, wait_until
from measure import MAYFLY, Row, Settings, Trial, answering, in_turns, run
from peers import epicbox_runner

CODE = "print(1)"
SPARES = 4


def _trials(settings: Settings) -> dict[str, Trial]:
    plain = hardened(settings).docker_run("python3", "-c", CODE)
    return {
        "mayfly": answering(lambda: run([MAYFLY, "run", "-c", CODE]), "1\n", "mayfly"),
        "docker": answering(lambda: run(plain), "1\n", "docker run"),
    }


def cold(settings: Settings) -> Iterator[Row]:
    """
    `mayfly run -c 'print(1)'`, against `docker run --rm` with the image and the flags of a real
    job's container, and against a call of epicbox, already imported, with its own hardening.
    Each run's container is gone before the next run starts.
    """
    epicbox = epicbox_runner(settings)
    trials = _trials(settings) | {"epicbox": answering(lambda: epicbox(CODE), "1\n", "epicbox")}
    seconds = in_turns(settings.size(21, 2), trials, settler())
    ours = seconds["mayfly"] * 1000
    yield Row("cold run", ours, "ms", "docker run", seconds["docker"] * 1000, least_ratio=2)
    yield Row("cold run", ours, "ms", "epicbox", seconds["epicbox"] * 1000)


def warm(settings: Settings) -> Iterator[Row]:
    """
    The same after `mayfly warm -n 4`. The spare that replaces a used one is ready before the next
    run starts. Back to back, the mean of 20 runs with no pause, which use spares up faster than
    the engine starts them.
    """
    trials = _trials(settings)
    others = states().keys()

    def spares_ready() -> bool:
        ours = [state for name, state in states().items() if name not in others]
        return len(ours) >= SPARES and set(ours) == {"running"}

    def rest() -> None:
        # Before: until the used spare stops. After: until the new one's interpreter has loaded.
        time.sleep(0.1)
        wait_until(spares_ready, "a spare to be replaced")
        time.sleep(0.1)

    def burst(trial: Trial) -> Trial:
        count = settings.size(20, 2)
        return lambda: sum(trial() for _ in range(count)) / count

    try:
        run([MAYFLY, "warm", "-n", str(SPARES)])
        rest()
        paced = in_turns(settings.size(21, 2), trials, rest)
        bursts = in_turns(1, {name: burst(trial) for name, trial in trials.items()}, rest)
    finally:
        run([MAYFLY, "warm", "--stop"])
    for what, seconds, target in ("warm run", paced, 8), ("warm run, back to back", bursts, None):
        ours, theirs = seconds["mayfly"] * 1000, seconds["docker"] * 1000
        yield Row(what, ours, "ms", "docker run", theirs, least_ratio=target)

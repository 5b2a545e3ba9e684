"""Other sandboxes and harnesses, each on mayfly's Python image and set up to be at its fastest."""

import json
import os
import sys
import sysconfig
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import epicbox
from containers import hardened
from llm_sandbox import SandboxSession
from measure import ROOT, Settings, Skipped, require, run

# Runs Python code and returns what it printed.
Runner = Callable[[str], str]


def epicbox_runner(settings: Settings) -> Runner:
    profile = epicbox.Profile("python", hardened(settings).image)
    epicbox.configure([profile], docker_url=os.environ.get("DOCKER_HOST"))
    limits = {"cputime": 30, "realtime": 60, "memory": 512}

    def execute(code: str) -> str:
        files = [{"name": "main.py", "content": code.encode()}]
        result = epicbox.run("python", "python3 main.py", files=files, limits=limits)
        require(result["exit_code"] == 0, f"epicbox failed: {result}")
        return str(result["stdout"].decode())

    return execute


@contextmanager
def llm_sandbox_runner(settings: Settings) -> Iterator[Runner]:
    """An open session, without the virtual environment that it would make and upgrade first."""
    container = {"command": ["sleep", "infinity"], "network_mode": "none", "stop_signal": "KILL"}
    with SandboxSession(
        lang="python",
        image=hardened(settings).image,
        skip_environment_setup=True,
        runtime_configs=container,
    ) as session:

        def execute(code: str) -> str:
            result = session.run(code)
            require(result.exit_code == 0, f"llm-sandbox failed: {result.stderr}")
            return str(result.stdout)

        yield execute


def human_eval(settings: Settings, samples: Path, problems: Path) -> tuple[float, list[bool]]:
    """
    Seconds by the harness's own clock, and its verdicts.

    It has no sandbox, so it runs in a container: with no network, and with all the CPUs.
    """
    image = hardened(settings).image
    mounts = {
        "packages": Path(sysconfig.get_path("purelib")),
        "driver.py": ROOT / "bench/guest/human_eval_driver.py",
        "samples.jsonl": samples,
        "problems.jsonl": problems,
    }
    command = ["docker", "run", "--rm", "--network=none", "--cap-drop=ALL", "--read-only"]
    command += ["--security-opt=no-new-privileges", "--memory=4g", "--pids-limit=1024"]
    command += ["--tmpfs=/tmp:mode=1777", "--env=PYTHONPATH=/bench/packages"]
    command += [f"--volume={source}:/bench/{name}:ro" for name, source in mounts.items()]
    command += [image, "python3", "/bench/driver.py", sys.implementation.cache_tag]
    report = json.loads(run(command).splitlines()[-1])
    if "skipped" in report:
        raise Skipped(report["skipped"])
    return report["seconds"], report["passed"]

"""Runs human-eval with its default workers and time limit, and prints its time and verdicts."""

import json
import shutil
import sys
import time


def main() -> dict[str, object]:
    if sys.argv[1] != sys.implementation.cache_tag:
        return {"skipped": f"human-eval must be installed by {sys.implementation.cache_tag}"}
    samples = shutil.copy("/bench/samples.jsonl", "/tmp")
    start = time.perf_counter()
    from human_eval.evaluation import evaluate_functional_correctness

    evaluate_functional_correctness(samples, k=[1], problem_file="/bench/problems.jsonl")
    seconds = time.perf_counter() - start
    with open(f"{samples}_results.jsonl") as results:
        return {"seconds": seconds, "passed": [json.loads(row)["passed"] for row in results]}


if __name__ == "__main__":
    print(json.dumps(main()))

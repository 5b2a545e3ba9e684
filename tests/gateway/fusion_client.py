"""Calls /run_code with PyPI's sandbox-fusion client, and as verl does."""

import base64
import os
from concurrent.futures import ThreadPoolExecutor

import requests
import sandbox_fusion as fusion

# Neither client can send a header, but both pass on a URL's password.
URL = os.environ["URL"].replace("//", f"//user:{os.environ['MAYFLY_TOKEN']}@")
fusion.set_endpoint(URL)


def run(code, language="python", **rest):
    request = fusion.RunCodeRequest(code=code, language=language, **rest)
    return fusion.run_code(request, max_attempts=1)


def summary(result):
    return result.status, result.run_result.status, result.run_result.return_code


def verl(code, stdin=None):
    request = {
        "compile_timeout": 10,
        "run_timeout": 10,
        "code": code,
        "stdin": stdin,
        "memory_limit_MB": 1024,
        "language": "python",
        "files": {},
        "fetch_files": [],
    }
    headers = {"Content-Type": "application/json", "Accept": "application/json"}
    while True:
        response = requests.post(f"{URL}/run_code", json=request, headers=headers, timeout=600)
        if response.status_code != 504:
            response.raise_for_status()
            return response.json()


result = run(
    "open('out', 'w').write(open('d/in').read() + input())",
    stdin="!",
    files={"d/in": base64.b64encode(b"hi").decode(), "skipped": None},
    fetch_files=["./out", "d/in", "d", "absent"],
)
assert summary(result) == ("Success", "Finished", 0), result
assert result.compile_result is None
assert result.files == {"./out": "aGkh", "d/in": "aGk="}, result
assert summary(run("exit(3)")) == ("Failed", "Finished", 3)
result = run("print(1, flush=True)\nwhile True: pass", run_timeout=1.5)
assert summary(result) == ("Failed", "TimeLimitExceeded", None), result
assert result.run_result.stdout == "1\n"
assert run("print('x' * 20_000_000)").status == "Success"

result = run("int main() { return 0; }", "cpp", compile_timeout=60)
assert (result.status, result.compile_result.return_code) == ("Success", 0), result
result = run("int main() { oops }", "cpp", compile_timeout=60)
assert (result.status, result.run_result) == ("Failed", None), result
assert result.compile_result.return_code == 1
assert "oops" in result.compile_result.stderr
result = run("#include <regex>\nint main() {}", "cpp", compile_timeout=0.01)
assert result.compile_result.status == "TimeLimitExceeded", result

assert verl("x = b'x' * 600_000_000")["status"] == "Success"
result = verl("x = b'x' * 1_200_000_000")
assert (result["status"], result["run_result"]["status"]) == ("Failed", "Finished"), result
assert result["run_result"]["return_code"] != 0
with ThreadPoolExecutor(256) as callers:
    replies = callers.map(lambda n: verl("print(int(input()) * 2)", str(n)), range(512))
    assert [r["run_result"]["stdout"] for r in replies] == [f"{n * 2}\n" for n in range(512)]

"""Runs in a sandbox: installs wheels with pip and writes them to standard output as a tar.

Its argument is "user" for the layout of PYTHONUSERBASE, or "flat" for a directory called site.
"""

import compileall
import glob
import importlib.util
import json
import os
import py_compile
import site
import sys
import tarfile
from typing import Any

STAGE, FINAL = "/work/packages", "/opt/mayfly/packages"


def configure() -> None:
    with open("/run/secrets/PIP_SETTINGS", encoding="utf-8") as file:
        settings = json.load(file)
    for name in [name for name in os.environ if name.startswith("PIP_")]:
        del os.environ[name]
    for name in "index-url", "extra-index-url", "trusted-host":
        if name in settings:
            os.environ["PIP_" + name.upper().replace("-", "_")] = settings[name]
    if "cert" in settings:
        os.environ["PIP_CERT"] = "/work/cert.pem"
    with open(os.open("/tmp/.netrc", os.O_WRONLY | os.O_CREAT, 0o600), "w") as netrc:
        for host, login in settings.get("logins", {}).items():
            print("machine", host, login, file=netrc)
    os.environ.update(PIP_CONFIG_FILE=os.devnull, PIP_BREAK_SYSTEM_PACKAGES="1")
    # Debian's Python would otherwise add "local" to a prefix.
    os.environ["DEB_PYTHON_INSTALL_LAYOUT"] = "deb"


def find_pip() -> None:
    """Also takes /work off the path: a wheel can put a script there, which must not be imported."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != "/work"]
    if sys.version_info < (3, 12):
        sys.path.insert(0, "/work/pip.whl")
        return
    stdlib = os.path.dirname(os.__file__)
    sys.path.extend(glob.glob(f"{stdlib}/ensurepip/_bundled/pip-*.whl"))
    if not importlib.util.find_spec("pip"):
        sys.exit("ERROR: the image needs a pip of its own, since its Python is newer than 3.11")


def allow_only_indexed_wheels() -> None:
    """--only-binary does not cover a dependency that is a URL, which pip would fetch and build."""
    preparer = importlib.import_module("pip._internal.operations.prepare").RequirementPreparer
    refusal = importlib.import_module("pip._internal.exceptions").InstallationError
    prepare = preparer.prepare_linked_requirement

    def checked(self: Any, wanted: Any, *args: Any, **options: Any) -> Any:
        if wanted.req.url or not wanted.link.is_wheel:
            raise refusal(f"{wanted.name} is wanted from a URL, not as a wheel from the index")
        return prepare(self, wanted, *args, **options)

    preparer.prepare_linked_requirement = checked


def install() -> int:
    # As a user's packages, so that the image's own count as installed and are left alone. A virtual
    # environment does not allow that.
    place = ["--user"] if site.ENABLE_USER_SITE else ["--prefix", STAGE, "--ignore-installed"]
    options = "--only-binary=:all: --no-compile --no-cache-dir --no-input --retries=1 --no-color"
    quiet = "--progress-bar=off --disable-pip-version-check --no-warn-script-location"
    pip = importlib.import_module("pip._internal.cli.main")
    return int(pip.main(["install", *place, *options.split(), *quiet.split(), "-r", "wanted.txt"]))


def main() -> int:
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    find_pip()
    configure()
    allow_only_indexed_wheels()
    os.makedirs(STAGE)
    if install() != 0:
        return 1
    if sys.argv[1] == "flat":
        for folder in glob.glob(f"{STAGE}/lib/*/*-packages"):
            os.rename(folder, f"{STAGE}/site")
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(STAGE, 100, FINAL, quiet=2, invalidation_mode=mode)
    with output, tarfile.open(None, "w|", output, tarfile.GNU_FORMAT, dereference=True) as tar:
        for name in sorted(os.listdir(STAGE)):
            tar.add(f"{STAGE}/{name}", name)
    return 0


if __name__ == "__main__":
    sys.exit(main())

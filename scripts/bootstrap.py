"""Make or update .venv/ with cellgrow and the given extras. Needs only Python 3.11 or later."""

from __future__ import annotations  # an old Python must get as far as the message below

import fcntl
import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
STAMP = VENV / "cellgrow.json"
LOCK = VENV / "cellgrow.lock"
SUPPORTED = ((3, 12), (3, 13), (3, 14))  # by the versions in constraints.txt
FETCHED_PYTHON = "3.13"


def main(extras: set[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("cellgrow's set-up needs Python 3.11 or later.\nName one: make PYTHON=/path/to/python3.11")
    stamp = json.loads(STAMP.read_text()) if STAMP.exists() else {}
    # An environment holds absolute paths, so one that was moved or copied would run the old folder's code.
    if stamp.get("root") != str(ROOT) or not PYTHON.exists():
        create()
        stamp = {"root": str(ROOT), "extras": []}
        save(stamp)
    pins = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    wanted = {
        "root": str(ROOT),
        "extras": sorted(extras.union(stamp["extras"])),
        "pins": hashlib.sha256(pins).hexdigest(),
    }
    if stamp != wanted:
        install(wanted["extras"])
        save(wanted)


def create() -> None:
    for entry in VENV.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry != LOCK:
            entry.unlink()
    python = sys.executable if sys.version_info[:2] in SUPPORTED else fetch_python()
    new_environment(python, VENV)


def fetch_python() -> Path:
    prefix = VENV / "python"
    with tempfile.TemporaryDirectory() as folder:
        new_environment(sys.executable, folder)
        python = Path(folder, "bin", "python")
        pip(python, "py-rattler")
        script = ROOT / "src" / "cellgrow" / "engine" / "conda.py"
        run(
            [python, "-P", script, prefix, f"python {FETCHED_PYTHON}.*", f"Python {FETCHED_PYTHON}"],
            "Could not fetch Python. Check the network, or name a newer one: make PYTHON=python3.13",
        )
    return prefix / "bin" / "python"


def new_environment(python: object, folder: object) -> None:
    run(
        [python, "-m", "venv", folder],
        "Could not make an environment. On Debian and Ubuntu, Python's venv is the package python3-venv.",
    )


def install(extras: list[str]) -> None:
    project = f".[{','.join(extras)}]" if extras else "."
    print(f"Installing cellgrow{project[1:]} and its dependencies into .venv/", file=sys.stderr)
    pip(PYTHON, "--editable", project)
    # On all cores, where pip would use one. Some packages ship files that are not meant to compile.
    compileall = [PYTHON, "-m", "compileall", "-qq", "-j0", "-x", "/tests/", ".venv/lib", "src"]
    subprocess.run(compileall, cwd=ROOT, stderr=subprocess.DEVNULL, check=False)


def pip(python: Path, *arguments: str) -> None:
    options = ["--quiet", "--no-compile", "--disable-pip-version-check", "--constraint", "constraints.txt"]
    run(
        [python, "-m", "pip", "install", *options, *arguments],
        "Could not install the Python packages. Check the network and the free disk space, then run again.",
    )


def run(command: list, failure: str) -> None:
    if subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=False).returncode:
        sys.exit(failure)


def save(stamp: dict) -> None:
    partial = STAMP.with_suffix(".partial")
    partial.write_text(json.dumps(stamp))
    partial.replace(STAMP)


if __name__ == "__main__":
    try:
        VENV.mkdir(exist_ok=True)
        with LOCK.open("w") as lock:
            with suppress(OSError):  # some network disks have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)  # a second `make` waits here
            main(set(sys.argv[1:]))
    except OSError as error:
        sys.exit(f"Could not set up {VENV}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)

"""CmdStan and its C++ compiler: the user's own, or a copy from conda-forge in the cache."""

import logging
import os
import platform
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from cellgrow.engine.workspace import Workspace
from cellgrow.errors import SetupError

CMDSTAN_VERSION = "2.39.0"
log = logging.getLogger("cellgrow")


def cache_folder() -> Path:
    return Path(os.environ.get("CELLGROW_CACHE") or user_cache_path("cellgrow")).expanduser().absolute()


@contextmanager
def locked(entry: Path, give_up: Callable[[], bool] | None = None) -> Iterator[None]:
    """Keep other threads and processes from making the same cache entry."""
    from filelock import FileLock

    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        held = FileLock(f"{entry}.lock").acquire(cancel_check=give_up)
    except OSError as error:
        raise SetupError(
            f"Cannot write to the cache folder {entry.parent}: {error.strerror}.",
            "Set CELLGROW_CACHE to a folder that you can write to.",
        ) from error
    with held:
        yield


def cmdstan_folder() -> Path:
    """The folder named by CMDSTAN, or else the cache's CmdStan, which is installed on first use."""
    if own := os.environ.get("CMDSTAN"):
        folder = Path(own).expanduser().absolute()
        if not (folder / "makefile").is_file():
            raise SetupError(
                f"CMDSTAN is set to {own}, which holds no CmdStan.",
                "Point it at a CmdStan folder, or unset it and cellgrow will download one.",
            )
        return folder
    prefix = cache_folder() / f"cmdstan-{CMDSTAN_VERSION}-{platform.machine()}"
    complete = prefix / ".complete"
    if not complete.exists():
        with locked(prefix):
            if not complete.exists():
                _install(prefix)
                complete.touch()
    return prefix / "bin" / "cmdstan"


def cmdstan_version() -> str:
    """The version that fits will use, such as "2.39.0". Asking downloads nothing."""
    if not os.environ.get("CMDSTAN"):
        return CMDSTAN_VERSION
    found = re.search(r"CMDSTAN_VERSION := (\S+)", (cmdstan_folder() / "makefile").read_text("utf-8"))
    return found[1] if found else "unknown"


def build_environment() -> dict[str, str]:
    """The environment in which CmdStan's makefile finds its tools."""
    cmdstan = cmdstan_folder()
    # A `make` above us must not pass its options and variables to CmdStan's.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    env["CMDSTAN"] = str(cmdstan)
    # conda-forge's CmdStan links only with the compiler that built it, which lies beside it.
    if cmdstan.parent.name == "bin" and (compilers := sorted(cmdstan.parent.glob("*-*-*g++"))):
        env["PATH"] = f"{cmdstan.parent}{os.pathsep}{env.get('PATH', os.defpath)}"
        env["CXX"] = compilers[0].name
    compiler = env.get("CXX") or ("clang++" if platform.system() == "Darwin" else "g++")
    if missing := [t for t in ("make", compiler.split()[0]) if not shutil.which(t, path=env.get("PATH"))]:
        raise SetupError(
            f"The CmdStan in {cmdstan} needs {' and '.join(missing)}, which cannot be found.",
            "Install what is missing, or unset CMDSTAN and cellgrow will download CmdStan with its tools.",
        )
    return env


def _install(prefix: Path) -> None:
    if re.search(r"\s", str(prefix)):
        raise SetupError(
            f"CmdStan cannot be built in {prefix.parent}, because that path has a space.",
            "Set CELLGROW_CACHE to a folder whose path has none.",
        )
    what = f"CmdStan {CMDSTAN_VERSION} and a C++ compiler"
    script = Path(__file__).with_name("conda.py")
    complaints = []
    with Workspace() as workspace:
        installer = workspace.start(
            [sys.executable, "-P", script, prefix, f"cmdstan =={CMDSTAN_VERSION}", what]
        )
        for line in installer.stdout or ():
            if line.startswith("Downloading"):
                log.info(line.strip())
            else:
                complaints.append(line.strip())
        installer.communicate()
    if installer.returncode:
        raise SetupError(
            f"Could not install {what} from conda-forge into {prefix}: {' '.join(complaints)}",
            "Check the network and the free disk space (1 GB), or set CMDSTAN to an installed CmdStan.",
        )

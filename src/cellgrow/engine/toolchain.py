"""CmdStan and its C++ compiler: the user's own, or a copy from conda-forge in the cache."""

import errno
import logging
import os
import platform
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from cellgrow.engine.progress import progress
from cellgrow.engine.workspace import Workspace
from cellgrow.errors import SetupError

CMDSTAN_VERSION = "2.39.0"
OLDEST_CMDSTAN = (2, 37)  # the oldest that cmdstanpy supports
log = logging.getLogger("cellgrow")


def cache_folder() -> Path:
    return Path(os.environ.get("CELLGROW_CACHE") or user_cache_path("cellgrow")).expanduser().absolute()


@contextmanager
def locked(entry: Path, give_up: Callable[[], bool] | None = None) -> Iterator[None]:
    """Keep other threads and processes from making the same cache entry."""
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        held = _acquire(entry, give_up)
    except OSError as error:
        raise SetupError(
            f"Cannot write to the cache folder {entry.parent}: {error.strerror}.",
            "Set CELLGROW_CACHE to a folder that you can write to.",
        ) from error
    with held:
        yield


def _acquire(entry: Path, give_up: Callable[[], bool] | None) -> AbstractContextManager:
    from filelock import FileLock, SoftFileLock

    try:
        return FileLock(f"{entry}.lock", fallback_to_soft=False).acquire(cancel_check=give_up)
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        # Some network disks have no flock. There the lock is a file's existence.
        return SoftFileLock(f"{entry}.held").acquire(cancel_check=give_up)


def cmdstan_folder() -> Path:
    """The folder named by CMDSTAN, or else the cache's CmdStan, which is installed on first use."""
    if own := _own_cmdstan():
        return own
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
    own = _own_cmdstan()
    return _version_in(own) if own else CMDSTAN_VERSION


def _own_cmdstan() -> Path | None:
    """The folder named by CMDSTAN, unless it is too old: a conda environment sets that variable unasked."""
    if not (named := os.environ.get("CMDSTAN")):
        return None
    folder = Path(named).expanduser().absolute()
    if not (folder / "makefile").is_file():
        raise SetupError(
            f"CMDSTAN is set to {named}, which holds no CmdStan.",
            "Point it at a CmdStan folder, or unset it and cellgrow will download one.",
        )
    version = _version_in(folder)
    if (numbers := tuple(map(int, re.findall(r"\d+", version)))) and numbers < OLDEST_CMDSTAN:
        _warn_once(
            f"CMDSTAN is set to {named}, whose version {version} is too old: cellgrow needs "
            f"{'.'.join(map(str, OLDEST_CMDSTAN))} or later. It uses its own instead."
        )
        return None
    return folder


def _version_in(folder: Path) -> str:
    found = re.search(r"CMDSTAN_VERSION := (\S+)", (folder / "makefile").read_text("utf-8"))
    return found[1] if found else "unknown"


@cache
def _warn_once(message: str) -> None:
    log.warning("%s", message)


def build_environment() -> dict[str, str]:
    """The environment in which CmdStan's makefile finds its tools."""
    cmdstan = cmdstan_folder()
    # A `make` above us must not pass its options and variables to CmdStan's.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    env.pop("O", None)  # which its makefile would take for the level of optimisation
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
    with progress("installing CmdStan"), Workspace() as workspace:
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

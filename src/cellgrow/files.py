"""Files that are either whole or untouched."""

import hashlib
import os
import platform
import re
import secrets
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from cellgrow.errors import SetupError

_ABANDONED_AFTER_SECONDS = 24 * 3600


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a temporary path to write to, which takes the place of `path` if the block ends well."""
    partial = path.with_name(f".cellgrow-{os.getpid()}-{secrets.token_hex(4)}-{platform.node()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path.parent)
        partial.touch()
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise SetupError(
            f"Cannot write {path}: {os.strerror(error.errno) if error.errno else error}.",
            "Any earlier file is untouched. Choose a folder that you can write to and that has room.",
        ) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def require_writable(folder: Path) -> None:
    """Make the folder, and find out now, not after hours of work, if nothing can be saved in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(b"\0")
    except OSError as error:
        raise SetupError(
            f"Cannot write in the folder {folder}: {error.strerror}.",
            "Choose one that you can write to and that has room, with --out.",
        ) from error


def origin(config_file: Path | None, folder: Path) -> str:
    """Marks what a config writes in `folder` as its own; "" for a config that is not a file.

    It is a digest of the way from the folder to the config, so it survives moving or cloning the project,
    and does not show anyone's folders to those with whom a result is shared.
    """
    if config_file is None:
        return ""
    way = os.path.relpath(config_file.parent.resolve() / config_file.name, folder.resolve())
    return hashlib.sha256(os.fsencode(way)).hexdigest()[:16]


def _remove_abandoned(folder: Path) -> None:
    """Remove what killed runs left. A run on another machine can be judged only by its file's age."""
    for file in folder.glob(".cellgrow-*.partial"):
        if owner := re.fullmatch(r"\.cellgrow-(\d+)-\w+-(.*)\.partial", file.name):
            with suppress(OSError):
                dead = owner[2] == platform.node() and not psutil.pid_exists(int(owner[1]))
                if dead or time.time() - file.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    file.unlink()

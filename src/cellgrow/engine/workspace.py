"""A scratch folder and the child processes that work in it, neither of which outlives its owner."""

import errno
import re
import signal
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from cellgrow.errors import SetupError

TMPDIR_REMEDY = "Set TMPDIR to a folder that you can write to and that has room."
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

# Leads the children's process group and waits for its input to close, which the system sees to even
# when the owner is killed outright.
_WARDEN = 'trap "" TERM INT HUP; echo; read _; kill -TERM 0; rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }'


class Workspace:
    """A context manager. Threads may share it; once it is stopped, nothing more starts."""

    def __init__(self, for_make: bool = False) -> None:
        """`for_make` avoids a temporary folder whose path `make` would misread, as it does a space."""
        try:
            parent = tempfile.gettempdir()
            if for_make and not re.fullmatch(r"[\w/.+-]+", parent):
                parent = "/tmp"
            self.folder = Path(tempfile.mkdtemp(prefix="cellgrow-", dir=parent))
        except OSError as error:
            raise SetupError(f"Cannot make a temporary folder: {error}.", TMPDIR_REMEDY) from error
        self._starting = threading.Lock()
        self.stopped = False
        self._warden = subprocess.Popen(
            ["/bin/sh", "-c", _WARDEN, "cellgrow", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        assert self._warden.stdout
        self._warden.stdout.readline()  # its traps are set

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.stop()
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            raise self.full() from error

    def full(self) -> SetupError:
        return SetupError(f"The temporary folder {self.folder.parent} is full.", TMPDIR_REMEDY)

    def start(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> subprocess.Popen:
        """Start a command in the folder, with all that it prints on its `stdout`."""
        with self._starting:
            if self.stopped:
                raise InterruptedError("The run was stopped.")
            return subprocess.Popen(
                command,
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                errors="replace",
                process_group=self._warden.pid,
            )

    def stop(self) -> None:
        """End the children and remove the folder."""
        with self._starting:
            if not self.stopped:
                self.stopped = True
                self._warden.communicate(b"\n")


def keep_log(text: str) -> str:
    """Save a failed command's output where it survives the workspace, and give the path."""
    try:
        with tempfile.NamedTemporaryFile(prefix="cellgrow-", suffix=".log", delete=False) as file:
            file.write(text.encode())
    except OSError as error:
        return f"lost ({error.strerror}). {TMPDIR_REMEDY}"
    return file.name


def ending(status: int) -> str:
    """A process's exit status in words."""
    if status == -signal.SIGKILL:
        return "was killed, perhaps for want of memory"
    if status < 0:
        return f"was ended by signal {-status} ({signal.strsignal(-status)})"
    return f"ended with status {status}"

"""The command line. Exit status: 0 fine, 1 a fit failed its checks, 2 bad input or set-up."""

import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from typing import NoReturn

from cellgrow.cli.output import printable
from cellgrow.cli.parser import parser
from cellgrow.errors import CellgrowError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parser().parse_args(argv)
    # Jobs hold BLAS to one thread anyway, and its idle threads spin for a while as it loads.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that have no µ
    return run(lambda: arguments.verb(arguments))


def run(action: Callable[[], int]) -> int:
    """Run a command with progress on stderr, and turn what can go wrong into a message and a status."""
    log = logging.getLogger("cellgrow")
    handler = logging.StreamHandler()
    handler.setFormatter(_Progress())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    on_terminate = signal.signal(signal.SIGTERM, _terminated)
    on_unraisable, sys.unraisablehook = sys.unraisablehook, _resend_stop
    try:
        status = action()
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it exits
        return 128 + signal.SIGPIPE
    except CellgrowError as error:
        return _refuse(str(error))
    except OSError as error:
        return _refuse(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        return _refuse("Out of memory.\nUse fewer events or draws, or a larger machine.")
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        sys.unraisablehook = on_unraisable
        log.removeHandler(handler)


def _terminated(number: int, _frame: object) -> NoReturn:
    sys.exit(128 + number)  # unwinds, so that children are stopped and temporary files removed


def _resend_stop(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops what is raised in a finaliser, so a signal that lands in one is sent again after it."""
    if not isinstance(lost.exc_value, KeyboardInterrupt | SystemExit):
        sys.__unraisablehook__(lost)
        return
    number = signal.SIGINT if isinstance(lost.exc_value, KeyboardInterrupt) else signal.SIGTERM
    threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), number)).start()


def _refuse(message: str) -> int:
    print(f"cellgrow: {printable(message, lines=True)}", file=sys.stderr)
    return 2


class _Progress(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        clear_progress_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
        return clear_progress_bar + printable(record.getMessage(), lines=True)

"""Progress and the time left, for any phase that can take over a few seconds.

All open phases, those of threads and of forked jobs too, share one line of the terminal or the notebook.
Where there is no screen, as in a batch job, that line is logged now and then.
"""

import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from cellgrow.resources import job_share

QUIET_SECONDS = 2.0  # a phase that ends sooner is never shown
LOG_EVERY_SECONDS = 30.0
_REDRAW_SECONDS = 0.25
_NOTEBOOK_WIDTH = 120
log = logging.getLogger("cellgrow")


@contextmanager
def progress(doing: str, total: float | None = None) -> Iterator[Callable[..., None]]:
    """Show what is being done while the block runs. Yields `advance(steps=1)`, which any thread may call.

    With a `total` of steps, the share done and the time left are shown; without, the time so far.
    It can decorate, too.

    >>> with progress("glucose: estimating each cycle", len(blocks)) as advance:
    ...     for block in blocks:
    ...         estimate(block)
    ...         advance()
    """
    phase = _Phase(doing, total)
    with showing(phase.describe):
        yield phase.advance


@contextmanager
def showing(describe: Callable[[], str]) -> Iterator[None]:
    """Put whatever `describe` returns on the line while the block runs."""
    line = _line
    line.add(describe)
    try:
        yield
    finally:
        line.remove(describe)


def relay_to(send: Callable[[str], None]) -> None:
    """In a forked job: hand the line to `send`, for the parent to show."""
    _line.relay = send


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


class _Phase:
    def __init__(self, doing: str, total: float | None) -> None:
        self.doing = "".join(character if character.isprintable() else " " for character in doing)
        self.total, self.done = total, 0.0
        self.started = self.advanced = time.monotonic()
        self.counting = threading.Lock()
        self.share = job_share.get()
        self.advance(0)

    def advance(self, steps: float = 1) -> None:
        if self.share:  # every slow phase passes here, which makes it the place to stop one
            self.share.stop_if_withdrawn()
        if steps:
            with self.counting:
                self.done += steps
                self.advanced = time.monotonic()

    def describe(self) -> str:
        elapsed = time.monotonic() - self.started
        if elapsed < QUIET_SECONDS:
            return ""
        if not self.total or not self.done:
            return f"{self.doing}, {duration(elapsed)} so far"
        share = min(self.done / self.total, 1)
        left = (self.advanced - self.started) / share - elapsed
        if left < 0:  # the pace has slowed, so the estimate is void
            return f"{self.doing} {share:.0%}, {duration(elapsed)} so far"
        return f"{self.doing} {share:.0%}, about {duration(left)} left"


class _Line:
    """The status line, redrawn by a thread that lives only while a phase is open."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.parts: list[Callable[[], str]] = []
        self.relay: Callable[[str], None] | None = None
        self.drawn = ""
        self.logged = 0.0
        self.finished = threading.Event()

    def add(self, describe: Callable[[], str]) -> None:
        with self.lock:
            self.parts.append(describe)
            if len(self.parts) == 1 and (self.relay or _has_screen() or log.isEnabledFor(logging.INFO)):
                self.finished, self.logged = threading.Event(), time.monotonic()
                threading.Thread(target=self._keep_current, args=(self.finished,), daemon=True).start()

    def remove(self, describe: Callable[[], str]) -> None:
        with self.lock:
            self.parts.remove(describe)
            if not self.parts:
                self.finished.set()
                self.draw("")

    def _keep_current(self, finished: threading.Event) -> None:
        while not finished.wait(_REDRAW_SECONDS):
            with self.lock:
                text = " | ".join(filter(None, (describe() for describe in self.parts)))
                if self.relay or _has_screen():
                    self.draw(text)
                elif text and time.monotonic() - self.logged >= LOG_EVERY_SECONDS:
                    self.logged = time.monotonic()
                    log.info("%s", text)

    def draw(self, text: str) -> None:
        with self.lock:
            if text == self.drawn:
                return
            if self.relay:
                self.relay(text)
            else:
                width = _NOTEBOOK_WIDTH if _in_notebook() else shutil.get_terminal_size().columns - 1
                # Spaces cover the old text, because notebooks have no code that erases a line.
                padded = text.ljust(len(self.drawn))[:width]
                with suppress(OSError, ValueError):  # the terminal has gone; the work goes on
                    print(f"\r{padded}", end="" if text else "\r", file=sys.stderr, flush=True)
            self.drawn = text


def _in_notebook() -> bool:
    return "ipykernel" in sys.modules


def _has_screen() -> bool:
    return _in_notebook() or (sys.stderr is not None and sys.stderr.isatty())


def _make_way(_record: logging.LogRecord) -> bool:
    """Clear the line for a message; it is drawn again below."""
    _line.draw("")
    return True


def _start_afresh() -> None:
    global _line
    _line = _Line()


_line = _Line()
log.addFilter(_make_way)
# A fork must not begin in the middle of a redraw, and has none of its parent's phases.
os.register_at_fork(
    before=lambda: _line.lock.acquire(),
    after_in_parent=lambda: _line.lock.release(),
    after_in_child=_start_afresh,
)

"""The refusals that `init` acts on."""

from collections.abc import Iterable
from pathlib import Path

from cellgrow.errors import InputError

OWN_BLOCKS = "Give each kind of file its own [[data]] block, with the scale and unit that it needs."


class NotTimeSeries(InputError):
    def __init__(self, problem: str, remedy: str = "") -> None:
        needs = "cellgrow needs time series: one row for each cell in each frame, as trackers export them."
        super().__init__(problem, remedy or needs)


class Implausible(InputError):
    """The table can be read, but what it then says is not growth. `key` is the likeliest to be wrong."""

    key = "size"

    def blaming(self, key: str) -> "Implausible":
        self.key = key
        return self


class DifferentScales(InputError):
    """The time or size (`key`) of some `files` is not in the unit of the others."""

    key = "time"
    files: frozenset[Path | None] = frozenset()

    @classmethod
    def of(cls, problem: str, key: str, files: Iterable[Path | None]) -> "DifferentScales":
        error = cls(problem, OWN_BLOCKS)
        error.key, error.files = key, frozenset(files)
        return error

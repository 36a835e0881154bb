"""What a chapter is made of. A page shows it, and `export` writes it to files."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from cellgrow.figures.chart import Chart
from cellgrow.figures.study import LeftOut, NothingToDraw


@dataclass(frozen=True, eq=False)
class Figure:
    chart: Chart
    table: pd.DataFrame


@dataclass(frozen=True)
class Table:
    title: str
    rows: pd.DataFrame
    note: str = ""
    folded: bool = False


@dataclass(frozen=True)
class Levels:
    """A diagram of the hierarchy: each level's name and parameters, from the top."""

    levels: list[tuple[str, str]]


@dataclass(frozen=True)
class Bibliography:
    entries: list[str]
    bibtex: str


type Block = Figure | Table | Levels | Bibliography | str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Finding:
    topic: str
    sentences: list[str]
    warning: bool = False


@dataclass
class Chapter:
    title: str
    simulated: bool
    headline: str
    findings: list[Finding] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    converged: bool | None = None
    description: str = ""
    advice: str = ""  # on how it stands to other analyses of the same data

    @property
    def in_doubt(self) -> bool:
        return any(finding.warning for finding in self.findings)

    def blocks[Kind](self, kind: type[Kind]) -> list[Kind]:
        return [block for section in self.sections for block in section.blocks if isinstance(block, kind)]


def drawn(source: Any, *charts: Chart, most: int | None = None) -> list[Block]:
    """Those of the figures that apply, and for any that is left out, the reason."""
    blocks: list[Block] = []
    for chart in charts:
        try:
            table = chart.table(source, most=most)
        except LeftOut as reason:
            blocks.append(f"“{chart.title}” is left out. {reason.problem}")
        except NothingToDraw:
            continue
        else:
            blocks.append(
                Figure(chart, table) if len(table) else f"“{chart.title}” is left out: too few data."
            )
    return blocks

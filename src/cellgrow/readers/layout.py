"""Where the table is in a file's first rows: its separator, header, units and first data row."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile, zip_longest
from statistics import mean, median

from cellgrow.readers.values import MISSING, is_number, name_key, split_unit

type Grid = list[list[str]]

SAMPLE_ROWS = 250
_COLUMNS_JUDGED = 300  # to tell a row of data from one of names
SPACES = " "
TIME_NAME = re.compile(r"time|frame|age(?![a-z])|minutes|hours|seconds|(t|min|h)(?![a-z])", re.I)
_UNIT = re.compile(r"(sq\.? ?)?([µμunmc]?m|microns?|px|pixels?|fl)\^?[23²³]?|m?s|secs?|mins?|h|hrs?|d", re.I)


@dataclass(frozen=True)
class Layout:
    names: list[str]  # "" for a column without one
    units: list[str]
    start: int  # the first data row, from 0
    below_header: int  # rows of units or of other names, between the header and the data
    simulated: bool
    margin: int  # empty columns to the left of the table


def split_line(line: str, separator: str) -> list[str]:
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:  # a field beyond the module's limit: this is not the separator, or not a table
        cells = [line[:1000]]
    return [cell.strip() for cell in cells]


def find_separator(lines: list[str]) -> str:
    """The separator that turns the most of a typical line into numbers."""
    filled = [line for line in lines if line.strip(' \t,;|"') and not line.startswith(("#", "```"))]
    body = [line[:5000] for line in filled[len(filled) // 2 :][-20:]]
    if not body:
        return ","
    if all(is_number(line.strip()) and " " not in line.strip() for line in body):
        heads = [line for line in filled if not is_number(line.strip())]
        if heads and "," not in heads[-1]:
            return ";"  # a single column, whose commas are decimal

    def numbers(separator: str) -> float:
        rows = [split_line(line, separator) for line in body]
        return median(sum(map(is_number, row)) if len(row) > 1 else -1 for row in rows)

    best = max("\t;|,", key=numbers)
    words = [split_line(line, SPACES) for line in body]
    only_decimal_commas = all(is_number(word) for row in words for word in row if "," in word)
    spaced = numbers(best) < 0 or (best == "," and only_decimal_commas)
    return SPACES if spaced and numbers(SPACES) > 0 else best


def is_comment(row: list[str]) -> bool:
    """Starts with #, and is not a data row whose first value is '#3' or '#N/A'."""
    if not row or not row[0].startswith(("#", "```")):
        return False
    is_value = row[0].casefold() in MISSING or re.fullmatch(r"#\d\w*", row[0])
    return not is_value


def find_layout(grid: Grid, wanted: Sequence[str] = (), spaced: bool = False) -> Layout:
    """The header is the row with the `wanted` names, or else the fullest row of text above the numbers."""
    sample = _Sample(grid, spaced)
    header = sample.row_naming(wanted)
    if header is None:
        start = sample.first_data_row()
        header = start if sample.numbers_its_columns(start) else sample.fullest_row_above(start)
    if header is None:
        names, below = [""] * max((len(grid[i]) for i in sample.filled if i >= start), default=0), []
    else:
        names = [" ".join(name.split()) for name in sample.names(header)]
        below = list(takewhile(sample.is_subheader, [i for i in sample.filled if i > header][:4]))
        start = max([header, *below]) + 1
    units = [split_unit(name)[1] for name in names]
    for i in below:
        for j, cell in enumerate(grid[i][: len(names)]):
            rest, unit = split_unit(f"({cell})" if _UNIT.fullmatch(cell) else cell)
            units[j] = units[j] or ("" if rest else unit)
    simulated = any(" ".join(row).startswith("# SIMULATED") for row in grid[: start + 1])
    rows = [grid[i] for i in sample.filled if i >= (start if header is None else header)]
    margin = min((next(j for j, cell in enumerate(row) if cell) for row in rows), default=0)
    return Layout(names, units, start, len(below), simulated, margin)


class _Sample:
    """A file's first rows. The last of them show what a data row looks like."""

    def __init__(self, grid: Grid, spaced: bool) -> None:
        self.grid, self.spaced = grid, spaced
        self.filled = [i for i, row in enumerate(grid) if any(row) and not is_comment(row)]
        with_numbers = [grid[i] for i in self.filled if any(map(is_number, grid[i]))]
        columns = list(zip_longest(*with_numbers[len(with_numbers) // 2 :][-20:], fillvalue=""))
        self.seen = [set(cells) for cells in columns]
        self.width = sum(map(any, columns))
        judged = enumerate(columns[:_COLUMNS_JUDGED])
        self.numeric = [j for j, cells in judged if sum(map(is_number, cells)) > _words(cells)]

    def names(self, i: int) -> list[str]:
        row = self.grid[i]
        if is_comment(row):  # as NumPy writes its header
            first = row[0].lstrip("# ")
            row = row[1:] if self.spaced and not first else [first, *row[1:]]
        if self.spaced:  # a unit in brackets belongs to the word before it
            return re.findall(r"[^\t(\[]+(?:\t?[(\[][^)\]]*[)\]])?", "\t".join(row))
        return row

    def fullness(self, i: int) -> int:
        return len(set(self.names(i)[: len(self.seen) or None]) - {""})

    def may_be_header(self, i: int) -> bool:
        return not is_comment(self.grid[i]) or len(self.names(i)) == len(self.seen)

    def measurements(self, i: int) -> list[str]:
        row = self.grid[i]
        return [row[j] for j in self.numeric if j < len(row)]

    def is_data(self, i: int) -> bool:
        """Has numbers where the data have them, or a label that the data have."""
        cells = self.measurements(i)
        pairs = zip(self.grid[i][:_COLUMNS_JUDGED], self.seen, strict=False)
        labelled = any(cell in seen and _words([cell]) for cell, seen in pairs)
        return sum(map(is_number, cells)) > _words(cells) or (labelled and _words(cells) <= 1)

    def is_subheader(self, i: int) -> bool:
        cells = self.measurements(i)
        faulty_value = len(cells) == 1 and any(map(is_number, cells[0].split()))  # "about 12"
        if self.is_data(i) or faulty_value or any(map(is_number, cells)):
            return False
        return _words(cells) > 0 or _words(self.grid[i]) == 0

    def row_naming(self, wanted: Sequence[str]) -> int | None:
        keys = set(map(name_key, wanted))
        best: tuple[int, bool] = (0, True)
        header = None
        for i in filter(self.may_be_header, range(len(self.grid) if keys else 0)):
            texts = [cell for cell in self.names(i) if not is_number(cell) or cell in wanted]
            found = keys & {name_key(form) for cell in texts for form in (cell, split_unit(cell)[0])}
            if (score := (len(found), not is_comment(self.grid[i]))) > best:
                best, header = score, i
            if best == (len(keys), True):
                break
        return header

    def first_data_row(self) -> int:
        filled = self.filled
        enough = max(min(self.width, _COLUMNS_JUDGED) - 1, 2)
        # Lines such as "interval, 5" pass for data, but then the row of names is still to come.
        worded = (n for n, i in enumerate(filled[:30]) if _words(self.grid[i][:_COLUMNS_JUDGED]) >= enough)
        for n in range(next((n for n in worded if not self.is_data(filled[n])), 0), len(filled)):
            if self.is_data(filled[n]) and mean(map(self.is_data, filled[n : n + 6])) > 0.6:
                return filled[n]
        return len(self.grid)

    def numbers_its_columns(self, i: int) -> bool:
        """Whether this row, which passes for data, is a header such as "time, 1, 2, 3"."""
        first = next(filter(None, self.grid[i]), "") if i < len(self.grid) else ""
        return TIME_NAME.match(first) is not None and not any(first in seen for seen in self.seen)

    def fullest_row_above(self, start: int) -> int | None:
        above = [i for i in self.filled if i < start and not self.is_data(i)][-6:]
        if start and is_comment(self.grid[start - 1]) and self.may_be_header(start - 1) and self.width > 1:
            above.append(start - 1)
        header = max(above, key=self.fullness, default=None)
        is_title = header is not None and self.grid[header][0] and 2 * self.fullness(header) <= self.width
        return None if is_title else header


def _words(cells: Iterable[str]) -> int:
    return sum(cell.casefold() not in MISSING and not is_number(cell) for cell in cells)

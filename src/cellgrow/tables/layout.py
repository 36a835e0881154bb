"""Where the table is in a file's first rows: its separator, header, units and first data row."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from statistics import median

from cellgrow.tables.values import MISSING, is_number, name_key, split_unit

type Grid = list[list[str]]

SAMPLE_ROWS = 500
SPACES = " "
_UNIT = re.compile(r"(sq\.? ?)?([µμunmc]?m|microns?|px|pixels?|fl)\^?[23²³]?|m?s|secs?|mins?|h|hrs?|d", re.I)


@dataclass(frozen=True)
class Layout:
    names: list[str]  # "" for a column without one
    units: list[str]
    start: int  # the first data row, from 0
    below_header: int  # rows of units or of other names, between the header and the data
    has_numbers: bool


def split_line(line: str, separator: str) -> list[str]:
    line = line[:100_000]  # under the csv module's limit on a field
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def find_separator(lines: list[str]) -> str:
    """The separator that turns the most of a typical line into numbers."""
    filled = [line for line in lines if line.strip(' \t,;|"') and not line.startswith("#")]
    body = filled[len(filled) // 2 :][-20:]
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
    if not row or not row[0].startswith("#"):
        return False
    is_value = row[0].casefold() in MISSING or re.fullmatch(r"#\d\w*", row[0])
    return not is_value


def find_layout(grid: Grid, wanted: Sequence[str] = (), spaced: bool = False) -> Layout:
    """The header is the row with the `wanted` names, or else the fullest row of text above the numbers."""
    filled = [i for i, row in enumerate(grid) if any(row) and not is_comment(row)]
    with_numbers = [grid[i] for i in filled if any(map(is_number, grid[i]))]
    body = list(zip_longest(*with_numbers[len(with_numbers) // 2 :][-20:], fillvalue=""))
    numeric = [
        j
        for j, cells in enumerate(body)
        if 2 * sum(map(is_number, cells)) > sum(cell.casefold() not in MISSING for cell in cells)
    ]

    def is_data(i: int) -> bool:
        cells = [grid[i][j] for j in numeric if j < len(grid[i])]
        words = sum(cell.casefold() not in MISSING and not is_number(cell) for cell in cells)
        labels = [
            cell in seen for cell, seen in zip(grid[i], body, strict=False) if cell and not is_number(cell)
        ]
        return sum(map(is_number, cells)) > words or (bool(labels) and any(labels) and words <= 1)

    def as_names(i: int) -> list[str]:
        row = grid[i]
        if is_comment(row):  # as NumPy writes its header
            first = row[0].lstrip("# ")
            row = row[1:] if spaced and not first else [first, *row[1:]]
        return re.findall(r"[^\t(\[]+(?:\t?[(\[][^)\]]*[)\]])?", "\t".join(row)) if spaced else row

    keys = {name_key(name) for name in wanted}
    matches = [
        sum(name_key(cell) in keys or name_key(split_unit(cell)[0]) in keys for cell in set(as_names(i)))
        * (not is_comment(row) or len(as_names(i)) == len(body))
        for i, row in enumerate(grid[:200] if keys else [])
    ]
    header: int | None
    if any(matches):
        header = max(range(len(matches)), key=lambda i: (matches[i], not is_comment(grid[i]), -i))
    else:
        runs = (i for n, i in enumerate(filled) if is_data(i) and _mostly(map(is_data, filled[n : n + 6])))
        first = next(runs, len(grid))
        # Lines such as "interval, 5" pass for data, but the row of names comes after them.
        worded = [i for i in filled[:30] if not is_data(i) and len(set(grid[i]) - {""}) >= max(len(body), 2)]
        first = next((i for i in filled if worded and i > worded[0] > first and is_data(i)), first)
        above = [i for i in filled if i < first and not is_data(i)][-6:]
        above += [
            i for i in [first - 1] if i >= 0 and is_comment(grid[i]) and len(as_names(i)) == len(body) > 1
        ]
        header = max(above, key=lambda i: len(set(as_names(i)[: len(body) or None]) - {""}), default=None)
        if header is not None and grid[header][0] and 2 * len(set(as_names(header)) - {""}) <= len(body):
            return Layout([""] * len(body), [""] * len(body), first, 0, bool(numeric))  # only a title
    if header is None:
        width = max((len(grid[i]) for i in filled if is_data(i)), default=0)
        return Layout([""] * width, [""] * width, next(filter(is_data, filled), 0), 0, bool(numeric))

    names = [" ".join(name.split()) for name in as_names(header)]
    below = [i for i in filled if i > header]
    extra = []
    for i in below[:4]:
        cells = [grid[i][j] for j in numeric if j < len(grid[i])]
        if is_data(i) or any(map(is_number, cells)) or all(cell.casefold() in MISSING for cell in cells):
            break
        if any(re.search(r"(^|\s)[\d.]+($|\s)", cell) for cell in cells):  # "about 12" is a faulty value
            break
        extra.append(i)
    units = [split_unit(name)[1] for name in names]
    for i in extra:
        for j, cell in enumerate(grid[i][: len(names)]):
            name, unit = split_unit(f"({cell})" if _UNIT.fullmatch(cell) else cell)
            units[j] = units[j] or ("" if name else unit)
    return Layout(names, units, max([header, *extra]) + 1, len(extra), bool(numeric))


def _mostly(answers: Iterable[bool]) -> bool:
    given = list(answers)
    return 3 * sum(given) >= 2 * len(given)

"""Tables with a column for each cell: beside one column of times, or each with its own."""

import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cellgrow.errors import InputError
from cellgrow.readers.clock import clock_kind, to_minutes
from cellgrow.readers.formats.protocol import Format, Request, Tracked
from cellgrow.readers.layout import TIME_NAME
from cellgrow.readers.sheets import Sheet, refuse_too_many
from cellgrow.readers.tables import frame_sheet
from cellgrow.readers.units import parse_unit, unit_in_name
from cellgrow.readers.values import is_number, label_text, split_unit, to_numbers

TITLE = "title"  # the column that holds what is written above several cells
_COLUMNS_SAMPLED = 240  # to recognise the layout
_ALIKE_WITHIN = 4  # the factor by which a cell's median size may differ from the typical cell's
_SIZE_WORD = re.compile(r"length|area|volume|size|mass|(?<![a-z])(len|vol)(?![a-z])", re.I)
_STATISTIC = re.compile(r"(mean|average|avg|median|sd|std|stdev|sem|n|count)\b", re.I)


@dataclass(frozen=True)
class _Column:
    number: int
    name: str
    title: str
    unit: str
    values: np.ndarray


type _Trace = tuple[str, _Column, dict[str, _Column]]  # a cell's name, its times, and what was measured


def recognises(sheet: Sheet) -> bool:
    """Several columns of one quantity, alike in size, beside times that only rise."""
    if len(sheet.columns) < 3 or _has_repeated_times(sheet):
        return False
    try:
        traces = _traces(sheet, None, _COLUMNS_SAMPLED)
    except InputError:
        return False
    if len(traces) < 2:
        return False
    size = _sizes(traces)[0]
    columns = [measured[size] for _, _, measured in traces if size in measured]
    medians = np.array([np.median(column.values[np.isfinite(column.values)]) for column in columns])
    typical = np.median(medians)
    alike = (medians > typical / _ALIKE_WITHIN) & (medians < typical * _ALIKE_WITHIN)
    if len(columns) < 2 or alike.mean() < 0.9:
        return False
    if len({time.number for _, time, _ in traces}) > 1:
        return True
    # Beside one column of times, "length, width, area" is one cell and "cell 1, cell 2" is two.
    stems = Counter(re.sub(r"\d+|(?<![A-Z])[A-Z]$|[ _][a-z]$", "", split_unit(c.name)[0]) for c in columns)
    if any(column.name for column in columns) and stems.most_common(1)[0][1] > max(len(columns) / 2, 1):
        return sum(bool(_SIZE_WORD.search(name)) for name in sheet.columns) != 1
    rising = [(steps > 0).sum() > (steps < 0).sum() for steps in (np.diff(c.values) for c in columns)]
    return len(columns) >= (6 if any(stems) else 3) and size == "size" and np.mean(rising) > 0.7


def quantities(sheet: Sheet) -> set[str]:
    """What its columns are named as; tables that differ in this come from different experiments."""
    return {
        word[0].casefold() if (word := _SIZE_WORD.search(name)) else "other" for name in sheet.columns if name
    }


def _has_repeated_times(sheet: Sheet) -> bool:
    """A cheap way to tell a long table, before all its columns are parsed."""
    first = next((j for j, name in enumerate(sheet.columns) if TIME_NAME.match(name)), None)
    if first is None:
        return sheet.rows > 100_000
    times = sheet.parse({first: False})[first].replace("", np.nan).dropna()
    return bool(times.duplicated().mean() > 0.2)


def read(sheet: Sheet, request: Request) -> Tracked:
    traces = _traces(sheet, request.data.time)
    if not traces:
        raise InputError(
            f"{sheet.name}: no column of rising times with sizes to its right.",
            "Put the times first, or name their column as time.",
        )
    sizes = _sizes(traces)
    # Below a trace's last size, and above its first, the cells are empty only because others are longer.
    spans = []
    for _, _, measured in traces:
        filled = np.flatnonzero(np.any([np.nan_to_num(c.values) != 0 for c in measured.values()], axis=0))
        spans.append(slice(filled[0], filled[-1] + 1))
    counts = [span.stop - span.start for span in spans]
    refuse_too_many(sum(counts), sheet.name)
    long = {
        "cell": np.repeat(np.array([name for name, _, _ in traces], dtype=object), counts),
        "time": np.concatenate([time.values[span] for (_, time, _), span in zip(traces, spans, strict=True)]),
        TITLE: np.repeat([next(iter(measured.values())).title for _, _, measured in traces], counts),
    }
    for size in sizes:
        long[size] = np.concatenate(
            [
                measured[size].values[span] if size in measured else np.full(count, np.nan)
                for (_, _, measured), span, count in zip(traces, spans, counts, strict=True)
            ]
        )
    table = frame_sheet(pd.DataFrame(long), sheet.name)
    time = traces[0][1]
    units = {size: column.unit for _, _, measured in traces for size, column in measured.items()}
    table = table.with_units(units | {"time": time.unit or unit_in_name(time.name, "time")})
    used = {c.number for _, time, measured in traces for c in (time, *measured.values())}
    unused = [
        name or j + 1
        for j, name in enumerate(sheet.columns)
        if j not in used and (name or not any(sheet.columns))
    ]
    notes = []
    if unused:
        notes.append(f"{sheet.name}: these columns are no cell's sizes, and were not read: {unused[:10]}.")
    table = replace(table, tab=sheet.tab, row_word="value", simulated=sheet.simulated, notes=notes)
    return Tracked(table, {"time": ["time"], "cell": ["cell"]}, sizes)


def _sizes(traces: list[_Trace]) -> list[str]:
    quantities = dict.fromkeys(quantity for _, _, measured in traces for quantity in measured)
    return sorted(quantities, key=lambda quantity: not _SIZE_WORD.search(quantity))


def _traces(sheet: Sheet, time_column: str | int | None, most: int | None = None) -> list[_Trace]:
    """Each column of times serves the columns to its right, as far as the next."""
    asked = [] if time_column is None else sheet.matches(time_column) or [sheet.find(time_column, "time")]
    columns = _columns(sheet, len(sheet.columns[:most]), strict=most is None)
    times = set(asked) or _time_columns(columns)
    if columns and times == {columns[-1].number}:
        columns = [columns[-1], *columns[:-1]]
    groups: list[tuple[_Column, list[_Column]]] = []
    for column in columns:
        if column.number in times:
            if groups and not groups[-1][1]:  # two in a row, such as frame and time
                column = max(column, groups.pop()[0], key=lambda c: c.name.casefold().startswith("time"))
            groups.append((column, []))
        elif groups and np.nan_to_num(column.values).any() and not _STATISTIC.fullmatch(column.name):
            groups[-1][1].append(column)
    groups = [group for group in groups if group[1]]
    several = len(groups) > 1
    traces = [trace for time, group in groups for trace in _group_traces(time, group, several)]
    return _named_apart(traces)


def _named_apart(traces: list[_Trace]) -> list[_Trace]:
    """A trace whose name is empty or shared also gets the number of its first column."""
    uses = Counter(name for name, _, _ in traces)
    renamed = []
    for name, time, measured in traces:
        if not name or uses[name] > 1:
            first = min(column.number for column in measured.values())
            name = f"{name} column {first + 1}".strip()
        renamed.append((name, time, measured))
    return renamed


def _group_traces(time: _Column, group: list[_Column], several: bool) -> list[_Trace]:
    found = [_SIZE_WORD.search(column.name) for column in group]
    sizes = Counter(word[0].casefold() for word in found if word)
    if not sizes and len({column.name for column in group if column.name}) in (0, len(group)):
        return [(c.title if len(group) == 1 and c.title else c.name, time, {"size": c}) for c in group]
    if several and max(sizes.values(), default=1) == 1:  # one cell: "timeA, lengthA, areaA"
        tag = TIME_NAME.sub("", split_unit(time.name)[0], count=1).strip(" _-.")
        names = [re.sub(rf"[ _.-]*{re.escape(tag)}$", "", split_unit(column.name)[0]) for column in group]
        names = [word[0].casefold() if word else name for name, word in zip(names, found, strict=True)]
        return [(group[0].title or tag or group[0].name, time, dict(zip(names, group, strict=True)))]
    cells: dict[str, dict[str, _Column]] = {}  # several: "length 1, area 1, length 2, area 2"
    for column, word in zip(group, found, strict=True):
        if word or not sizes:
            quantity = word[0].casefold() if word else "size"
            name = _SIZE_WORD.sub("", split_unit(column.name)[0]).strip(" _-.") or column.title
            while quantity in cells.get(name, {}):
                name = f"{column.title or name} column {column.number + 1}".strip()
            cells.setdefault(name, {})[quantity] = column
    return [(name, time, measured) for name, measured in cells.items()]


def _time_columns(columns: list[_Column]) -> set[int]:
    """Those that only rise, and are named as times or, if none is, rise by a fixed step."""
    steps = {c.number: np.diff(c.values[np.isfinite(c.values)]) for c in columns}
    rising = [c for c in columns if len(steps[c.number]) and (steps[c.number] > 0).all()]
    if named := {c.number for c in rising if TIME_NAME.match(c.name) and not _numbers_a_cell(c, columns)}:
        return named
    steady = [
        c
        for c in rising
        if len(step := steps[c.number]) > 1 and np.mean(np.abs(step / np.median(step) - 1) < 0.005) > 0.7
    ]
    if len(steady) > len(columns) / 2 + 1 and steady[0] is columns[0]:  # noiseless linear growth
        steady = steady[:1]
    return {c.number for c in steady}


def _numbers_a_cell(column: _Column, columns: list[_Column]) -> bool:
    """Whether "T3" or "H7" is a trap or a well: a time so named has other quantities beside it."""
    return re.match(r"[A-Z]\d", column.name) is not None and column is not columns[0]


def _columns(sheet: Sheet, width: int, strict: bool) -> list[_Column]:
    """The columns of numbers, with what is written above them. If `strict`, text among them is refused."""
    frame = sheet.read(dict.fromkeys(range(width), False))
    above = [[label_text(cell) for cell in row[:width]] + [""] * (width - len(row)) for row in sheet.above]
    above = [row for row in above if any(row) and not row[0].startswith("#")]
    worded = [row for row in above if not all(parse_unit(cell.strip("()[]")) for cell in row[:50] if cell)]
    worded = [row for row in worded if sum(map(bool, row)) > 1]  # a single text is the table's own title
    names = worded[-1] if worded else [""] * width
    titles = worded[-2] if len(worded) > 1 else [""] * width
    if 2 * sum(map(bool, names)) <= width and not any(titles):  # one name for each pair of columns
        names, titles = titles, names
    titles = pd.Series(titles).replace("", None).ffill().fillna("").tolist()
    columns = []
    for j in range(width):
        column, unit = frame[j], split_unit(names[j])[1] or sheet.units[j]
        if clock_kind(column) in ("date", "clock"):
            values, unit = to_minutes(column, sheet.place(frame, j)), "min"
            values -= np.nanmin(values)
        elif column.dtype.kind in "iuf" or _mostly_numbers(column):
            if not strict and column.dtype.kind == "O":
                column = column.where(column.map(lambda value: is_number(str(value).strip())))
            values = to_numbers(column, sheet.decimal, sheet.place(frame, j))
        else:
            continue
        columns.append(_Column(j, names[j], titles[j], unit if parse_unit(unit) else "", values))
    return columns


def _mostly_numbers(column: pd.Series) -> bool:
    texts = [text for value in column.dropna().tolist() if (text := str(value).strip())][:20]
    return any(map(is_number, texts[:3])) or sum(map(is_number, texts)) > len(texts) / 2


FORMAT = Format("wide", "a column for each cell", recognises, read)

"""A figure is two steps: from results to a table, and from that table alone to panels."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from cellgrow.errors import InputError
from cellgrow.figures.fit import Fit
from cellgrow.figures.interactive import layout
from cellgrow.figures.panel import View
from cellgrow.figures.study import Choice, LeftOut, Study, one_study
from cellgrow.figures.style import compact, with_unit
from cellgrow.figures.svg import picture
from cellgrow.results.spreadsheet import as_csv

type Tabulate = Callable[[Study, Choice], pd.DataFrame]
type Read = Callable[[Any, str | None, int | None], pd.DataFrame]
type Draw = Callable[[pd.DataFrame, "Labels"], View]
type Views = dict[tuple[str, ...], View]

MOST_TABS = 6  # conditions in a figure that has a tab for each; `export` writes them all
_LONGEST_NAME = 48
_TEXT_COLUMNS = ("condition", "replicate", "group", "grouped_by", "law", "cell", "event", "left_out", "unit")


class Labels(dict[str, str]):
    """The columns' units. Called with a column's name, it gives an axis label."""

    def __call__(self, column: str, words: str = "") -> str:
        return with_unit(words or column.replace("_", " "), self.get(column))


class Chart:
    """One of `cellgrow.figures`. Call it for a Bokeh layout; `table` gives its numbers, `svg` a picture."""

    __name__: str

    def __init__(self, draw: Draw, title: str, read: Read, tabs: Sequence[str] = ()) -> None:
        functools.update_wrapper(self, draw, updated=())
        self.__signature__ = inspect.signature(self.__call__)
        self.title, self.tabs = title, tuple(tabs)
        self._draw, self._read = draw, read

    def __call__(self, results: Any, condition: str | None = None, *, group: str | None = None) -> Any:
        """The figure as a Bokeh layout, for `bokeh.io.show`.

        Parameters
        ----------
        results : paths, what `sample` returns, or DataFrame
            One config's results; or a table like that of `table`, which you may have filtered or read
            from the figure's CSV.
        condition, group : str, optional
            The only condition, or group of eggs, to draw. Otherwise, tabs are made for the first six.

        Returns
        -------
        bokeh.models.LayoutDOM

        Examples
        --------
        >>> show(cellgrow.figures.rate_by_age(fits))
        """
        return layout(nested(self.views(self.table(results, condition or group, MOST_TABS), MOST_TABS)))

    def table(self, results: Any, condition: str | None = None, most: int | None = None) -> pd.DataFrame:
        """The numbers that the figure is drawn from.

        Parameters
        ----------
        results, condition
            As for the figure itself.
        most : int, optional
            Spare the work for conditions that would lie beyond this many tabs.

        Returns
        -------
        DataFrame
            `attrs["units"]` has the columns' units, unless they differ by row and so are in a column `unit`.

        Examples
        --------
        >>> table = cellgrow.figures.size_control.table(fits)
        >>> show(cellgrow.figures.size_control(table[table["birth_size"] < 3]))
        """
        # `plan` keeps the numbers for its figure in its attrs.
        if isinstance(results, pd.DataFrame) and "grid" not in results.attrs:
            return _as_given(results, condition)
        # One more than is drawn, by which `views` knows to say that some are missing.
        return self._read(results, condition, most + 1 if most and "condition" in self.tabs else None)

    def svg(self, results: Any, condition: str | None = None, width: float | None = None) -> str:
        """The figure's first tab as SVG, with its legend.

        Parameters
        ----------
        results, condition
            As for the figure itself.
        width : float, optional
            In mm. By default 180, or 88 for a lone panel. Text is 7 pt at any width.

        Returns
        -------
        str

        Examples
        --------
        >>> Path("age.svg").write_text(cellgrow.figures.rate_by_age.svg(fits, width=88))
        """
        names, view = next(iter(self.views(self.table(results, condition, 1), 1).items()))
        return picture(view, heading(names), width)

    def views(self, table: pd.DataFrame, most: int | None = None) -> Views:
        """What each tab shows, by the values that name it; of at most `most` conditions."""
        if table.empty:
            raise LeftOut("There are too few data to draw it.")
        labels, rows = Labels(table.attrs.get("units", {})), pd.DataFrame(table)
        notes = ["Simulated data."] if "simulated" in rows and rows["simulated"].any() else []
        notes.append(table.attrs.get("selection", ""))
        try:
            if most and "condition" in self.tabs and len(conditions := rows["condition"].unique()) > most:
                rows = rows[rows["condition"].isin(conditions[:most])]
                if most > 1:
                    notes.append(f"Only the first {most} conditions are here; `cellgrow export` draws all.")
            parts = rows.groupby(list(self.tabs), sort=False, observed=True) if self.tabs else [((), rows)]
            views = {names: self._draw(part, labels) for names, part in parts}
        except KeyError as error:
            remedy = f"Start from `{self.__name__}.table(results)`, which has every column."
            raise InputError(f"{self.__name__} needs {error} in its table.", remedy) from error
        for view in views.values():
            view.note = " ".join(filter(None, [*notes, view.note]))
        return views

    @property
    def reading(self) -> str:
        """How to read it: the first paragraph of its docstring."""
        return " ".join((inspect.getdoc(self) or "").split("\n\n")[0].split())


def chart(
    title: str,
    tabulate: Tabulate,
    tabs: Sequence[str] = ("condition",),
    model: str | None = "growth",
    fitted: bool = True,
) -> Callable[[Draw], Chart]:
    """Make a figure of a function that draws one tab's rows. `tabs` are the columns that tell tabs apart."""

    def read(results: Any, condition: str | None, most: int | None) -> pd.DataFrame:
        study = one_study(results, model, fitted)
        try:
            table = tabulate(study, study.choose(condition, most))
        except KeyError as error:
            if program := study.fits[0].program:
                raise LeftOut(f"It needs a parameter that {program} does not have.") from error
            raise
        units = study.column_units | table.attrs.get("units", {})
        rows = pd.DataFrame(table).assign(simulated=study.simulated)
        rows.attrs["units"] = {name: units[name] for name in rows if units.get(name)}
        rows.attrs["selection"] = table.attrs.get("selection", "")  # says if some data are not in it
        return rows

    return lambda draw: Chart(draw, title, read, tabs)


def chart_of(title: str, tabulate: Callable[[Any], pd.DataFrame]) -> Callable[[Draw], Chart]:
    """Like `chart`, for a figure of something other than results."""
    return lambda draw: Chart(draw, title, lambda source, *_: tabulate(source))


def each_condition(rows: Callable[[Study, str], pd.DataFrame]) -> Tabulate:
    """For each named condition, with its replicates together."""
    return lambda study, choice: stacked({name: rows(study, name) for name in choice.conditions}, "condition")


def each_unit(rows: Callable[[Study, int], pd.DataFrame]) -> Tabulate:
    """For each condition in each replicate, which is what is fitted."""

    def tabulate(study: Study, choice: Choice) -> pd.DataFrame:
        level = "condition" if study.is_growth else "group"
        return stacked({study.labels[i]: rows(study, i) for i in choice.units}, level)

    return tabulate


def each_fit(rows: Callable[[Study, Fit, int], pd.DataFrame]) -> Tabulate:
    """For each law within each unit, the favoured law first, so that its tab is the one that is open."""

    def tabulate(study: Study, choice: Choice) -> pd.DataFrame:
        def of_condition(i: int) -> pd.DataFrame:
            fits = study.favoured_first(study.design.units[i].condition)
            return stacked({fit.name: rows(study, fit, i) for fit in fits}, "law")

        return stacked({study.labels[i]: of_condition(i) for i in choice.units}, "condition")

    return tabulate


def stacked(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """One table, whose first column says which of these each row came from."""
    filled = {name: table for name, table in tables.items() if len(table)}
    if not filled:
        return pd.DataFrame(columns=[column])
    return pd.concat(filled, names=[column]).reset_index(column).reset_index(drop=True)


def groups(rows: pd.DataFrame, *columns: str) -> list[tuple[Any, pd.DataFrame]]:
    """The rows by their values of these columns, in the table's order."""
    return list(rows.groupby(columns[0] if len(columns) == 1 else list(columns), sort=False, observed=True))


def nested[T](by_names: Mapping[tuple[str, ...], T]) -> Any:
    """Tabs within tabs, as dicts down to the values. A level with only one name gets no tabs."""
    if len(by_names) == 1:
        return next(iter(by_names.values()))
    tabs: dict[str, dict[tuple[str, ...], T]] = {}
    for (first, *rest), value in by_names.items():
        tabs.setdefault(first, {})[tuple(rest)] = value
    return {name: nested(inner) for name, inner in tabs.items()} if len(tabs) > 1 else nested(*tabs.values())


def heading(names: Sequence[str]) -> str:
    """A tab's names in a picture. A study without conditions calls its only one "all"."""
    return ": ".join(name for name in names if name not in ("", "all"))


def file_name(*names: str) -> str:
    """For a figure, a tab or a table. Users' labels are cut down to what is safe on every system."""
    parts = (re.sub(r"[\W_]+", "_", name)[:_LONGEST_NAME].strip("_") for name in names if name != "all")
    return "-".join(filter(None, parts)) or "unnamed"


def table_csv(table: pd.DataFrame, exact: bool = False) -> str:
    """The table as CSV, with units in its header for a figure to read; to seven digits unless `exact`."""
    units, rows = table.attrs.get("units", {}), pd.DataFrame(table)
    if not exact:
        rows = rows.assign(**{name: compact(rows[name]) for name in rows.select_dtypes(float)})
    return as_csv(rows.rename(columns=lambda name: with_unit(name, units.get(name))))


def _as_given(table: pd.DataFrame, condition: str | None) -> pd.DataFrame:
    """A user's table, perhaps read from CSV: with units in its header, and labels taken for numbers."""
    headers = {name: match for name in table if (match := re.fullmatch(r"(\w+) \((.*)\)", str(name)))}
    units = table.attrs.get("units", {}) | {match[1]: match[2] for match in headers.values()}
    rows = pd.DataFrame(table).rename(columns={name: match[1] for name, match in headers.items()})
    rows = rows.assign(
        **{name: rows[name].astype(object).fillna("").map(str) for name in _TEXT_COLUMNS if name in rows}
    )
    if table.attrs.get("simulated"):  # as a verb returns it
        rows["simulated"] = True
    if condition is not None:
        rows = rows[rows["group" if "group" in rows else "condition"] == condition]
    rows.attrs = {"units": units}
    return rows

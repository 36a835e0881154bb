"""Figures of the rate model. Each also takes the table that `cellgrow.rates` gives."""

import pandas as pd

from cellgrow.figures.chart import Labels, Tabulate, chart, groups
from cellgrow.figures.panel import Look, View, new_panel
from cellgrow.figures.study import Choice, Study
from cellgrow.figures.style import nth_colour, nth_dash


def _against(column: str) -> Tabulate:
    def tabulate(study: Study, choice: Choice) -> pd.DataFrame:
        table = pd.DataFrame(study.rates(column))
        table = table[table["condition"].isin(choice.conditions)]
        if column == "age":
            table = table.assign(whole_cycles=bool((study.data["born"] & study.data["divided"]).any()))
        rate_units = dict.fromkeys(("estimate", "low", "high"), f"1/{study.time_unit}")
        table.attrs["units"] = rate_units | {"age": ""}  # here age is a share of the cycle, and no time
        return table

    return tabulate


def _curves(rows: pd.DataFrame, column: str, x_label: str, label: Labels) -> View:
    """The conditions overlaid, from zero, so that a small bend looks small."""
    panel = new_panel(x_label, label("estimate", "relative growth rate"), height=330)
    conditions = groups(rows, "condition")
    for n, (name, part) in enumerate(conditions):
        look: Look = {"colour": nth_colour(n), "series": "rate, with 95% band" if name == "all" else name}
        panel.band(part[column], part["low"], part["high"], alpha=0.2 if len(conditions) < 5 else 0.1, **look)
        panel.line(part[column], part["estimate"], dash=nth_dash(n), **look)
    low, high = panel.limits("y")
    panel.y.limits = min(low, 0), 1.05 * high if high > 0 else 0
    return View([panel])


@chart("Growth rate against cell age", _against("age"), tabs=())
def rate_against_age(rows: pd.DataFrame, label: Labels) -> View:
    """The average cell's relative growth rate from birth to division, with its 95% band, assuming no growth
    law. Exponential growth is level. Linear growth falls to half by division. A lag after birth, or a pause
    as the cell divides, shows at the ends. With replicates, the band includes their variation.
    """
    whole = "whole_cycles" not in rows or rows["whole_cycles"].all()
    view = _curves(rows, "age", "cell age (0 birth, 1 division)" if whole else "share of the trace", label)
    view.panels[0].x.limits = 0, 1
    return view


@chart("Growth rate against size", _against("size"), tabs=())
def rate_against_size(rows: pd.DataFrame, label: Labels) -> View:
    """The relative growth rate at each size, with its 95% band. It is level if growth is exponential, and
    falls as 1 / size if growth is linear. A step marks a size at which cells change their rate.
    """
    return _curves(rows, "size", label("size"), label)


@chart("Growth rate through the experiment", _against("time"), tabs=())
def rate_against_time(rows: pd.DataFrame, label: Labels) -> View:
    """The mean relative growth rate against the experiment's time, with its 95% band. It is level in steady
    growth. A fall may be a drug, a shift of medium, crowding or light damage; the mean rate then describes
    no single state of the cells.
    """
    return _curves(rows, "time", label("time"), label)

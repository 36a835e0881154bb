"""Figures that compare conditions over their replicates, and plan how many replicates that takes."""

from typing import Any

import numpy as np
import pandas as pd

from cellgrow.analysis.contrasts import ratio_labels
from cellgrow.analysis.plan import plan
from cellgrow.analysis.quantities import EVENT_COLUMNS, MEAN_SIZE
from cellgrow.figures.chart import Labels, chart, chart_of, groups, stacked
from cellgrow.figures.panel import Axis, Look, Panel, View, new_panel, padded
from cellgrow.figures.study import Choice, NothingToDraw, Study
from cellgrow.figures.style import GREY, INK, MEASURED, evenly, nth_colour, nth_marker, with_unit
from cellgrow.results.reader import grouping

_MOST_POINTS = 2400  # in a panel
_STRIP = 0.6  # the width that a condition's points take, of the distance between conditions
_GOLDEN = (5**0.5 - 1) / 2  # its multiples scatter evenly, and the same way each time


def _individuals(study: Study) -> pd.DataFrame:
    """Each cycle's value of each quantity, or each egg's size."""
    if not study.is_growth:
        units = pd.DataFrame([vars(unit) for unit in study.design.units]).iloc[study.data["obs_group"]]
        return units[["condition", "replicate"]].assign(quantity=MEAN_SIZE, estimate=study.data["size"])
    events = pd.DataFrame(study.event_table)
    if not study.has_rates:  # as in `contrasts`, rates are then those of whole cycles, as measured
        events = events[events["complete"]].assign(rate=lambda rows: rows["relative_rate"])
    labels = events[["condition", "replicate", "event"]]
    tables = {name: labels.assign(estimate=events[column]) for name, column in EVENT_COLUMNS.items()}
    return stacked(tables, "quantity").dropna(subset="estimate")


def _three_levels(study: Study, choice: Choice) -> pd.DataFrame:
    by_condition, by_replicate = study.estimates
    levels = {"condition": by_condition, "cycle" if study.is_growth else "egg": _individuals(study)}
    if study.design.replicated:
        levels["replicate"] = by_replicate
    table = stacked(levels, "level")
    shown = set(by_condition["quantity"]) & {*EVENT_COLUMNS, MEAN_SIZE}
    table = table[table["quantity"].isin(shown) & table["condition"].isin(choice.conditions)]
    return table.assign(grouped_by="" if study.is_growth else grouping(study.tree))


@chart("Each condition: cycles, replicates and the mean", _three_levels, tabs=(), model=None)
def superplots(rows: pd.DataFrame, label: Labels) -> View:
    """SuperPlots. Small dots are single cycles, or eggs; large markers are the replicates' means, with their
    95% intervals; the black bar is the condition's mean, whose 95% interval includes the variation between
    replicates, if there are any. A difference is the condition's if it repeats in each. Axes may leave out
    the most extreme 0.2% of dots at each end.
    """
    conditions, replicates = (list(rows[name].dropna().unique()) for name in ("condition", "replicate"))
    replicates, panels, left_out = [name for name in replicates if name], [], 0
    for quantity, part in groups(rows, "quantity"):
        means = part[part["level"] == "condition"]
        singles = part[~part["level"].isin(["condition", "replicate"])]
        name = with_unit(
            "size" if quantity == MEAN_SIZE else quantity.removeprefix("mean "), means["unit"].iloc[0]
        )
        ends = np.concatenate(
            [singles["estimate"].quantile([0.002, 0.998], "nearest"), means["low"], means["high"]]
        )
        panel = Panel(
            Axis(part["grouped_by"].iloc[0], names=conditions),
            Axis(name, padded(ends)),
            height=300,
        )
        left_out += max(len(singles) - _MOST_POINTS, 0)
        _singles(panel, singles.iloc[evenly(len(singles), _MOST_POINTS)], rows, replicates)
        for replicate, each in groups(part[part["level"] == "replicate"], "replicate"):
            n, x = replicates.index(replicate) if replicate else 0, _strips(each, rows)[0]
            look = {"colour": nth_colour(n), "series": replicate}
            panel.error_bars(x, each["low"], each["high"], INK, size=1)
            panel.points(x, each["estimate"], INK, 12, marker=nth_marker(n))
            panel.points(x, each["estimate"], size=9, marker=nth_marker(n), **look)
        x, series = means["condition"].map(conditions.index).to_numpy(float), "mean, with 95% interval"
        panel.error_bars(x + 0.4, means["low"], means["high"], INK, series=series, size=2)
        panel.add("segments", [x - _STRIP / 2, x + 0.45], [means["estimate"]] * 2, INK, series=series, size=2)
        panels.append(panel)
    note = f"At most {_MOST_POINTS:,} dots a panel, evenly chosen." if left_out else ""
    return View(panels, min(3 if len(conditions) <= 4 else 2, max(len(panels), 2)), note)


def _strips(rows: pd.DataFrame, every: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The middle and the width of each row's strip. A condition's replicates stand side by side."""
    units = every.loc[every["level"] != "condition", ["condition", "replicate"]].drop_duplicates()
    within = units.groupby("condition")["replicate"]
    units["width"] = _STRIP / within.transform("size")
    position = units["condition"].map(list(every["condition"].unique()).index)
    units["middle"] = position - _STRIP / 2 + units["width"] * (within.cumcount() + 0.5)
    found = rows[["condition", "replicate"]].merge(units, "left")
    return found["middle"].to_numpy(), found["width"].to_numpy()


def _singles(panel: Panel, singles: pd.DataFrame, every: pd.DataFrame, replicates: list[str]) -> None:
    middle, width = _strips(singles, every)
    singles = singles.assign(x=middle + 0.85 * width * (np.arange(len(singles)) * _GOLDEN % 1 - 0.5))
    size, alpha = (4, 0.5) if len(singles) < 500 else (2.5, 0.35)
    for replicate, each in groups(singles, "replicate"):
        colour = nth_colour(replicates.index(replicate)) if replicate else MEASURED
        look: Look = {"alpha": alpha, "series": replicate or each["level"].iloc[0]}
        if "event" in each:
            look |= {"labels": list(each["event"]), "are_events": True}
        panel.points(each["x"], each["estimate"], colour, size, **look)


def _contrasts(study: Study, choice: Choice) -> pd.DataFrame:
    if len(study.conditions) < 2:
        raise NothingToDraw(f"{study.name} has one condition, so there is nothing to contrast.")
    return pd.DataFrame(study.contrasts)


@chart("Ratios between conditions", _contrasts, tabs=(), model=None)
def contrast_ratios(rows: pd.DataFrame, label: Labels) -> View:
    """Each quantity in one condition over that in another, with its 95% interval. A bar that misses the
    dashed line at 1 is a clear difference. Without replicates it is a difference between these samples only.
    """
    ratios = rows[rows["contrast"].isin(ratio_labels(rows["contrast"])) & np.isfinite(rows["high"])]
    contrasts, panels = list(ratios["contrast"].unique()), []
    is_spread = ratios["quantity"].str.contains(r" cv$|^sd of")
    for title, part in (("means", ratios[~is_spread]), ("variation", ratios[is_spread])):
        if part.empty:
            continue
        names = list(part["quantity"].unique())[::-1]
        height = 110 + ratios.groupby(is_spread)["quantity"].nunique().max() * (18 + 12 * len(contrasts))
        panel = Panel(
            Axis("ratio", log=part["low"].min() > 0 and part["high"].max() > 10 * part["low"].min()),
            Axis(names=names),
            title,
            min(height, 900),
        )
        panel.vertical(1, GREY, dash="dashed")
        for contrast, each in groups(part, "contrast"):
            n = contrasts.index(contrast)
            y = each["quantity"].map(names.index).to_numpy(float) - 0.7 * ((n + 0.5) / len(contrasts) - 0.5)
            look = {"colour": nth_colour(n), "series": contrast}
            panel.add("segments", [each["low"], each["high"]], [y, y], size=2, **look)
            panel.points(each["estimate"], y, size=8, marker=nth_marker(n), **look)
        panels.append(panel)
    return View(panels)


def _power_grid(source: Any) -> pd.DataFrame:
    """From a pilot's results, with `plan`'s defaults, or from what `plan` returned."""
    found = source if isinstance(source, pd.DataFrame) else plan(source)
    settings = {name: found.attrs[name] for name in ("target", "effect", "counted", "simulated")}
    return pd.DataFrame(found.attrs["grid"]).assign(**settings)


@chart_of("Replicates for a next experiment", _power_grid)
def power(rows: pd.DataFrame, label: Labels) -> View:
    """The chance that an experiment like this one shows a true difference of the stated size, against the
    number of replicates of each condition. Where the lines lie together, more cycles will not help: it takes
    more days.
    """
    first = rows.iloc[0]
    panel = new_panel(
        "replicates of each condition", f"chance of seeing a {first['effect']:.0%} difference", height=320
    )
    panel.y.limits = 0, 1.02
    panel.horizontal(first["target"], GREY, dash="dashed", series="target")
    for n, (cycles, part) in enumerate(groups(rows, "cycles")):
        look: Look = {"colour": nth_colour(n), "series": f"{cycles:,} {first['counted']} each"}
        panel.line(part["replicates"], part["power"], size=1.5, **look)
        panel.points(part["replicates"], part["power"], marker=nth_marker(n), **look)
    enough = rows.loc[rows["power"] >= first["target"], "replicates"].min()
    panel.x.limits = 1, np.nanmin([max(2.5 * enough, 10), rows["replicates"].max()]) + 0.5
    return View([panel])

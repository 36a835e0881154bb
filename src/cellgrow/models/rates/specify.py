"""From tracks to one rate model per condition: ages, levels, knots and priors."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cellgrow.lineages import Tracks
from cellgrow.models.rates.covariates import ranked_levels, with_covariates
from cellgrow.models.rates.curves import Knots
from cellgrow.models.rates.model import RateModel, typical_duration
from cellgrow.models.rates.parameters import default_hyperpriors

MOST_AGE_STEPS = 20
MOST_TIME_STEPS = 40
_NEARLY_WHOLE = 0.85  # cycles that are cut at random are half as long
_FEWEST_WHOLE = 3  # cycles from birth to division, to tell the age of the others by


@dataclass(frozen=True)
class RateCondition:
    """A model, and which of its condition's kept events and rows it holds: those with a log size."""

    name: str
    model: RateModel
    events: np.ndarray  # a mask
    rows: np.ndarray


def specify_rates(tracks: Tracks) -> list[RateCondition]:
    """In the order of the tracks. A condition with no two positive sizes in one event has no rate model."""
    fitted = np.flatnonzero(tracks.rows["excluded"] == "")
    event, time, size = (tracks.rows[column].to_numpy()[fitted] for column in ("event", "time", "size"))
    usable_events = np.bincount(event, size > 0, len(tracks.events)) >= 2
    usable_rows = (size > 0) & usable_events[event]
    conditions, levels = [], ranked_levels(tracks, fitted[usable_rows])
    for name, events in tracks.events[tracks.events["excluded"] == ""].groupby("condition", sort=False):
        span = np.arange(*np.searchsorted(event, [events.index[0], events.index[-1] + 1]))
        rows, usable = span[usable_rows[span]], usable_events[events.index]
        if len(rows):
            n_frames = np.unique(event[rows], return_counts=True)[1]
            model = _model(time[rows].astype(float), np.log(size[rows]), n_frames, events[usable])
            model = with_covariates(model, tracks, fitted[rows], levels)
            conditions.append(RateCondition(str(name), model, usable, usable_rows[span]))
    return conditions


def _model(time: np.ndarray, log_size: np.ndarray, n_frames: np.ndarray, events: pd.DataFrame) -> RateModel:
    last = np.cumsum(n_frames) - 1
    first = last + 1 - n_frames
    duration = time[last] - time[first]
    interval = float(np.median(np.delete(np.diff(time), last[:-1])))
    born, divided = events["born"].to_numpy(bool), events["divided"].to_numpy(bool)
    whole = born & divided if (born & divided).sum() >= min(_FEWEST_WHOLE, len(events)) else born & False
    typical = typical_duration(duration, whole)

    lineage = pd.factorize(events["cell"])[0]
    mother = events.index.get_indexer(events["mother"])
    mother[lineage[mother] != lineage] = -1
    if lineage.max() + 1 == len(events):  # each is one cycle, so the cycle effects hold all that differs
        lineage = np.zeros_like(lineage)

    rates = (log_size[last] - log_size[first]) / duration
    # Cells that hardly grow are measured against their spread, or a change of 1% in a typical trace.
    scale = float(max(np.quantile(np.abs(rates), 0.75), 0.01 / typical))
    age_steps = min(int(np.median(n_frames[whole] if whole.any() else n_frames)) - 1, MOST_AGE_STEPS)
    first_age, cycle_time = _ages(duration, born, divided, whole)
    model = RateModel(
        time=time,
        log_size=log_size,
        n_frames=n_frames,
        mother=mother,
        lineage=lineage,
        first_age=first_age,
        cycle_time=cycle_time,
        whole=whole,
        interval=interval,
        profile=Knots(0, 1, age_steps + 1) if age_steps >= 2 else Knots(),
        trend=Knots(),
        covariates=[],
        rough_rate=float(np.median(rates)),
        rate_scale=scale,
        priors=default_hyperpriors(scale, typical, interval),
    )
    return replace(model, trend=_trend_knots(model))


def _ages(
    duration: np.ndarray, born: np.ndarray, divided: np.ndarray, whole: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cycle's age at its first frame, and the time in which it ages by 1.

    A cycle that is seen in part is taken to last as long as the whole ones that outlast it do on average.
    Without whole cycles, age is the share of each trace. So it is for the first cycles of lineages, or their
    last, if they are nearly as long as whole ones: the table was then cut at births or divisions.
    """
    if not whole.any():
        return np.zeros_like(duration), duration
    ordered = np.sort(duration[whole])
    mean_of_longer = np.cumsum(ordered[::-1])[::-1] / np.arange(len(ordered), 0, -1)
    expected = np.append(mean_of_longer, 0)[np.searchsorted(ordered, duration, side="right")]
    cycle_time = np.where(born | divided, expected, 0)
    for kind in (whole, born & ~divided, divided & ~born):
        if kind.any() and duration[kind].mean() > _NEARLY_WHOLE * ordered.mean():
            cycle_time[kind] = duration[kind]
    from_the_end = ~born & (cycle_time > 0)
    return np.where(from_the_end, 1 - duration / np.maximum(cycle_time, duration), 0), cycle_time


def _trend_knots(model: RateModel) -> Knots:
    """None where all cycles start together, as time is then age."""
    early, late = np.quantile(model.time[model.first], [0.05, 0.95])
    if late - early < model.typical_duration / 2:
        return Knots()
    start, end = float(model.time.min()), float(model.time.max())
    finest = max(model.typical_duration / 4, model.interval)
    return Knots(start, end, int(np.clip((end - start) / finest, 1, MOST_TIME_STEPS)) + 1)

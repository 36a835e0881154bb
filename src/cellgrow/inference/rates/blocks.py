"""Cycles of like length side by side, so that a filter steps through all of them at once."""

from dataclasses import dataclass

import numpy as np

from cellgrow.models.rates.model import RateModel

_MOST_FRAMES = 40_000
_FREE_PADDING = 2000  # frames; fewer cost less than another block would
_SAME_TIMES = 7  # decimals of a frame interval


@dataclass(frozen=True)
class Block:
    """A step is a frame after a cycle's first. A short cycle repeats its last frame, unseen.

    Cycles with the same times and ages have one pattern, and share whatever depends only on those.
    """

    cycles: np.ndarray
    frames: np.ndarray  # (1 + step, cycle)
    pattern: np.ndarray  # per cycle
    lag: np.ndarray  # (step, pattern): the time since the frame before, or 0 if unseen
    gap: np.ndarray  # per pattern
    shared: np.ndarray  # (step, column, pattern): the integrals of 1 and of the profile's hats
    own: np.ndarray  # (step, column, cycle): those of the covariates and nearby trend hats, then the data
    own_terms: np.ndarray  # (column, cycle): the term of each own column; the data come after all terms


def blocks_of(model: RateModel) -> list[Block]:
    order = np.argsort(-model.n_frames, kind="stable")
    blocks = []
    while len(order):
        longest = model.n_frames[order[0]]
        candidates = model.n_frames[order[: max(_MOST_FRAMES // longest, 1)]]
        padding = np.cumsum(longest - candidates)
        count = np.count_nonzero(padding <= _FREE_PADDING + np.cumsum(candidates) / 5)
        blocks.append(_block(model, order[:count]))
        order = order[count:]
    return blocks


def _block(model: RateModel, cycles: np.ndarray) -> Block:
    steps = np.arange(model.n_frames[cycles].max())[:, None]
    frames = np.minimum(model.first[cycles] + steps, model.last[cycles])
    lag = np.diff(model.time[frames], axis=0)
    times = np.vstack([lag, model.gap[cycles], model.cycle_time[cycles]]) / model.interval
    key = np.vstack([times, lag > 0, model.first_age[cycles]]).round(_SAME_TIMES)
    patterns: dict[bytes, int] = {}
    pattern = np.array([patterns.setdefault(column.tobytes(), len(patterns)) for column in key.T])
    example = np.unique(pattern, return_index=True)[1]

    later = frames[1:]
    shared = np.dstack([model.elapsed[later[:, example]], model.profile_integrals(later[:, example])])
    knots = _nearby_knots(model, cycles)
    own = np.dstack(
        [model.covariate_integrals[later], model.trend_integrals(later, knots), model.excess_growth[later]]
    )
    covariates, trend = model.terms["covariates"], model.terms["trend"]
    own_terms = np.column_stack(
        [
            np.tile(np.arange(covariates.start, covariates.stop), (len(cycles), 1)),
            trend.start + knots,
            np.full(len(cycles), trend.stop),
        ]
    )
    shared, own = (np.ascontiguousarray(columns.transpose(0, 2, 1)) for columns in (shared, own))
    return Block(
        cycles, frames, pattern, lag[:, example], model.gap[cycles[example]], shared, own, own_terms.T
    )


def _nearby_knots(model: RateModel, cycles: np.ndarray) -> np.ndarray:
    """As (cycle, knot), a run of the trend's knots that holds all whose hats reach into the cycle."""
    trend = model.trend
    start = np.floor(trend.offset(model.time[model.first[cycles]])).astype(int)
    end = np.ceil(trend.offset(model.time[model.last[cycles]])).astype(int)
    count = min((end - start).max() + 1, trend.count)
    return np.clip(start, 0, trend.count - count)[:, None] + np.arange(count)

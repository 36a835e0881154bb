"""The log weight that finer integration adds to each draw, as cheaply as is accurate."""

from collections.abc import Iterator

import numpy as np

from cellgrow.inference.growth.cells import CellDraws
from cellgrow.inference.growth.coordinates import regress
from cellgrow.inference.growth.quadrature import CHECKED_DRAWS, MAX_ERROR
from cellgrow.inference.growth.working import to_working
from cellgrow.inference.resampling import importance_weights
from cellgrow.models.growth.model import Model

_TOLERANCE = 0.8 * MAX_ERROR
_FEW_CELLS = 30  # whose means can each be a predictor
_ROUGH_SHARES = (0.15, 0.4)
_DRAWS_AT_ONCE = 250
_HEAVY = 5  # times the mean weight


def finer_correction(
    model: Model, cells: CellDraws, log_weight: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, float]:
    """Nothing, a regression on its value at some draws, or its value at all; and the sd of what is left.

    `log_weight` is each draw's without it.
    """
    n_draws = cells.draws.n_draws
    checked = np.linspace(0, n_draws - 1, CHECKED_DRAWS).astype(int)
    known = np.full(n_draws, np.nan)

    def exact(some: np.ndarray) -> np.ndarray:
        missing = some[np.isnan(known[some])]
        for start in range(0, len(missing), _DRAWS_AT_ONCE):
            part = missing[start : start + _DRAWS_AT_ONCE]
            known[part] = cells.remainder(part)
        return known[some]

    def neglected() -> float:
        return float(np.std(exact(checked) - correction[checked]))

    correction = np.zeros(n_draws)
    unchecked = rng.permutation(np.setdiff1d(np.arange(n_draws), checked))
    for predictors, share in _attempts(model, cells):
        if neglected() < _TOLERANCE:
            break
        roughest = np.argsort(-cells.roughness)[: int(share * n_draws)]
        others = unchecked[~np.isin(unchecked, roughest)][: 2 * len(predictors) + 10]
        if len(others) > len(predictors):
            intercept, *slopes = regress(exact(others)[None], predictors[:, others])[0]
            correction = intercept + slopes @ predictors
            correction[roughest] = exact(roughest)
    if not neglected() < _TOLERANCE:
        correction = exact(np.arange(n_draws))
    left, level = neglected(), np.median(exact(checked) - correction[checked])

    # A rare draw at which expectation propagation is far too high escapes that check, but has a heavy weight.
    weight = importance_weights(log_weight + correction)
    heaviest = np.argsort(-weight)[:CHECKED_DRAWS]
    heavy = heaviest[weight[heaviest] > _HEAVY]
    correction[heavy] = exact(heavy) - level
    return correction, left


def _attempts(model: Model, cells: CellDraws) -> Iterator[tuple[np.ndarray, float]]:
    """Ever costlier: predictors as (predictor, draw), and the share of the draws that are taken exactly."""
    draws = cells.draws
    upper = to_working(model, draws)
    if model.cells_vary or len(draws["pop_k"]) == 1:
        upper = np.vstack([upper, draws["pop_a0"], draws["pop_k"]])
    linear = x = (upper - upper.mean(1, keepdims=True)) / upper.std(1, keepdims=True)
    yield linear, 0
    if len(draws["mu_k"]) > _FEW_CELLS:
        # Many cells' errors add up in the few draws that put them furthest from Gaussian.
        linear = np.vstack([x, cells.roughness])
        yield linear, _ROUGH_SHARES[0]
    elif len(draws["mu_k"]) > 1:
        linear = np.vstack([x, draws["mu_a0"], draws["mu_k"]])
        yield linear, 0
    left, right = np.triu_indices(len(x))
    quadratic = np.vstack([linear, x[left] * x[right], np.tanh(x) ** 3])
    for share in _ROUGH_SHARES:
        yield quadratic, share

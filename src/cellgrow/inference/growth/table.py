"""Each event's quadratic forms x' R⁻¹ y, as Chebyshev polynomials in the noise's two parameters."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from cellgrow.inference.growth.working import (
    noise_of_shares,
    noise_pads,
    noise_shares,
    stretched,
    unstretched,
)
from cellgrow.models.growth.model import Draws, Model
from cellgrow.models.growth.noise import Whitening
from cellgrow.models.growth.series import Series

_MOST_TERMS = 65  # along each parameter
_MOST_WEIGHTS = 100
_MOST_VALUES = 1e8


def whole_window(series: Series, model: Model) -> np.ndarray:
    """The lowest and highest stretched share (columns) of rho and of persistence (rows)."""
    return stretched(np.array([[0.0, 1.0], [0.0, 1.0]]), noise_pads(series, model))


def window_around(series: Series, model: Model, draws: Draws, margin: float) -> np.ndarray:
    """A window over the draws, with `margin` times their distance from the median beyond each end."""
    whole = whole_window(series, model)
    if not model.correlated:
        return whole
    values = stretched(noise_shares(model, draws), noise_pads(series, model))
    low, middle, high = np.quantile(values, [0, 0.5, 1], axis=1)
    ends = [low - margin * (middle - low + 1e-3), high + margin * (high - middle + 1e-3)]
    return np.clip(np.transpose(ends), whole[:, :1], whole[:, 1:])


@dataclass(frozen=True)
class Table:
    """forms[i, j] @ weights(draws) is column i' R⁻¹ column j, for each event and draw."""

    model: Model
    forms: np.ndarray  # (column, column, event, weight)
    log_determinant: np.ndarray  # (event, weight)
    mixing: np.ndarray  # (weight, term along rho, term along persistence)
    window: np.ndarray
    pads: np.ndarray
    accurate: bool  # False if the window was too wide for the most terms allowed

    def covers(self, draws: Draws) -> bool:
        return not self.model.correlated or bool((np.abs(self._places(draws)) <= 1 + 1e-9).all())

    def weights(self, draws: Draws) -> np.ndarray:
        if not self.model.correlated:
            return np.ones((1, draws.n_draws))
        x = np.clip(self._places(draws), -1, 1)
        along_rho, along_persistence = (
            chebyshev.chebvander(x[i], self.mixing.shape[i + 1] - 1) for i in (0, 1)
        )
        return ((self.mixing @ along_persistence.T) * along_rho.T).sum(1)

    def _places(self, draws: Draws) -> np.ndarray:
        """From −1 to 1 across the window."""
        low, high = self.window.T[:, :, None]
        return (2 * stretched(noise_shares(self.model, draws), self.pads) - low - high) / (high - low)


def tabulate(
    series: Series, model: Model, columns: np.ndarray, window: np.ndarray, tolerance: float
) -> Table:
    """The table for columns whose last is the residual, good to about `tolerance` in the log likelihood."""
    left, right = np.triu_indices(len(columns))
    pads = noise_pads(series, model)

    @cache
    def exact(*point: float) -> np.ndarray:
        noise = noise_of_shares(model, unstretched(np.array(point)[:, None], pads)[:, 0])
        whiten = Whitening(series, *map(float, noise)) if model.correlated else Whitening(series, 0, 0)
        white = whiten(columns)
        forms = [series.by_event(white[i] * white[j]) for i, j in zip(left, right, strict=True)]
        forms[-1] += series.rounding
        return np.array([*forms, whiten.log_determinant])

    def nodes(axis: int, count: int) -> np.ndarray:
        unit = np.sin(np.pi * np.linspace(-0.5, 0.5, count))  # doubling the count keeps the old ones
        return np.round(window[axis].mean() + unit * np.ptp(window[axis]) / 2, 13)

    if model.correlated:
        # In units of what each entry does to the log likelihood, over the range that its column moves.
        diagonal = np.min([exact(x, y)[:-1][left == right] for x in nodes(0, 3) for y in nodes(1, 3)], axis=0)
        leverage = np.sqrt(
            np.vstack([4 / np.where(diagonal > 0, diagonal, np.inf)[:-1], series.n_frames / diagonal[-1]])
        )
        influence = np.vstack([leverage[left] * leverage[right], np.ones(series.n_events)])
        counts = [3, 3]
        while True:
            values = np.array([[exact(x, y) for y in nodes(1, counts[1])] for x in nodes(0, counts[0])])
            terms = _chebyshev_terms(values * influence)
            errors = [
                _size(terms[-1]) + 0.1 * _size(terms[-2]),
                _size(terms[:, -1]) + 0.1 * _size(terms[:, -2]),
            ]
            short = [axis for axis in (0, 1) if errors[axis] > tolerance and counts[axis] < _MOST_TERMS]
            if not short or 2 * values.size > _MOST_VALUES:
                accurate = max(errors) <= tolerance
                break
            axis = max(short, key=errors.__getitem__)
            counts[axis] = 2 * counts[axis] - 1
        entries, mixing = _low_rank(terms, tolerance / 30)
        entries /= np.where(influence > 0, influence, 1)[..., None]
    else:
        entries, mixing, accurate = exact(0, 0)[..., None], np.ones((1, 1, 1)), True

    forms = np.empty((len(columns), len(columns), *entries.shape[1:]))
    forms[left, right] = forms[right, left] = entries[:-1]
    return Table(model, forms, entries[-1], mixing, window, pads, accurate)


def _chebyshev_terms(values: np.ndarray) -> np.ndarray:
    for axis in (1, 0):
        count = values.shape[axis]
        vander = chebyshev.chebvander(np.sin(np.pi * np.linspace(-0.5, 0.5, count)), count - 1)
        values = np.moveaxis(np.tensordot(np.linalg.inv(vander), values, (1, axis)), 0, axis)
    return values


def _size(terms: np.ndarray) -> float:
    """What terms (any, entry, event) add up to: at random over events, but the last two entries in step."""
    return float(np.linalg.norm(terms) + np.linalg.norm(terms[:, -2:].sum((1, 2))))


def _low_rank(terms: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """The terms as a few mixtures of them: events differ far less than the polynomials allow."""
    flat = terms.reshape(-1, terms[0, 0].size)
    # Random mixtures of the columns have the same leading directions (Halko, Martinsson and Tropp 2011).
    probes = np.random.default_rng(0).standard_normal((flat.shape[1], min(len(flat) + 10, _MOST_WEIGHTS)))
    mixing = np.linalg.svd(flat @ probes, full_matrices=False)[0].T
    mixed = (mixing @ flat).reshape(-1, *terms.shape[2:])
    rank = max((i + 1 for i in range(len(mixed)) if _size(mixed[i : i + 1]) > tolerance), default=1)
    return np.moveaxis(mixed[:rank], 0, -1).copy(), mixing[:rank].reshape(rank, *terms.shape[:2])

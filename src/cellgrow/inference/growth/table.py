"""Each event's quadratic forms x' R⁻¹ y, as Chebyshev polynomials in the noise's two parameters."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import chebyshev

from cellgrow.models.growth.model import PERSISTENCE, RHO, Model
from cellgrow.models.growth.noise import Whitening
from cellgrow.models.growth.series import Series

_MOST_TERMS = 65  # along each parameter
_MOST_WEIGHTS = 100
_MOST_VALUES = 1e8


def _stretched(model: Model, hyper: np.ndarray) -> np.ndarray:
    """rho and persistence on a logit scale, which resolves both ends; as in stan/functions/noise.stan."""
    share = model.boxed(hyper)[[RHO, PERSISTENCE]]
    return np.log((share + model.pad) / (1 + model.pad - share))


def _whole_window(model: Model) -> np.ndarray:
    return np.log(1 / model.pad + 1) * np.array([[-1, 1], [-1, 1]])


def window_around(model: Model, hyper: np.ndarray, margin: float = 1.0) -> np.ndarray:
    """A window over the draws, with `margin` times their reach from the median beyond each end."""
    if not model.correlated:
        return _whole_window(model)
    low, middle, high = np.quantile(_stretched(model, hyper), [0, 0.5, 1], axis=1)
    ends = [low - margin * (middle - low + 1e-3), high + margin * (high - middle + 1e-3)]
    return np.clip(np.transpose(ends), *_whole_window(model)[0])


@dataclass(frozen=True)
class Table:
    """forms[i, j] @ weights(hyper) is column i' R⁻¹ column j, for each event and draw."""

    forms: np.ndarray  # (column, column, event, weight)
    log_determinant: np.ndarray  # (event, weight)
    mixing: np.ndarray  # (weight, term along rho, term along persistence)
    window: np.ndarray

    def covers(self, model: Model, hyper: np.ndarray) -> bool:
        low, high = self.window.T[:, :, None]
        stretched = np.clip(_stretched(model, hyper), *_whole_window(model)[0])
        return bool(((low <= stretched) & (stretched <= high)).all())

    def weights(self, model: Model, hyper: np.ndarray) -> np.ndarray:
        if not model.correlated:
            return self.mixing[:, 0]
        low, high = self.window.T[:, :, None]
        x = np.clip((2 * _stretched(model, hyper) - low - high) / (high - low), -1, 1)
        along_rho, along_persistence = (
            chebyshev.chebvander(x[i], self.mixing.shape[i + 1] - 1) for i in (0, 1)
        )
        return ((self.mixing @ along_persistence.T) * along_rho.T).sum(1)


def tabulate(
    series: Series, model: Model, columns: np.ndarray, window: np.ndarray, tolerance: float
) -> Table:
    """The table for columns whose last is the residual, good to about `tolerance` in the log likelihood."""
    left, right = np.triu_indices(len(columns))

    @cache
    def exact(*stretched: float) -> np.ndarray:
        share = (
            np.clip((1 + 2 * model.pad) / (1 + np.exp(-np.array(stretched))) - model.pad, 0, 1)
            * model.correlated
        )
        whiten = Whitening(series, *model.unboxed(share))
        white = whiten(columns)
        forms = [series.by_event(white[i] * white[j]) for i, j in zip(left, right, strict=True)]
        forms[-1] += series.least_squares
        return np.array([*forms, whiten.log_determinant])

    def nodes(axis: int, count: int) -> np.ndarray:
        unit = np.sin(np.pi * np.linspace(-0.5, 0.5, count))  # doubling the count keeps the old ones
        return np.round(window[axis].mean() + unit * np.ptp(window[axis]) / 2, 13)

    if model.correlated:
        # In units of what each entry does to the log likelihood, over the range that its column moves.
        diagonal = np.min([exact(x, y)[:-1][left == right] for x in nodes(0, 3) for y in nodes(1, 3)], axis=0)
        reach = np.sqrt(
            np.vstack([4 / np.where(diagonal > 0, diagonal, np.inf)[:-1], series.n_frames / diagonal[-1]])
        )
        influence = np.vstack([reach[left] * reach[right], np.ones(series.n_events)])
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
                break
            axis = max(short, key=errors.__getitem__)
            counts[axis] = 2 * counts[axis] - 1
        entries, mixing = _low_rank(terms, tolerance / 30)
        entries /= np.where(influence > 0, influence, 1)[..., None]
    else:
        entries, mixing = exact(0, 0)[..., None], np.ones((1, 1, 1))

    forms = np.empty((len(columns), len(columns), *entries.shape[1:]))
    forms[left, right] = forms[right, left] = entries[:-1]
    return Table(forms, entries[-1], mixing, window)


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
    # Random mixtures of the columns have the same leading directions, and far fewer are needed.
    probes = np.random.default_rng(0).standard_normal((flat.shape[1], min(len(flat) + 10, _MOST_WEIGHTS)))
    mixing = np.linalg.svd(flat @ probes, full_matrices=False)[0].T
    mixed = (mixing @ flat).reshape(-1, *terms.shape[2:])
    rank = max((i + 1 for i in range(len(mixed)) if _size(mixed[i : i + 1]) > tolerance), default=1)
    return np.moveaxis(mixed[:rank], 0, -1).copy(), mixing[:rank].reshape(rank, *terms.shape[:2])

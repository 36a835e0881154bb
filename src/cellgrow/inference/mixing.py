"""Rank-normalised split R-hat and ESS (Vehtari et al. 2021), for many parameters at once.

The figures are ArviZ's, which computes them one parameter at a time.
"""

from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

TAIL_QUANTILES = (0.05, 0.95)
_VALUES_PER_BLOCK = 128_000  # stays in the processor's cache
_SHORT_LAGS = 16  # enough for most parameters, and cheaper than a Fourier transform


class Mixing(NamedTuple):
    rhat: np.ndarray
    ess_bulk: np.ndarray
    ess_tail: np.ndarray


def mixing(draws: np.ndarray) -> Mixing:
    """The figures for each element of (chain, draw, ...) draws; NaN for a constant or non-finite one."""
    chains, length, *shape = draws.shape
    flat = draws.reshape(chains, length, -1)
    figures = np.full((3, flat.shape[-1]), np.nan)
    step = max(1, _VALUES_PER_BLOCK // max(chains * length, 1))
    for start in range(0, flat.shape[-1] if length >= 4 else 0, step):
        block = np.moveaxis(flat[..., start : start + step], -1, 0)
        with np.errstate(all="ignore"):
            figures[:, start : start + step] = _block(
                np.ascontiguousarray(block, np.result_type(block, np.float32))
            )
    if chains < 2:
        figures[0] = np.nan
    return Mixing(*figures.reshape(3, *shape))


def _block(draws: np.ndarray) -> np.ndarray:
    count, chains, length = draws.shape
    half = length // 2
    halves = (count, 2 * chains, half)
    split = (np.delete(draws, half, axis=2) if length % 2 else draws).reshape(count, -1)
    size = split.shape[1]
    offsets = np.arange(count)[:, None] * size

    order = split.argsort(axis=1) + offsets
    ranked = split.take(order)
    scores = _normal_scores(ranked, order).reshape(halves)

    folded = np.abs(ranked - ranked[:, size // 2 - 1 : size // 2 + 1].mean(axis=1, keepdims=True))
    refold = folded.argsort(axis=1, kind="stable") + offsets  # merges the two sorted runs in linear time
    folded_scores = _normal_scores(folded.take(refold), order.take(refold)).reshape(halves)

    everything = np.sort(draws.reshape(count, -1)) if length % 2 else ranked
    cuts = [everything[:, [int(p * (chains * length - 1))]] for p in TAIL_QUANTILES]
    tails = [_ess((split <= cut).astype(np.float32).reshape(halves)) for cut in cuts]

    figures = np.stack([np.fmax(_rhat(scores), _rhat(folded_scores)), _ess(scores), np.minimum(*tails)])
    low, high = everything[:, 0], everything[:, -1]  # NaN sorts last
    return np.where(np.isfinite(low) & np.isfinite(high) & (low < high), figures, np.nan)


@lru_cache(maxsize=4)
def _score_table(size: int) -> np.ndarray:
    """Blom's normal scores for the ranks 1, 1.5, 2, ... size."""
    shares = (np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4)
    return np.array(list(map(NormalDist().inv_cdf, shares.tolist())), np.float32)


def _normal_scores(ranked: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The scores of sorted rows, put back at the flat positions `order`. Ties share their mean rank."""
    size = ranked.shape[1]
    table = _score_table(size)
    order = order.ravel()
    scores = np.empty(order.size, np.float32)
    scores[order.reshape(ranked.shape)] = table[::2]

    equals_next = np.zeros(ranked.shape, bool)
    equals_next[:, :-1] = ranked[:, 1:] == ranked[:, :-1]
    tied = np.flatnonzero(equals_next)
    if tied.size:
        opens_run = np.diff(tied, prepend=-2) > 1
        first, last = tied[opens_run], tied[np.roll(opens_run, -1)] + 1
        shared = table[first % size + last % size]
        scores[order[tied]] = shared[np.cumsum(opens_run) - 1]
        scores[order[last]] = shared
    return scores


def _rhat(scores: np.ndarray) -> np.ndarray:
    length = scores.shape[2]
    means = scores.mean(axis=2)
    centred = scores - means[..., None]
    within = np.vecdot(centred, centred).mean(axis=1, dtype=float) / (length - 1)
    return np.sqrt(means.var(axis=1, ddof=1, dtype=float) / within + (length - 1) / length)


def _ess(values: np.ndarray) -> np.ndarray:
    count, chains, length = values.shape
    means = values.mean(axis=2)
    between = means.var(axis=1, ddof=1, dtype=float)
    lags = min(_SHORT_LAGS, length)

    # With zeros after each chain, one dot product sums a lag's products over all chains.
    padded = np.zeros((count, chains, length + lags), np.float32)
    centred = np.subtract(values, means[..., None], out=padded[..., :length])
    joined = padded.reshape(count, -1)
    products = np.stack([np.vecdot(joined[:, :-lags], joined[:, lag : lag - lags]) for lag in range(lags)], 1)
    time, ended = _correlation_time(products / (chains * length), between, length)

    if not ended.all():
        spectrum = np.fft.rfft(centred[~ended], 1 << (2 * length - 1).bit_length())
        power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
        autocovariance = np.fft.irfft(power)[:, :length] / length
        time[~ended] = _correlation_time(autocovariance, between[~ended], length)[0]

    total = chains * length
    return np.where(products[:, 0] + between > 0, total / np.maximum(time, 1 / np.log10(total)), total)


def _correlation_time(
    autocovariance: np.ndarray, between: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Geyer's initial monotone sequence estimate, and whether the sequence ended within the lags given."""
    variance = autocovariance[:, :1].astype(float)
    rho = 1 - (variance * length / (length - 1) - autocovariance) / (variance + between[:, None])
    rho[:, 0] = 1
    most_pairs = max((length - 1) // 2, 1)
    pair_count = min(rho.shape[1] // 2, most_pairs)
    pairs = rho[:, 0 : 2 * pair_count : 2] + rho[:, 1 : 2 * pair_count : 2]

    stops = ~(pairs > 0)
    stops[:, -1] |= pair_count == most_pairs
    rows, stop = np.arange(len(rho)), stops.argmax(axis=1)
    kept = np.minimum.accumulate(pairs, axis=1).sum(axis=1, where=np.arange(pair_count) < stop[:, None])
    next_even = rho[rows, 2 * stop]
    remainder = np.where((next_even > 0) | (pairs[rows, stop] >= 0), next_even, 0)
    return 2 * kept - 1 + remainder, stops.any(axis=1)

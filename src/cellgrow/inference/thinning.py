"""Thinning that keeps a longer chain's precision: balanced halving (after Dwivedi and Mackey 2021).

Of each two neighbouring draws, that one is kept which brings the kept draws' running sums nearer to the whole
chain's. The first choice is a coin's, and the others follow from it, so each draw is kept with chance a half.
"""

import numpy as np
from scipy.special import ndtri

_TAIL = 1.645  # the normal score beyond which lie the draws that tail ESS counts
_TAIL_WEIGHT = 4.0  # which gives being there an sd near 1, as the scores have


def balanced_thinning(draws: np.ndarray, thin: int, rng: np.random.Generator) -> np.ndarray:
    """Positions (chain, kept draw) in draws (chain, draw, parameter): one in each run of `thin`."""
    chains, length, _ = draws.shape
    halvings = (thin & -thin).bit_length() - 1
    kept = np.tile(np.arange(0, length, thin >> halvings), (chains, 1))
    scores = _normal_scores(draws)
    spreads, tails = _normal_scores(np.abs(scores)), [scores < -_TAIL, scores > _TAIL]
    features = np.concatenate([scores, spreads, *(_TAIL_WEIGHT * tail for tail in tails)], axis=-1)
    for _ in range(halvings):
        own = np.take_along_axis(features, kept[..., None], axis=1)
        kept = np.where(_keeps_first(own[:, ::2] - own[:, 1::2], rng), kept[:, ::2], kept[:, 1::2])
    return kept


def _keeps_first(differences: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For pairs whose features differ by (chain, pair, feature)."""
    chains, pairs, features = differences.shape
    imbalance, first = 1e-9 * rng.standard_normal((chains, features)), np.empty((chains, pairs), bool)
    for pair in range(pairs):
        difference = differences[:, pair]
        first[:, pair] = np.vecdot(imbalance, difference) < 0
        imbalance += np.where(first[:, pair, None], difference, -difference)
    return first


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    flat = draws.reshape(-1, draws.shape[-1])
    ranks = flat.argsort(axis=0).argsort(axis=0)
    return ndtri((ranks + 0.5) / len(flat)).reshape(draws.shape)

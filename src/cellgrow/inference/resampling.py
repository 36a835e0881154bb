"""Correcting draws from a stand-in for the likelihood by the likelihood itself (Timonen et al. 2023)."""

import numpy as np

MAX_WEIGHTS_SD = 0.6  # of the importance weights; they then keep 74% of the effective draws


def importance_weights(log_weight: np.ndarray) -> np.ndarray:
    """With a mean of 1. A draw whose weight could not be computed counts for nothing."""
    weight = np.nan_to_num(np.exp(log_weight - np.nanmax(log_weight))) + 1e-300
    return weight / weight.mean()


def systematic_resample(weight: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Positions, by weights (chain, draw), within each chain and in its order (Kitagawa 1996).

    The few draws that are repeated lie side by side, so the effective sample size shows what they cost.
    """
    n_chains, length = weight.shape
    cumulative = np.cumsum(weight / weight.sum(1, keepdims=True)) * length
    marks = np.arange(weight.size) + np.repeat(rng.uniform(1e-6, 1 - 1e-6, n_chains), length)
    return np.searchsorted(cumulative, marks)

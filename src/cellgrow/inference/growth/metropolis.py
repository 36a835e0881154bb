"""Drawing many small conditional distributions at once, each afresh at every posterior draw."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

MAX_UNMOVED = 0.01  # of any one unit's draws may still be at their first proposal
MOST_STEPS = 200
LOG_OF_NOTHING = -1e30  # finite in single precision too, so that it can be subtracted from itself
_STRATA, _STEPS_IN_A_STRATUM = 25, 2048
_SHUFFLES = 200


def independence_metropolis(
    proposer: Callable[[np.ndarray], Callable[[], np.ndarray]],
    n_units: int,
    rng: np.random.Generator,
    most_steps: int = MOST_STEPS,
    first: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Independence Metropolis-Hastings (Tierney 1994), for each unit until few of its draws are unmoved.

    `proposer(mask)` gives a function that proposes for those units: (values and then log weight, unit,
    draw). `first` is such a proposal, if one is at hand.
    Returns the last states, and which of them never left their first proposal.
    """
    active = np.ones(n_units, bool)
    propose = proposer(active)
    state = propose() if first is None else first
    np.fmax(state[-1], LOG_OF_NOTHING, out=state[-1])
    unmoved = np.ones(state.shape[1:], bool)
    for _ in range(most_steps):
        units = slice(None) if active.all() else active
        proposed, current = propose(), state[:, units]
        accepted = proposed[-1] - current[-1] > -rng.standard_exponential(current.shape[1:])
        state[:, units] = np.where(accepted, proposed, current)
        unmoved[units] &= ~accepted
        slow = unmoved.mean(1) > MAX_UNMOVED
        if not slow.any():
            break
        if slow.sum() <= active.sum() / 2:  # worth setting up again for those alone
            active = slow
            propose = proposer(active)
    return state, unmoved


def stratified_normal(rng: np.random.Generator, shape: tuple[int, ...], dtype: type = float) -> np.ndarray:
    """Standard normal values, of which each run of 25 along the last axis is a Latin hypercube sample.

    That lowers the Monte Carlo error of a unit's mean and quantiles (McKay, Beckman and Conover 1979).
    """
    runs, orders = (*shape[:-1], -(-shape[-1] // _STRATA)), _orders_of_strata()
    place = orders.take(rng.integers(len(orders), size=runs), axis=0)
    place += rng.integers(_STEPS_IN_A_STRATUM, size=place.shape, dtype=np.uint16)
    return _normal_quantiles(dtype).take(place).reshape(*shape[:-1], -1)[..., : shape[-1]]


@cache
def _orders_of_strata() -> np.ndarray:
    """The strata's first steps, shuffled. Every rotation is there, so each place has each stratum as often."""
    strata = np.arange(_STRATA)
    shuffled = np.random.default_rng(0).permuted(np.tile(strata, (_SHUFFLES, 1)), axis=1)
    rotated = (shuffled[:, None] + strata[:, None]) % _STRATA
    return (rotated.reshape(-1, _STRATA) * _STEPS_IN_A_STRATUM).astype(np.uint16)


@cache
def _normal_quantiles(dtype: type) -> np.ndarray:
    count = _STRATA * _STEPS_IN_A_STRATUM
    return special.ndtri((np.arange(count) + 0.5) / count).astype(dtype)

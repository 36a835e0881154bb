"""Drawing many small conditional distributions at once, each afresh at every posterior draw."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import special

MAX_UNMOVED = 0.01  # of any one unit's draws may still be at their first proposal
MOST_STEPS = 200
LOG_OF_NOTHING = -1e30  # finite in single precision too, so that it can be subtracted from itself
_STRATA, _STEPS_IN_A_STRATUM = 25, 1300  # twice their product fits in 16 bits
_LATTICE = (1, 7, 4)  # each variable's strata from one point to the next; every pair is spread evenly
_SHUFFLES = 5000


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
    """Standard normal values of up to three variables, which lie along the first axis.

    Each run of 25 along the last axis is a lattice, shifted at random (Cranley and Patterson 1976) and in
    random order. That lowers the Monte Carlo error in the mean, spread and tails of any blend of them.
    """
    variables, *units, length = shape
    runs = (*units, -(-length // _STRATA))
    place = _shuffled_lattices()[:variables].take(rng.integers(_SHUFFLES, size=runs), axis=1)
    place += _STEPS_IN_A_STRATUM * rng.integers(_STRATA, size=(variables, *runs, 1), dtype=np.uint16)
    place += rng.integers(_STEPS_IN_A_STRATUM, size=place.shape, dtype=np.uint16)
    return _normal_quantiles(dtype).take(place).reshape(variables, *units, -1)[..., :length]


@cache
def _shuffled_lattices() -> np.ndarray:
    """The first step of each point's stratum, as (variable, shuffle, point)."""
    points = np.random.default_rng(0).permuted(np.tile(np.arange(_STRATA), (_SHUFFLES, 1)), axis=1)
    return (np.multiply.outer(_LATTICE, points) % _STRATA * _STEPS_IN_A_STRATUM).astype(np.uint16)


@cache
def _normal_quantiles(dtype: type) -> np.ndarray:
    """Twice over, so that a shift wraps around."""
    count = _STRATA * _STEPS_IN_A_STRATUM
    return np.tile(special.ndtri((np.arange(count) + 0.5) / count).astype(dtype), 2)

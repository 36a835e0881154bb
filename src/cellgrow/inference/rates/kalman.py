"""The Kalman filter of stan/rates.stan, for many cycles, hyperparameters and columns of data at once.

The state is x (the log size that the fluctuation has added), u (the fluctuation) and s (the slow error).
Filtering the design's columns like the data whitens a regression (Durbin and Koopman 2012, Time Series
Analysis by State Space Methods, section 6.2). Arrays end in the axes (point, column, cycle or pattern),
where a point is one value of the hyperparameters.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from cellgrow.inference.rates.blocks import Block
from cellgrow.models.rates.parameters import Hyperparameters

X, U, S = range(3)


@dataclass(frozen=True)
class Transitions:
    """What each step does to the state, along a first axis of steps."""

    reach: np.ndarray  # x gains reach × u
    decay: np.ndarray  # of u and of s, along a second axis
    xx: np.ndarray  # the covariance that is added
    xu: np.ndarray
    uu: np.ndarray
    ss: np.ndarray


def transitions(lag: np.ndarray, hyper: Hyperparameters) -> Transitions:
    """Exact for an Ornstein-Uhlenbeck process and its integral (Gillespie 1996, Phys. Rev. E 54:2084)."""
    lag, memory, variance = lag[:, None, None, :], hyper.memory, hyper.fluctuation_sd**2
    lost = -np.expm1(-lag / memory)
    error_kept = np.exp(-lag / hyper.error_memory)
    return Transitions(
        reach=memory * lost,
        decay=np.stack([1 - lost, error_kept], axis=1),
        xx=variance * memory**2 * np.maximum(2 * (lag / memory - lost) - lost**2, 0),
        xu=variance * memory * lost**2,
        uu=variance * lost * (2 - lost),
        ss=hyper.slow_error**2 * (1 - error_kept**2),
    )


@dataclass(frozen=True)
class Gains:
    """The part of the filter that does not depend on the data."""

    reach: np.ndarray
    decay: np.ndarray
    gain: np.ndarray  # (step, state, ...)
    weight: np.ndarray  # (step, ...): 1 / the innovation's sd, or 0 if unseen
    inherited: np.ndarray  # the share of the mother's last fluctuation that is left at the first frame
    first_variance: np.ndarray  # of the fluctuation there, given the mother's
    last_sd: np.ndarray  # of the fluctuation at the last frame, given the data too

    def of_cycles(self, pattern: np.ndarray) -> Self:
        if self.weight.shape[-1] == len(pattern):
            return self
        return type(self)(*(getattr(self, field.name).take(pattern, axis=-1) for field in fields(self)))


def for_filter(logs: np.ndarray) -> Hyperparameters:
    """Points, from rows of logarithms, shaped to broadcast against the filter's arrays."""
    return Hyperparameters.from_logs(logs[:, None, None, :])


def gains_of(block: Block, hyper: Hyperparameters) -> Gains:
    step, white = transitions(block.lag, hyper), hyper.white_error**2
    inherited = np.exp(-block.gap / hyper.memory)
    seen = block.lag > 0
    gain = np.empty((len(seen), 3, *inherited.shape))
    precision = np.empty((len(seen), *inherited.shape))

    # Sizes count from the first frame, so x starts as minus that frame's error.
    ss = hyper.slow_error**2 + np.zeros_like(inherited)
    xx, xs, xu, us = ss + white, -ss, np.zeros_like(ss), np.zeros_like(ss)
    first_variance = uu = hyper.fluctuation_sd**2 * (1 - inherited**2)
    for j, (reach, (u_kept, s_kept)) in enumerate(zip(step.reach, step.decay, strict=True)):
        moved_xu = xu + reach * uu
        xx = xx + reach * (xu + moved_xu) + step.xx[j]
        xu = u_kept * moved_xu + step.xu[j]
        xs = s_kept * (xs + reach * us)
        uu = u_kept**2 * uu + step.uu[j]
        us = u_kept * s_kept * us
        ss = s_kept**2 * ss + step.ss[j]

        # Each state's covariance with the measurement, which is x + s + white error.
        with_x, with_u, with_s = xx + xs, xu + us, xs + ss
        precision[j] = seen[j] / (with_x + with_s + white)
        gain[j] = with_x, with_u, with_s
        gain[j] *= precision[j]
        gain_x, gain_u, gain_s = gain[j]
        xx, xu, xs = xx - gain_x * with_x, xu - gain_u * with_x, xs - gain_s * with_x
        uu, us, ss = uu - gain_u * with_u, us - gain_s * with_u, ss - gain_s * with_s
    return Gains(step.reach, step.decay, gain, np.sqrt(precision), inherited, first_variance, np.sqrt(uu))


def whiten(columns: np.ndarray, gains: Gains, first_u: np.ndarray | float = 0.0) -> np.ndarray:
    """The standardised innovations of columns given as (step, [point,] column, cycle).

    One more step follows, which sets the fluctuation at the last frame against zero.
    """
    points, width, cycles = np.broadcast_shapes(columns.shape[1:], gains.inherited.shape)
    # In memory the points lie next to the cycles, so that NumPy's inner loops are long even for few cycles.
    state, innovations = (
        np.zeros((count, width, points, cycles)).swapaxes(1, 2) for count in (3, len(columns) + 1)
    )
    state[U] = first_u
    for j, innovation in enumerate(innovations[:-1]):
        state[X] += gains.reach[j] * state[U]
        state[U:] *= gains.decay[j]
        np.subtract(columns[j], state[X], out=innovation)
        innovation -= state[S]
        state += gains.gain[j] * innovation
        innovation *= gains.weight[j]
    innovations[-1] = -state[U] / gains.last_sd
    return innovations

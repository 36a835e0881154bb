"""Gaussian algebra in (a0, k), elementwise over arrays of events, cells and draws."""

from typing import Any, NamedTuple

import numpy as np


class Message(NamedTuple):
    """A likelihood of x = (a0, k), from some origin: log p = c + (a, k) x - x' [[aa, ak], [ak, kk]] x / 2."""

    aa: np.ndarray
    ak: np.ndarray
    kk: np.ndarray
    a: np.ndarray
    k: np.ndarray
    c: np.ndarray

    def moved(self, by_a: Any, by_k: Any) -> "Message":
        """The same likelihood, from an origin further along."""
        a = self.a - self.aa * by_a - self.ak * by_k
        k = self.k - self.ak * by_a - self.kk * by_k
        c = self.c + 0.5 * ((self.a + a) * by_a + (self.k + k) * by_k)
        return Message(self.aa, self.ak, self.kk, a, k, c)

    def widened(self, sd_a: Any, sd_k: Any) -> "Message":
        """The likelihood of a mean, about which x is normal with these spreads."""
        var_a, var_k = sd_a**2, sd_k**2
        determinant = np.maximum(self.aa * self.kk - self.ak**2, 0)
        aa, kk = self.aa + var_k * determinant, self.kk + var_a * determinant
        share = 1 / (1 + var_a * aa + var_k * self.kk)
        a = (self.a + var_k * (self.kk * self.a - self.ak * self.k)) * share
        k = (self.k + var_a * (self.aa * self.k - self.ak * self.a)) * share
        c = self.c + 0.5 * (var_a * self.a * a + var_k * self.k * k + np.log(share))
        return Message(aa * share, self.ak * share, kk * share, a, k, c)


class Pooled:
    """The posterior of w = x / sd, given a message (times `weight`) and the prior x ~ normal(0, sd).

    This is the noncentring of stan/hierarchy/events.stan, under the same names.
    """

    def __init__(self, message: Message, sd_a: Any, sd_k: Any, weight: Any = 1.0) -> None:
        gain_a, gain_k = weight * sd_a, weight * sd_k
        self.l_11 = np.sqrt(1 + message.aa * gain_a * sd_a)
        self.l_21 = message.ak * gain_a * sd_k / self.l_11
        self.l_22 = np.sqrt(1 + np.maximum(message.kk * gain_k * sd_k - self.l_21**2, 0))
        self.shift_a = message.a * gain_a / self.l_11
        self.shift_k = (message.k * gain_k - self.l_21 * self.shift_a) / self.l_22

    def place(self, z_a: Any, z_k: Any) -> tuple[np.ndarray, np.ndarray]:
        """w, from standard normal z."""
        w_k = (self.shift_k + z_k) / self.l_22
        return (self.shift_a + z_a - self.l_21 * w_k) / self.l_11, w_k

    @property
    def log_jacobian(self) -> np.ndarray:
        return -np.log(self.l_11 * self.l_22)

    @property
    def freedom(self) -> np.ndarray:
        """How many of the two parameters the data, rather than the prior, decide."""
        return 2 - (1 + (self.l_21 / self.l_22) ** 2) / self.l_11**2 - 1 / self.l_22**2

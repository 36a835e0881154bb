"""Gaussian algebra in (a0, k), elementwise over arrays of events, cells and draws.

The 2 × 2 formulas are written out, which is many times faster than stacks of small matrices.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(slots=True)
class Pair:
    a: Any
    k: Any

    def __add__(self, other: "Pair") -> "Pair":
        return Pair(self.a + other.a, self.k + other.k)

    def __sub__(self, other: "Pair") -> "Pair":
        return Pair(self.a - other.a, self.k - other.k)

    def __mul__(self, factor: Any) -> "Pair":
        return Pair(self.a * factor, self.k * factor)

    def __getitem__(self, index: Any) -> "Pair":
        return Pair(self.a[index], self.k[index])

    def dot(self, other: "Pair") -> np.ndarray:
        return self.a * other.a + self.k * other.k

    def outer(self) -> "Symmetric":
        return Symmetric(self.a * self.a, self.a * self.k, self.k * self.k)


@dataclass(slots=True)
class Symmetric:
    """The matrix [[aa, ak], [ak, kk]]."""

    aa: Any
    ak: Any
    kk: Any

    @classmethod
    def of_sds(cls, sd_a: Any, sd_k: Any) -> "Symmetric":
        return cls(sd_a * sd_a, 0.0, sd_k * sd_k)

    def __add__(self, other: "Symmetric") -> "Symmetric":
        return Symmetric(self.aa + other.aa, self.ak + other.ak, self.kk + other.kk)

    def __sub__(self, other: "Symmetric") -> "Symmetric":
        return Symmetric(self.aa - other.aa, self.ak - other.ak, self.kk - other.kk)

    def __mul__(self, factor: Any) -> "Symmetric":
        return Symmetric(self.aa * factor, self.ak * factor, self.kk * factor)

    def __matmul__(self, x: Pair) -> Pair:
        return Pair(self.aa * x.a + self.ak * x.k, self.ak * x.a + self.kk * x.k)

    def __getitem__(self, index: Any) -> "Symmetric":
        return Symmetric(self.aa[index], self.ak[index], self.kk[index])

    def determinant(self) -> np.ndarray:
        return self.aa * self.kk - self.ak * self.ak

    def adjugate(self) -> "Symmetric":
        return Symmetric(self.kk, -self.ak, self.aa)

    def inverse(self) -> "Symmetric":
        return self.adjugate() * (1 / self.determinant())

    def trace_with(self, other: "Symmetric") -> np.ndarray:
        """The trace of the product."""
        return self.aa * other.aa + 2 * self.ak * other.ak + self.kk * other.kk

    def root_times(self, z_a: Any, z_k: Any) -> Pair:
        """A Cholesky factor times z: standard normal z becomes normal with this covariance."""
        sd_k = np.sqrt(self.kk)
        shared = self.ak / sd_k
        return Pair(np.sqrt(np.abs(self.aa - shared * shared)) * z_a + shared * z_k, sd_k * z_k)


@dataclass(slots=True)
class Message:
    """A Gaussian likelihood of x, measured from some origin: log p = level + slope x − x' precision x / 2."""

    precision: Symmetric
    slope: Pair
    level: Any

    @classmethod
    def of(cls, parts: Sequence[np.ndarray] | np.ndarray) -> "Message":
        return cls(Symmetric(*parts[:3]), Pair(*parts[3:5]), parts[5])

    def parts(self) -> tuple[np.ndarray, ...]:
        return self.precision.aa, self.precision.ak, self.precision.kk, self.slope.a, self.slope.k, self.level

    def shifted(self, by: Pair) -> "Message":
        """The same likelihood, from an origin further along. Its level is the log likelihood there."""
        slope = self.slope - self.precision @ by
        return Message(self.precision, slope, self.level + 0.5 * (self.slope + slope).dot(by))

    def convolved(self, covariance: Symmetric) -> "Message":
        """The likelihood of a mean about which x has this covariance. A negative covariance undoes that."""
        determinant, adjugate = self.precision.determinant(), covariance.adjugate()
        share = 1 / (1 + self.precision.trace_with(covariance) + determinant * covariance.determinant())
        slope = (self.slope + adjugate @ (self.precision.adjugate() @ self.slope)) * share
        level = self.level + 0.5 * (self.slope.dot(covariance @ slope) + np.log(share))
        return Message((self.precision + adjugate * determinant) * share, slope, level)

    def posterior(self, prior: Symmetric) -> tuple[Pair, Symmetric]:
        """The mean and covariance of x, under a prior about the origin."""
        determinant = prior.determinant()
        share = 1 / (1 + self.precision.trace_with(prior) + determinant * self.precision.determinant())
        covariance = (prior + self.precision.adjugate() * determinant) * share
        return covariance @ self.slope, covariance

    def blind_to_a0(self, born: np.ndarray) -> "Message":
        """An event that starts after its birth says nothing of its cell's birth size."""
        precision = Symmetric(self.precision.aa * born, self.precision.ak * born, self.precision.kk)
        return Message(precision, Pair(self.slope.a * born, self.slope.k), self.level)

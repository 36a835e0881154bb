"""Priors, spelled as in Stan: parsing, densities and draws."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special


class _Family(NamedTuple):
    arguments: tuple[str, ...]
    log_density: Callable[..., np.ndarray]
    cdf: Callable[..., np.ndarray]
    quantile: Callable[..., np.ndarray]
    lower: float = -np.inf


def _normal(x: np.ndarray, mu: float, sigma: float) -> np.ndarray:
    return -0.5 * ((x - mu) / sigma) ** 2 - math.log(sigma * math.sqrt(2 * math.pi))


def _gamma(x: np.ndarray, alpha: float, beta: float) -> np.ndarray:
    return special.xlogy(alpha - 1, x) - beta * x + alpha * math.log(beta) - math.lgamma(alpha)


def _student_t(x: np.ndarray, nu: float, mu: float, sigma: float) -> np.ndarray:
    constant = special.betaln(nu / 2, 0.5) + math.log(sigma * math.sqrt(nu))
    return -(nu + 1) / 2 * np.log1p(((x - mu) / sigma) ** 2 / nu) - constant


# In the order that stan/functions/priors.stan numbers them. scipy.stats would add a second to every fit.
_FAMILIES = {
    "normal": _Family(
        ("mu", "sigma"),
        _normal,
        lambda x, mu, sigma: special.ndtr((x - mu) / sigma),
        lambda p, mu, sigma: mu + sigma * special.ndtri(p),
    ),
    "lognormal": _Family(
        ("mu", "sigma"),
        lambda x, mu, sigma: _normal(np.log(x), mu, sigma) - np.log(x),
        lambda x, mu, sigma: special.ndtr((np.log(x) - mu) / sigma),
        lambda p, mu, sigma: np.exp(mu + sigma * special.ndtri(p)),
        lower=0,
    ),
    "exponential": _Family(
        ("rate",),
        lambda x, rate: math.log(rate) - rate * x,
        lambda x, rate: -np.expm1(-rate * x),
        lambda p, rate: -np.log1p(-p) / rate,
        lower=0,
    ),
    "gamma": _Family(
        ("shape", "rate"),
        _gamma,
        lambda x, shape, rate: special.gammainc(shape, rate * x),
        lambda p, shape, rate: special.gammaincinv(shape, p) / rate,
        lower=0,
    ),
    "student_t": _Family(
        ("nu", "mu", "sigma"),
        _student_t,
        lambda x, nu, mu, sigma: special.stdtr(nu, (x - mu) / sigma),
        lambda p, nu, mu, sigma: mu + sigma * special.stdtrit(nu, p),
    ),
    "cauchy": _Family(
        ("mu", "sigma"),
        lambda x, mu, sigma: _student_t(x, 1, mu, sigma),
        lambda x, mu, sigma: special.stdtr(1, (x - mu) / sigma),
        lambda p, mu, sigma: mu + sigma * special.stdtrit(1, p),
    ),
    "beta": _Family(
        ("alpha", "beta"),
        lambda x, a, b: special.xlogy(a - 1, x) + special.xlog1py(b - 1, -x) - special.betaln(a, b),
        lambda x, a, b: special.betainc(a, b, np.minimum(x, 1)),
        lambda p, a, b: special.betaincinv(a, b, p),
        lower=0,
    ),
}
_SPELLING = re.compile(r"\s*([A-Za-z_ -]+?)\s*\((.*)\)\s*;?\s*")


@dataclass(frozen=True)
class Prior:
    """A distribution, truncated to the range of the parameter that it is for."""

    family: str
    arguments: tuple[float, ...]
    lower: float = -np.inf
    upper: float = np.inf

    def __str__(self) -> str:
        return f"{self.family}({', '.join(f'{value:.12g}' for value in self.arguments)})"

    def log_density(self, x: np.ndarray) -> np.ndarray:
        family, (below, above) = _FAMILIES[self.family], self._bounds
        with np.errstate(all="ignore"):
            density = family.log_density(x, *self.arguments) - math.log(above - below)
        inside = (x >= max(self.lower, family.lower)) & (x <= self.upper) & ~np.isnan(density)
        return np.where(inside, density, -np.inf)

    def quantile(self, share: np.ndarray) -> np.ndarray:
        below, above = self._bounds
        return _FAMILIES[self.family].quantile(below + share * (above - below), *self.arguments)

    def draw(self, rng: np.random.Generator, shape: int | tuple[int, ...]) -> np.ndarray:
        return self.quantile(rng.random(shape))

    @cached_property
    def normal_approximation(self) -> tuple[float, float]:
        """The centre and spread of a normal distribution much like this one."""
        low, middle, high = self.quantile(np.array([0.025, 0.5, 0.975]))
        return float(middle), float(high - low) / 3.92

    @property
    def for_stan(self) -> list[float]:
        return [list(_FAMILIES).index(self.family) + 1, *self.arguments, 0, 0][:4]

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        family = _FAMILIES[self.family]
        below = family.cdf(self.lower, *self.arguments) if self.lower > family.lower else 0
        above = family.cdf(self.upper, *self.arguments) if self.upper < np.inf else 1
        return float(below), float(above)


def parse_prior(text: str, lower: float = -np.inf, upper: float = np.inf) -> Prior:
    """A prior such as "normal(0, 300)", for a parameter with the given range. Raises ValueError."""
    spelled = _SPELLING.fullmatch(text)
    if not spelled:
        raise ValueError('it is not of the form "normal(4000, 1200)"')
    family = re.sub(r"[ -]", "_", spelled[1].lower())
    try:
        arguments = tuple(float(argument) for argument in spelled[2].split(","))
    except ValueError:
        raise ValueError("its arguments must be plain numbers, with decimal points") from None
    if family in ("half_normal", "halfnormal") and lower == 0 and len(arguments) == 1:
        family, arguments = "normal", (0.0, *arguments)
    if family not in _FAMILIES:
        raise ValueError(f"the families are {', '.join(_FAMILIES)}")
    names = _FAMILIES[family].arguments
    if len(arguments) != len(names):
        raise ValueError(f"it must be {family}({', '.join(names)})")
    for name, value in zip(names, arguments, strict=True):
        if not math.isfinite(value) or (name != "mu" and value <= 0):
            raise ValueError(f"its {name} must be finite{'' if name == 'mu' else ' and above zero'}")
    if family == "beta" and upper > 1:
        raise ValueError("beta is only for parameters between 0 and 1")
    prior = Prior(family, arguments, lower, upper)
    below, above = prior._bounds
    if above - below < 1e-6:
        raise ValueError(f"it has almost no weight in the parameter's range, {lower:g} to {upper:.3g}")
    return prior

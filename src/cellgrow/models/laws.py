"""The growth laws. Each has a twin, stan/<name>.stan, and a test ties the two."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Law:
    name: str
    size: Callable[[Any, Any, Any, Any], np.ndarray]  # of a0, k, gamma and age, which broadcast
    formula: str
    relative: bool  # k is per time, rather than size per time
    shaped: bool = False  # it uses gamma
    linear: bool = False  # in a0 and k, so that they integrate out in closed form

    def rate_unit(self, size_unit: str, time_unit: str) -> str:
        per_time = f"/{time_unit or 'time unit'}"
        return f"1{per_time}" if self.relative else f"{size_unit or 'size unit'}{per_time}"


def _linear(a0: Any, k: Any, gamma: Any, age: Any) -> np.ndarray:
    return a0 + k * age


def _exponential(a0: Any, k: Any, gamma: Any, age: Any) -> np.ndarray:
    return a0 * np.exp(k * age)


def _flexible(a0: Any, k: Any, gamma: Any, age: Any) -> np.ndarray:
    gamma = np.where(gamma == 0, 1e-20, gamma)  # expm1 keeps every digit of the limit
    return a0 * (1 + np.expm1(gamma * k * age) / gamma)


LAWS = {
    law.name: law
    for law in (
        Law("linear", _linear, "a0 + k t", relative=False, linear=True),
        Law("exponential", _exponential, "a0 exp(k t)", relative=True),
        Law("flexible", _flexible, "a0 (1 + (exp(gamma k t) − 1) / gamma)", relative=True, shaped=True),
    )
}

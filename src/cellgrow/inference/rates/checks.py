"""The gate's checks of the rate model, whose fast route has Metropolis chains, without NUTS's statistics."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cellgrow.inference.convergence import Check, assess

MAX_ERROR = 0.25  # for the sd, over the draws, of the emulator's error in the log likelihood
# The posterior mass that truncating the weights may take away. At the gate's least effective sample size,
# the mass of a 95% interval's tail has a Monte Carlo error of 0.008.
MAX_TRUNCATED = 0.005
_OF_NUTS_ALONE = ("divergences", "tree_depth", "bfmi")


def assess_rates(variables: Mapping[str, Any], stats: Mapping[str, Any]) -> list[Check]:
    if stats:
        return assess(variables, stats)
    blank = np.zeros(next(iter(variables.values())).shape[:2])
    checks = assess(variables, dict.fromkeys(("diverging", "energy", "reached_max_treedepth"), blank))
    return [check for check in checks if check.shortfall not in _OF_NUTS_ALONE]

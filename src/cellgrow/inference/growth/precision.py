"""Single precision for the events' arithmetic, which is nearly twice as fast, where it loses nothing."""

from dataclasses import replace

import numpy as np

from cellgrow.inference.growth.marginal import upper_levels
from cellgrow.inference.growth.quadrature import MAX_ERROR, Quadrature
from cellgrow.models.growth.model import Draws

_TRIAL_DRAWS = 12
_MOST_ROUNDING = MAX_ERROR / 5  # the sd of what it changes in the whole log density
_SAFE_AREAS = 1e-12, 1e10  # of an event's posterior in (a0, k); its square must stay far inside the range


def in_single_precision_if_safe(quadrature: Quadrature, pilot: Draws) -> Quadrature:
    areas = pilot["a0"].std(axis=1) * pilot["k"].std(axis=1)
    if not (_SAFE_AREAS[0] < areas.min() and areas.max() < _SAFE_AREAS[1]):
        return quadrature
    single, trials = replace(quadrature, dtype=np.float32), pilot.spaced(_TRIAL_DRAWS)

    def log_likelihoods(rules: Quadrature) -> np.ndarray:
        """Given the cells' means, and with those integrated out."""
        return np.array([rules.log_likelihood(trials).sum(0), upper_levels(rules, trials).log_likelihood])

    with np.errstate(all="ignore"):
        rounding = log_likelihoods(single) - log_likelihoods(quadrature)
        return single if rounding.std(axis=1).max() < _MOST_ROUNDING else quadrature

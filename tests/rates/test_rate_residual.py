"""The part of the emulator that takes up what its probes miss, judged at points that it was not given."""

import numpy as np
import pytest
from scipy import stats

from cellgrow.inference.rates.residual import Bumps, Cubic, fit_residual


def ridges(logs):
    return np.sin(2 * logs[:, 0]) * np.cos(logs[:, 1]) + 0.1 * logs[:, 2]


def fitted_with_error(truth, points, seed, fit=fit_residual):
    """The median error, up to a constant: beyond the outermost points any fit levels off."""
    rng = np.random.default_rng(seed)
    logs, new = rng.normal(size=(points, 6)), rng.normal(size=(500, 6))
    residual = fit(logs, truth(logs), np.ones(points))
    return residual, stats.median_abs_deviation(residual(new) - truth(new))


@pytest.mark.parametrize("seed", range(3))
def test_a_gentle_residual_needs_only_the_cubic(seed):
    residual, error = fitted_with_error(lambda logs: 0.4 * np.tanh(logs[:, 0] / 2) + 3, 400, seed)
    assert isinstance(residual, Cubic)
    assert error < 0.03


@pytest.mark.parametrize("seed", range(3))
def test_one_that_no_cubic_follows_is_met_more_closely_with_every_point(seed):
    (_, rough), (residual, fine) = (fitted_with_error(ridges, points, seed) for points in (100, 1400))
    _, cubic = fitted_with_error(ridges, 1400, seed, Cubic.through)
    assert isinstance(residual, Bumps)
    assert fine < min(rough, cubic) / 4


def test_far_from_its_points_it_cannot_make_a_peak():
    far = 1000 * np.random.default_rng(1).normal(size=(200, 6))
    residual, _ = fitted_with_error(ridges, 800, 0)
    assert np.abs(residual(far)).max() < 1

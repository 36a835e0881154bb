"""The rate model's sampler, on densities that are known."""

import numpy as np
import pytest
from scipy import special

from cellgrow.inference.rates.mixture import Mixture, Proposals


def test_truncating_moves_the_target_by_no_more_than_the_share_that_is_reported():
    def far_to_one_side(x):
        return -0.5 * np.square((x[:, 0] - 2) / 1.5)

    proposals = Proposals.of(Mixture.standard(1), far_to_one_side, 50_000, np.random.default_rng(0))
    truncated = proposals.truncated(10)
    share = truncated.lost
    whole, kept = np.exp(proposals.log_weights), np.exp(truncated.log_weights)
    assert 0.01 < share == pytest.approx(1 - kept.sum() / whole.sum())
    assert kept.max() == pytest.approx(10 * whole.mean())
    moved = special.softmax(proposals.log_weights) - special.softmax(truncated.log_weights)
    assert np.abs(moved).sum() / 2 <= share

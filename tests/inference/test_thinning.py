import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cellgrow.inference.mixing import mixing
from cellgrow.inference.thinning import balanced_thinning


def thinned(draws, thin, rng):
    return np.take_along_axis(draws, balanced_thinning(draws, thin, rng)[..., None], axis=1)


@given(st.integers(1, 12), st.integers(1, 20), st.integers(0, 100))
def test_one_draw_of_each_run_is_kept(thin, count, seed):
    rng = np.random.default_rng(seed)
    kept = balanced_thinning(rng.normal(size=(2, thin * count, 3)), thin, rng)
    assert (kept // thin == np.arange(count)).all()


def test_every_draw_has_the_same_chance_however_far_out_it_is():
    rng = np.random.default_rng(0)
    chain = rng.standard_cauchy((1, 40, 2))
    kept = np.concatenate([balanced_thinning(chain, 4, rng).ravel() for _ in range(2000)])
    assert np.abs(np.bincount(kept) / 2000 - 1 / 4).max() < 0.04  # four standard errors


def test_the_kept_draws_have_nearly_the_whole_chains_means():
    rng = np.random.default_rng(1)
    draws = rng.normal(size=(50, 1000, 8))
    balanced, plain = (some.mean(1) - draws.mean(1) for some in (thinned(draws, 4, rng), draws[:, ::4]))
    assert balanced.std() < plain.std() / 3


def test_a_chain_that_disagrees_still_fails_r_hat():
    rng = np.random.default_rng(2)
    draws = rng.normal(size=(4, 1000, 8))
    draws[0, :, 0] += 0.5
    draws[1, :, 1] *= 1.7
    assert ((mixing(thinned(draws, 4, rng)).rhat > 1.01) == [True, True, *[False] * 6]).all()

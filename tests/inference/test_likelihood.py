"""The noise model and the compression, against dense matrices in SciPy."""

import numpy as np
import pytest
from fits import PUBLISHED
from growth_cases import compressed_pilot, condition_of, correlation, scipy_likelihood
from hypothesis import given, settings
from hypothesis import strategies as st

from cellgrow.inference.growth.compress import compress
from cellgrow.inference.growth.working import from_working, to_working
from cellgrow.models.growth.model import Draws, Model
from cellgrow.models.growth.noise import row_log_likelihood
from cellgrow.models.growth.series import Series
from cellgrow.models.growth.simulate import draw_sizes
from cellgrow.models.growth.specify import Condition
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.models.laws import LAWS
from cellgrow.models.parameters import HYPERPARAMETERS


def with_fragments(table):
    return table[(table["event"] % 3 > 0) | (table.groupby(["cell", "event"]).cumcount() < 2)]


AWKWARD = {
    "gaps": synthetic_table(events_per_cell=(6, 6), frames=50, gaps=0.3),
    "jitter": synthetic_table(events_per_cell=(6, 6), frames=30, jitter=0.45, persistence=0.3),
    "two frames": with_fragments(synthetic_table(events_per_cell=(6, 6), frames=30)),
    "eightfold": synthetic_table(events_per_cell=(6, 6), frames=60, pop_k=0.0217),
    "white": synthetic_table(events_per_cell=(6, 6), frames=30, jitter=0.499, rho=0),
    "long drift": synthetic_table(events_per_cell=(4, 4), frames=300, rho=0.7, persistence=0.95),
}


@given(
    st.lists(st.lists(st.floats(0.05, 9), min_size=1, max_size=8), min_size=1, max_size=3),
    st.floats(0, 0.95),
    st.floats(0, 0.9),
)
def test_raw_likelihood_equals_a_dense_normal(gaps, rho, persistence):
    age, count = np.concatenate([np.cumsum([0, *own]) for own in gaps]), len(gaps)
    size = 1 + np.sin(np.arange(len(age)))
    series = Series(
        age, size, np.array([len(own) + 1 for own in gaps]), np.zeros(count, int), np.ones(count, bool), 1.3
    )
    condition = Condition("", series, Model(LAWS["flexible"], {}, True, 1))
    draw = Draws(rho=rho, persistence=persistence, gamma=0.4)
    draw.update(zip(("a0", "k", "sigma"), np.outer([1.2, 0.02, 0.3], np.ones(count)), strict=True))
    plain = [scipy_likelihood(condition, i, draw, 1.2, 0.02, 0.3) for i in range(count)]
    np.testing.assert_allclose(row_log_likelihood(series, condition.model, draw), plain, rtol=1e-6)


@given(st.lists(st.floats(0.01, 0.99), min_size=9, max_size=9), st.floats(0.9, 0.999))
def test_any_working_values_give_valid_hyperparameters_and_come_back(working, limit):
    model = Model(LAWS["flexible"], dict.fromkeys(HYPERPARAMETERS), True, limit, ("a0",))
    draw = from_working(model, np.array(working)[:, None])
    assert 0 < draw["rho"] < draw["rho"] + draw["persistence"] * (1 - draw["rho"]) < limit
    np.testing.assert_allclose(to_working(model, draw)[:, 0], working, rtol=1e-7)


def test_simulated_noise_has_the_stated_correlation():
    age, count = np.array([0, 1, 2, 2.4, 7]), 40_000
    series = Series(
        np.tile(age, count),
        np.ones(5 * count),
        np.full(count, 5),
        np.zeros(count, int),
        np.ones(count, bool),
        1.0,
    )
    draw = Draws(
        rho=0.6, persistence=0.5, gamma=0, a0=np.zeros(count), k=np.zeros(count), sigma=np.ones(count)
    )
    sizes = draw_sizes(series, Model(LAWS["linear"], {}, True, 1), draw, np.random.default_rng(0))
    np.testing.assert_allclose(np.cov(sizes.reshape(-1, 5).T), correlation(age, 1, 0.6, 0.5), atol=0.03)


@pytest.mark.parametrize(
    ("law", "expected"), [("linear", 2.5), ("exponential", 2 * np.e**0.5), ("flexible", 1 + np.e)]
)
def test_the_laws_are_as_the_manual_writes_them(law, expected):
    assert LAWS[law].size(2.0, 0.01, 2.0, 50.0) == pytest.approx(expected)


@settings(max_examples=30)
@given(st.floats(-1e-3, 1e-3))
def test_the_flexible_law_is_smooth_through_zero(gamma):
    assert LAWS["flexible"].size(2.0, 0.01, gamma, 100.0) == pytest.approx(4 + gamma + gamma**2 / 3, abs=1e-9)


@pytest.mark.parametrize("growth", [None, PUBLISHED], ids=["default", "published"])
@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("kind", AWKWARD)
def test_compressed_likelihood_equals_the_raw_rows(kind, law, growth):
    compressed, pilot = compressed_pilot(condition_of(AWKWARD[kind], law, growth))
    unseen = slice(1, 31)  # the number of nodes was chosen on others
    assert np.ptp(compressed.errors(pilot.take(unseen))) < 0.01


def test_the_error_shows_when_the_nodes_are_too_few():
    condition = condition_of(AWKWARD["eightfold"], "exponential")
    compressed, pilot = compressed_pilot(condition)
    assert np.ptp(compressed.errors(pilot.plus(k=pilot["k"] * np.linspace(0.5, 1.5, pilot.n_draws)))) > 1
    stricter = compress(condition.series, condition.model, pilot, strictness=3)
    assert len(stricter.node_age) > len(compressed.node_age)

"""The noise model, the compression and the Stan programs, each against dense matrices in SciPy."""

import numpy as np
import pytest
from fits import PUBLISHED
from growth_cases import compressed_sketch, condition_of, correlation, plain_joint, plain_likelihood
from hypothesis import given, settings
from hypothesis import strategies as st
from stan_density import log_density

from cellgrow.engine.programs import program
from cellgrow.inference.effort import Effort
from cellgrow.inference.growth.compress import compress
from cellgrow.inference.growth.coordinates import upper_draws
from cellgrow.inference.growth.sampled import Sampled
from cellgrow.models.growth.model import Events, Model
from cellgrow.models.growth.noise import row_log_likelihood
from cellgrow.models.growth.series import Series
from cellgrow.models.growth.simulate import draw_sizes
from cellgrow.models.growth.specify import Condition
from cellgrow.models.growth.synthetic import synthetic_table
from cellgrow.models.laws import LAWS

SHARED = PUBLISHED | {"noise_scale": "shared"}


def with_fragments(table):
    return table[(table["event"] % 3 > 0) | (table.groupby(["cell", "event"]).cumcount() < 2)]


AWKWARD = {
    "gaps": synthetic_table(events_per_cell=(6, 6), frames=50, gaps=0.3),
    "jitter": synthetic_table(events_per_cell=(6, 6), frames=30, jitter=0.45, persistence=0.3),
    "two frames": with_fragments(synthetic_table(events_per_cell=(6, 6), frames=30)),
    "eightfold": synthetic_table(events_per_cell=(6, 6), frames=60, pop_k=0.0217),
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
    hyper, events = np.array([rho, persistence, 0.4]), Events(*np.outer([1.2, 0.02, 0.3], np.ones(count)))
    plain = [plain_likelihood(condition, i, hyper, 1.2, 0.02, 0.3) for i in range(count)]
    np.testing.assert_allclose(row_log_likelihood(series, condition.model, hyper, events), plain, rtol=1e-6)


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
    events = Events(np.zeros(count), np.zeros(count), np.ones(count))
    sizes = draw_sizes(
        series, Model(LAWS["linear"], {}, True, 1), np.array([0.6, 0.5, 0]), events, np.random.default_rng(0)
    )
    np.testing.assert_allclose(np.cov(sizes.reshape(-1, 5).T), correlation(age, 1, 0.6, 0.5), atol=0.03)


@settings(max_examples=30)
@given(st.floats(-1e-3, 1e-3))
def test_the_flexible_law_is_smooth_through_zero(gamma):
    assert LAWS["flexible"].size(2.0, 0.01, gamma, 100.0) == pytest.approx(4 + gamma + gamma**2 / 3, abs=1e-9)


@pytest.mark.parametrize("growth", [None, PUBLISHED], ids=["default", "published"])
@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("kind", AWKWARD)
def test_compressed_likelihood_equals_the_raw_rows(kind, law, growth):
    compressed, sketch = compressed_sketch(condition_of(AWKWARD[kind], law, growth))
    unseen = slice(10, 50)  # the number of nodes was chosen on the first few draws
    assert compressed.error(sketch.upper.take(unseen), sketch.events.take(unseen)) < 0.01


def test_the_error_shows_when_the_nodes_are_too_few():
    condition = condition_of(AWKWARD["eightfold"], "exponential")
    compressed, sketch = compressed_sketch(condition)
    far = Events(
        sketch.events.a0, sketch.events.k * np.linspace(0.5, 1.5, sketch.upper.n_draws), sketch.events.sigma
    )
    assert compressed.error(sketch.upper, far) > 1
    assert len(compress(condition.series, condition.model, sketch, care=3).node_age) > len(
        compressed.node_age
    )


@pytest.mark.parametrize(
    ("law", "kind", "growth"),
    [(law, "jitter", None) for law in LAWS]
    + [("exponential", "two frames", PUBLISHED), ("linear", "gaps", SHARED), ("flexible", "eightfold", None)],
)
def test_stan_density_equals_the_plain_model(law, kind, growth):
    """With the upper levels held, Stan's density over the events' z is the plain one times a Jacobian."""
    condition, rng = condition_of(AWKWARD[kind], law, growth), np.random.default_rng(1)
    compressed, sketch = compressed_sketch(condition)
    route, count = Sampled(compressed, sketch.upper, lambda: 1), condition.series.n_events
    draws = Effort(1, 10).run(law, route.data, route.start, rng, "").variables
    upper = upper_draws(draws, condition.series.n_cells).take(slice(-1, None))
    held = [x[0, -1] for name, x in draws.items() if name.startswith(("z_hyper", "z_top", "z_cell"))]
    names = [name for name in ("z_a0", "z_k", "z_sigma") if name in draws]

    def events_at(z):
        events = route.events(upper, {name: row[None] for name, row in zip(names, z, strict=True)}, rng)
        return np.array([events.a0, events.k, events.sigma])[..., 0]

    def plain(z):
        steps = 1e-4 * np.eye(len(z))[..., None]
        jacobian = np.array([(events_at(z + step) - events_at(z - step))[: len(z)] for step in steps])
        joint = [plain_joint(condition, i, upper.take(0), *events_at(z)[:, i]) for i in range(count)]
        return np.sum(joint) + np.linalg.slogdet(jacobian.T)[1].sum()

    points = rng.standard_normal((5, len(names), count))
    stan = log_density(program(law), route.data, [np.concatenate([*held, *z]) for z in points])
    assert np.ptp(stan) > 1
    assert np.ptp(stan - [plain(z) for z in points]) < 0.01

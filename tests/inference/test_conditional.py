"""Integrating and drawing an event's own parameters, against brute force on a grid."""

import numpy as np
import pytest
from fits import PUBLISHED
from growth_cases import compressed_sketch, condition_of, plain_joint
from scipy import special, stats

from cellgrow.inference.growth.conditional import Conditional
from cellgrow.models.growth.synthetic import synthetic_table

CASES = {
    "default": ("exponential", None, {"frames": 25, "jitter": 0.3}),
    "sparse": ("exponential", None, {"frames": 5, "mu_sigma": 0.1, "rho": 0.2}),
    "flexible": ("flexible", None, {"frames": 15, "gaps": 0.2}),
    "published": ("linear", PUBLISHED, {"frames": 12}),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("event", [0, 3], ids=["cut", "born"])
def test_integral_and_draws_equal_a_grid(case, event):
    law, growth, design = CASES[case]
    condition = condition_of(synthetic_table(events_per_cell=(10, 10), **design), law, growth)
    compressed, sketch = compressed_sketch(condition)
    drawn = Conditional(compressed, sketch.upper.take(np.zeros(4000, int))).draw(np.random.default_rng(0))
    draws = drawn.a0[event], drawn.k[event], np.log(drawn.sigma[event])

    axes = [x.mean() + x.std() * np.linspace(-9, 9, 73) for x in draws]
    a0, k, log_sigma = np.meshgrid(*axes, indexing="ij")
    grid = plain_joint(condition, event, sketch.upper.take(0), a0, k, np.exp(log_sigma)) + log_sigma
    integral = special.logsumexp(grid) + np.log([axis[1] - axis[0] for axis in axes]).sum()
    assert Conditional(compressed, sketch.upper).log_likelihood()[event, 0] == pytest.approx(
        integral, abs=0.005
    )

    for i, (axis, x) in enumerate(zip(axes, draws, strict=True)):
        mass = special.softmax(grid).sum(tuple({0, 1, 2} - {i}))
        shares = np.interp(x, axis + (axis[1] - axis[0]) / 2, mass.cumsum())
        assert stats.kstest(shares, "uniform").pvalue > 1e-4


def test_draws_do_not_depend_on_the_number_of_threads():
    compressed, sketch = compressed_sketch(condition_of(synthetic_table(events_per_cell=(10, 10), frames=8)))
    many = sketch.upper.take(np.arange(4000) % 100)
    one, two = (Conditional(compressed, many, threads).draw(np.random.default_rng(0)) for threads in (1, 2))
    np.testing.assert_array_equal(one.k, two.k)

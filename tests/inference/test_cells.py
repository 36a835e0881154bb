"""Drawing the cells' means, on SIMULATED events."""

import numpy as np
import pandas as pd
from growth_cases import compressed_pilot, condition_of

from cellgrow.inference.growth import cells, marginal
from cellgrow.inference.growth.quadrature import Quadrature
from cellgrow.inference.growth.rules import LADDER
from cellgrow.models.growth.synthetic import synthetic_table


def drawn(quadrature, hyper, seed=0):
    levels = marginal.upper_levels(quadrature, hyper)
    return levels, cells.draw_cells(quadrature, levels, np.random.default_rng(seed), float, lambda _: None)


def test_cells_drawn_in_blocks_are_as_those_drawn_at_once(monkeypatch):
    condition = condition_of(synthetic_table(events_per_cell=[1, 2, 3] * 8, frames=4, seed=3))
    compressed, pilot = compressed_pilot(condition)
    quadrature = Quadrature.accurate_for(compressed, pilot)
    hyper = pilot.take(np.tile(np.arange(pilot.n_draws), 10))
    levels, at_once = drawn(quadrature, hyper)
    expected = levels.log_likelihood

    monkeypatch.setattr(cells, "_BLOCK", 5 * hyper.n_draws)
    monkeypatch.setattr(marginal, "_CHUNK", 5 * hyper.n_draws)
    levels, in_blocks = drawn(quadrature, hyper)
    np.testing.assert_allclose(levels.log_likelihood, expected)
    np.testing.assert_allclose(in_blocks.log_likelihood, quadrature.log_likelihood(in_blocks.draws))
    for name in ("mu_a0", "mu_k"):
        own, other = in_blocks.draws[name], at_once.draws[name]
        assert (np.abs(own.mean(1) - other.mean(1)) < 0.15 * other.std(1)).all()
        np.testing.assert_allclose(own.std(1), other.std(1), rtol=0.15)


def test_an_outlying_event_does_not_give_a_draw_a_false_weight():
    """Its cell's Gaussian lies between two explanations, where the cheapest rule is far out."""
    sizes = [
        [32.0, 43.0, 53.9, 61.5],
        [33.0, 41.8, 52.2, 65.4],
        [47.7, 63.7],
        [34.4, 39.5, 48.8],
        [32.4, 37.6, 43.3, 55.1],
        [34.9, 41.3, 50.3],
    ]
    rows = [
        (event // 3, event, 40 * event + 6.6 * frame, size)
        for event, trace in enumerate(sizes)
        for frame, size in enumerate(trace)
    ]
    compressed, pilot = compressed_pilot(
        condition_of(pd.DataFrame(rows, columns=["cell", "event", "time", "size"]))
    )
    hyper = pilot.take(np.tile(np.arange(pilot.n_draws), 3))
    hyper["sigma_a0"] = np.full(hyper.n_draws, 0.5)
    cheapest, fine = (Quadrature.by_one_rule(compressed, LADDER[rung]) for rung in (0, 3))
    levels, by_cheapest = drawn(cheapest, hyper)
    by_fine = cells.draw_cells(fine, levels, np.random.default_rng(0), float, lambda _: None)
    every = np.arange(hyper.n_draws)
    assert np.abs(cheapest.errors(by_fine.draws)).max() > 1
    np.testing.assert_allclose(by_cheapest.remainder(every), by_fine.remainder(every), atol=0.2)

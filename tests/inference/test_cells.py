"""Drawing the cells' means, on SIMULATED events."""

from dataclasses import replace

import numpy as np
import pandas as pd
from growth_cases import compressed_pilot, condition_of
from scipy import special, stats

from cellgrow.inference.growth import cells, marginal
from cellgrow.inference.growth.correction import finer_correction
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


def with_an_outlier():
    """The third event starts half as large again as the others, which may be real or a large error."""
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
    return compressed_pilot(condition_of(pd.DataFrame(rows, columns=["cell", "event", "time", "size"])))


def test_an_outlying_event_does_not_give_a_draw_a_false_weight():
    """Its cell's Gaussian lies between two explanations, where the cheapest rule is far out."""
    compressed, pilot = with_an_outlier()
    hyper = pilot.take(np.tile(np.arange(pilot.n_draws), 3))
    hyper["sigma_a0"] = np.full(hyper.n_draws, 0.5)
    cheapest, fine = (Quadrature.by_one_rule(compressed, LADDER[rung]) for rung in (0, 3))
    levels, by_cheapest = drawn(cheapest, hyper)
    by_fine = cells.draw_cells(fine, levels, np.random.default_rng(0), float, lambda _: None)
    every = np.arange(hyper.n_draws)
    assert np.abs(cheapest.errors(by_fine.draws)).max() > 1
    np.testing.assert_allclose(by_cheapest.remainder(every), by_fine.remainder(every), atol=0.2)


def by_monte_carlo(quadrature, draw, count=40_000):
    """The marginal log likelihood at one draw, by importance sampling of the population's means."""
    rng, compressed = np.random.default_rng(0), quadrature.compressed
    draws, log_weight = draw.take(np.zeros(count, int)), 0
    for name, scale in (("a0", 3), ("k", 0.004)):
        proposal = stats.t(3, np.median(getattr(compressed.reference, name)), scale)
        mean = proposal.rvs(count, random_state=rng)
        log_weight += compressed.model.priors[f"pop_{name}"].log_density(mean) - proposal.logpdf(mean)
        draws[f"mu_{name}"] = mean + draws[f"tau_{name}"] * rng.normal(size=(2, count))
    return special.logsumexp(log_weight + quadrature.log_likelihood(draws).sum(0)) - np.log(count)


def test_more_sweeps_are_taken_for_an_outlier_and_mend_the_marginal_likelihood():
    compressed, pilot = with_an_outlier()
    once = Quadrature.by_one_rule(compressed, LADDER[3])
    hyper = pilot.plus(sigma_a0=np.full(pilot.n_draws, 1.5))
    enough = marginal.with_enough_sweeps(once, hyper)
    values = np.array([marginal.upper_levels(rules, hyper).log_likelihood for rules in (once, enough)])
    hardest = np.argsort(-np.abs(values[0] - values[1]))[:3]
    truth = [by_monte_carlo(once, hyper.take([draw])) for draw in hardest]
    before, after = np.abs(values[:, hardest] - truth).max(1)
    assert before > 2 and after < 0.7


def test_ordinary_events_take_one_sweep():
    compressed, pilot = compressed_pilot(condition_of(synthetic_table(events_per_cell=[5, 5], seed=1)))
    assert marginal.with_enough_sweeps(Quadrature.accurate_for(compressed, pilot), pilot).sweeps == 1


def test_a_spike_in_the_weights_is_taken_out_where_finer_integration_denies_it():
    compressed, pilot = compressed_pilot(condition_of(synthetic_table(events_per_cell=[5, 5], seed=1)))
    _, sound = drawn(Quadrature.accurate_for(compressed, pilot), pilot)
    false, real = np.zeros((2, pilot.n_draws))
    false[3], real[5] = 3, 2.5
    spiked = replace(sound, remainder=lambda some: 7 - false[some])
    correction, left = finer_correction(compressed.model, spiked, false + real, np.random.default_rng(0))
    np.testing.assert_allclose(correction, -false)
    assert left == 0

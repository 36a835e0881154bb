"""The search for the rate model's posterior, on SIMULATED single cycles."""

from dataclasses import replace

import numpy as np
from scipy import special

from cellgrow.config import load_config
from cellgrow.inference.effort import Effort
from cellgrow.inference.rates.emulator import Emulator
from cellgrow.inference.rates.fit import fit_rates
from cellgrow.inference.rates.marginal import Marginal
from cellgrow.inference.rates.search import Search
from cellgrow.lineages import load_tracks
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells
from cellgrow.models.rates.parameters import NAMES
from cellgrow.models.rates.specify import specify_rates


def test_every_seed_finds_both_branches_of_the_posterior():
    """With three frames, a lasting fluctuation can pass for a cycle's own effect.

    All chains share their proposals, so R-hat cannot see a branch that those miss.
    """
    biology = Biology(rate_cv=0.23, memory=65, cycle_cv=0.14)
    filmed = film_cells(
        biology,
        Film(
            "single", 800, interval=biology.cycle_time / 3, error=0.01, slow_error=0.015, slow_error_decay=0.5
        ),
    )
    [condition] = specify_rates(load_tracks(load_config(filmed.config()), filmed.table))
    fits = [fit_rates(condition.model, Effort(4, 1000), np.random.default_rng(seed)) for seed in range(5)]
    logs = np.array([fit.logs.reshape(-1, len(NAMES)) for fit in fits])
    cycle_share = special.expit(
        2 * (logs[..., NAMES.index("cycle_sd")] - logs[..., NAMES.index("fluctuation_sd")])
    )
    assert (np.quantile(cycle_share, 0.05, axis=1) < 0.2).all()
    assert (np.quantile(cycle_share, 0.95, axis=1) > 0.5).all()
    assert (np.ptp(logs.mean(1), axis=0) < 0.25 * logs.std((0, 1))).all()


def test_an_emulator_that_its_last_refit_spoiled_is_tested_again(monkeypatch):
    biology = Biology()
    filmed = film_cells(biology, Film("single", 60, interval=biology.cycle_time / 10))
    [condition] = specify_rates(load_tracks(load_config(filmed.config()), filmed.table))

    def searched():
        search = Search(Marginal(condition.model), np.random.default_rng(0))
        search.run()
        return search

    sound, add = searched(), Search.add

    def add_and_spoil(search, logs, exact):
        add(search, logs, exact)
        if len(search.exact) == len(sound.exact):
            own = search.emulator
            search.emulator = replace(own, on_log=own.on_log / 2, on_inverse=own.on_inverse / 2)

    monkeypatch.setattr(Search, "add", add_and_spoil)
    mended = searched()
    logs = condition.model.priors.from_standard(sound.mixture.draw(200, np.random.default_rng(1)))
    difference = mended.emulator.log_likelihood(logs) - sound.emulator.log_likelihood(logs)
    assert np.median(np.abs(difference - np.median(difference))) < 0.15


def test_on_few_frames_the_exact_likelihood_corrects_a_poor_emulator(monkeypatch):
    biology = Biology()
    filmed = film_cells(biology, Film("single", 12, interval=biology.cycle_time / 8))
    [condition] = specify_rates(load_tracks(load_config(filmed.config()), filmed.table))
    sound = fit_rates(condition.model, Effort(4, 1000), np.random.default_rng(0))
    tilted = NAMES.index("lineage_sd")  # which single cycles do not inform, so the tilt moves it by 0.4 sds
    prior, run, emulated = condition.model.priors, Search.run, Emulator.log_likelihood

    def run_and_spoil(search, *error):
        run(search, *error)
        monkeypatch.setattr(
            Emulator,
            "log_likelihood",
            lambda own, logs: emulated(own, logs) + 0.4 * prior.to_standard(logs)[:, tilted],
        )

    monkeypatch.setattr(Search, "run", run_and_spoil)
    corrected = fit_rates(condition.model, Effort(4, 1000), np.random.default_rng(1))
    [record] = corrected.runs
    assert sound.runs[-1].weights_sd is None
    assert not record.failed and 0.3 < record.weights_sd < 0.6
    assert abs(prior.to_standard(corrected.logs)[..., tilted].mean()) < 0.1
    difference = corrected.logs.mean((0, 1)) - sound.logs.mean((0, 1))
    assert (np.abs(difference) < 0.15 * sound.logs.std((0, 1))).all()


def test_on_many_frames_one_lucky_round_does_not_end_the_search(monkeypatch):
    biology = Biology()
    filmed = film_cells(biology, Film("single", 700, interval=biology.cycle_time / 45))
    [condition] = specify_rates(load_tracks(load_config(filmed.config()), filmed.table))
    search = Search(Marginal(condition.model), np.random.default_rng(0))
    search.run()
    errors, learn = [0.3, 0.1, 0.3, 0.1, 0.1], Search._learn

    def learn_and_claim(own, z):
        learn(own, z)
        return errors.pop(0)

    monkeypatch.setattr(Search, "_learn", learn_and_claim)
    search.run(0.3)
    assert errors == [0.1]

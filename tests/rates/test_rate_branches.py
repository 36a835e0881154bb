"""SIMULATED single cycles of three frames, where a lasting fluctuation can pass for a cycle's own effect."""

import numpy as np
from scipy import special

from cellgrow.config import load_config
from cellgrow.inference.effort import Effort
from cellgrow.inference.rates.fit import fit_rates
from cellgrow.lineages import load_tracks
from cellgrow.models.biology import Biology
from cellgrow.models.film import Film, film_cells
from cellgrow.models.rates.parameters import NAMES
from cellgrow.models.rates.specify import specify_rates


def test_every_seed_finds_both_branches_of_the_posterior():
    """All chains share their proposals, so R-hat cannot see a branch that those miss."""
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

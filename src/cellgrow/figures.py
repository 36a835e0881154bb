"""Every figure of the report, as a function that returns a Bokeh layout. docs/report.md lists them."""

from cellgrow.reporting.browser import event_browser
from cellgrow.reporting.eggs import (
    egg_posterior,
    egg_predictive,
    egg_prior_predictive,
    egg_priors,
    shrinkage,
    shrinkage_priors,
)
from cellgrow.reporting.estimates import (
    cell_means,
    condition_means,
    event_estimates,
    noise_level,
    prior_and_posterior,
)
from cellgrow.reporting.laws import event_comparison, gamma_posterior, rate_by_age, residuals_by_age
from cellgrow.reporting.physiology import cycle_distributions, inheritance, size_control
from cellgrow.reporting.priors import prior_curves, prior_funnels
from cellgrow.reporting.sampler import calibration_ranks, funnels, parallel_coordinates, ranks, traces
from cellgrow.reporting.tracks import tracks

__all__ = [
    "calibration_ranks",
    "cell_means",
    "condition_means",
    "cycle_distributions",
    "egg_posterior",
    "egg_predictive",
    "egg_prior_predictive",
    "egg_priors",
    "event_browser",
    "event_comparison",
    "event_estimates",
    "funnels",
    "gamma_posterior",
    "inheritance",
    "noise_level",
    "parallel_coordinates",
    "prior_and_posterior",
    "prior_curves",
    "prior_funnels",
    "ranks",
    "rate_by_age",
    "residuals_by_age",
    "shrinkage",
    "shrinkage_priors",
    "size_control",
    "traces",
    "tracks",
]

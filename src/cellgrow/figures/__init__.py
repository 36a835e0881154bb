"""Every figure of the report. docs/report.md lists them.

Call one on a config's results for a Bokeh layout. Its `table` gives the DataFrame that it is drawn from,
which it also accepts, and its `svg` a picture for print.
"""

from cellgrow.figures.conditions import contrast_ratios, power, superplots
from cellgrow.figures.cycles import cycle_distributions, inheritance, size_control
from cellgrow.figures.egg_shrinkage import shrinkage, shrinkage_priors
from cellgrow.figures.eggs import egg_posterior, egg_predictive, egg_prior_predictive, egg_priors
from cellgrow.figures.estimates import (
    cell_means,
    condition_means,
    event_estimates,
    noise_level,
    prior_and_posterior,
)
from cellgrow.figures.events import event_browser
from cellgrow.figures.laws import event_comparison, gamma_posterior, rate_by_age, residuals_by_age
from cellgrow.figures.lineages import tracks
from cellgrow.figures.priors import prior_curves, prior_funnels
from cellgrow.figures.rates import rate_against_age, rate_against_size, rate_against_time
from cellgrow.figures.sampler import calibration_ranks, funnels, parallel_coordinates, ranks, traces

__all__ = [
    "calibration_ranks",
    "cell_means",
    "condition_means",
    "contrast_ratios",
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
    "power",
    "prior_and_posterior",
    "prior_curves",
    "prior_funnels",
    "ranks",
    "rate_against_age",
    "rate_against_size",
    "rate_against_time",
    "rate_by_age",
    "residuals_by_age",
    "shrinkage",
    "shrinkage_priors",
    "size_control",
    "superplots",
    "traces",
    "tracks",
]

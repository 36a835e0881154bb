"""Rough draws of everything, without Stan, from which the compression and the coordinates are derived.

A Laplace approximation of the hyperparameters' marginal posterior, improved by importance resampling.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cellgrow.inference.growth.compress import Compressed, Curves, compress_about
from cellgrow.inference.growth.events import EventBlock
from cellgrow.inference.growth.marginal import marginal_log_likelihood, upper_levels
from cellgrow.inference.growth.quadrature import Quadrature
from cellgrow.inference.growth.rules import LADDER, LINEARISED
from cellgrow.inference.growth.search import Density, highest_mode, normal_draws, resample
from cellgrow.inference.growth.table import whole_window, window_around
from cellgrow.inference.growth.working import (
    from_unbounded,
    from_working,
    log_posterior,
    to_unbounded,
    to_working,
)
from cellgrow.models.growth.model import Draws, Model, curves, rate_scale, through_ends
from cellgrow.models.growth.series import Series

PILOT_DRAWS = 160
_SUBSET_ROWS, _SUBSET_EVENTS = 4000, 250  # a larger problem is first solved on a subset
_MOST_ROUNDS, _MOST_REFINEMENTS = 15, 2
_ROUGH_ENOUGH = 0.5  # the sd of the error in the log likelihood
_SETTLED = 0.5  # sds by which the mode may still move
_TABLE_TOLERANCE = 1.0
_WINDOW_STEP = 0.3


class _Laplace(NamedTuple):
    quadrature: Quadrature
    mode: np.ndarray  # of the hyperparameters, in unbounded coordinates
    root: np.ndarray  # a square root of their covariance


def pilot_draws(series: Series, model: Model, rng: np.random.Generator) -> Draws:
    with np.errstate(all="ignore"):  # trial points may be wild; they are then not chosen
        quadrature, mode, root = _laplace(series, model, rng)
        draws = _draws(quadrature, mode, root, rng)
        # The cheapest rule can be far off for outlying events, and so can the mode that it leads to.
        for _ in range(_MOST_REFINEMENTS):
            finer, trials = Quadrature.accurate_for(quadrature.compressed, draws), draws.spaced(16)
            if (
                np.std((finer.log_likelihood(trials) - quadrature.log_likelihood(trials)).sum(0))
                < _ROUGH_ENOUGH
            ):
                break
            quadrature = finer
            mode, root = highest_mode(
                _log_density(finer), [mode, *_first_guesses(finer.compressed)], thorough=True
            )
            draws = _draws(quadrature, mode, root, rng)
    return draws


def _draws(quadrature: Quadrature, mode: np.ndarray, root: np.ndarray, rng: np.random.Generator) -> Draws:
    series, model = quadrature.compressed.series, quadrature.compressed.model
    moves = min(400 // series.n_events, 10)  # few events: a skewed posterior, and cheap moves
    points = resample(_log_density(quadrature), mode, root, PILOT_DRAWS, moves, rng)
    levels = upper_levels(quadrature, _hyperparameters(model, points))
    shapes = (2, 1, PILOT_DRAWS), (2, series.n_cells, PILOT_DRAWS)
    return quadrature.draw_events(levels.place(*map(rng.standard_normal, shapes)), rng, most_steps=1)[0]


def _laplace(series: Series, model: Model, rng: np.random.Generator) -> _Laplace:
    """Alternately find the hyperparameters' mode, and linearise the law at each event's best curve."""

    def around(mode: np.ndarray, root: np.ndarray) -> Draws:
        return _hyperparameters(model, normal_draws(mode, root, PILOT_DRAWS, rng))

    window = whole = whole_window(series, model)
    starts, gamma = [], float(model.law.shaped)
    excess = max(len(series.age) // _SUBSET_ROWS * model.correlated, series.n_events // _SUBSET_EVENTS)
    if (stride := min(excess, series.n_events // 30, 12)) > 1:
        _, mode, root = _laplace(series.only(np.arange(series.n_events) % stride == 0), model, rng)
        window, starts = window_around(series, model, around(mode, root), margin=0.2), [mode]
        gamma = float(_hyperparameters(model, mode[:, None])["gamma"][0])
    n_nodes = min(2 if model.law.linear else 5 if model.law.shaped else 3, series.n_frames.max())
    anchor = Curves(*through_ends(series, model.law, gamma), gamma)
    compressed = compress_about(series, model, anchor, n_nodes, window, _TABLE_TOLERANCE)
    guesses = _first_guesses(compressed)

    for step in range(_MOST_ROUNDS):
        quadrature = Quadrature.by_one_rule(compressed, LADDER[0] if step else LINEARISED)
        mode, root = highest_mode(
            _log_density(quadrature), starts if step else starts + guesses, thorough=not starts
        )
        plausible = around(mode, root)
        covered = compressed.table.covers(plausible)
        settled = model.law.linear or (
            step and np.abs(np.linalg.solve(root, mode - starts[0])).max() < _SETTLED
        )
        compressed = replace(compressed, reference=_better_reference(quadrature, mode))
        if covered and settled and compressed.table.accurate:
            break
        if (
            not (covered and compressed.table.accurate)
            or abs(compressed.reference.gamma - anchor.gamma) > 0.3
        ):
            anchor, window = compressed.reference, window_around(series, model, plausible, margin=1.0)
            if not covered:  # the table's edge may have stopped the search
                window = np.clip(window + _WINDOW_STEP * np.array([-1, 1]), whole[:, :1], whole[:, 1:])
            compressed = compress_about(series, model, anchor, n_nodes, window, _TABLE_TOLERANCE)
        starts = [mode]
    return _Laplace(Quadrature.by_one_rule(compressed, LADDER[0]), mode, root)


def _better_reference(quadrature: Quadrature, mode: np.ndarray) -> Curves:
    """A Gauss-Newton step toward the events' modes, held to where the linearised law still holds."""
    series, model, old = (
        quadrature.compressed.series,
        quadrature.compressed.model,
        quadrature.compressed.reference,
    )
    draw = upper_levels(quadrature, _hyperparameters(model, mode[:, None])).place((0, 0), (0, 0))

    def best_curve(block: EventBlock) -> list[np.ndarray]:
        mean = block.given(draw).linearised_posterior()[0]
        return [mean.a, mean.k]

    a0, k = quadrature.gather(draw, best_curve, 2)[..., 0]
    step_gamma = float(draw["gamma"][0]) - old.gamma
    share = 1 / max(abs(step_gamma), 1)
    step_a0, step_k = np.nan_to_num([share * (a0 - old.a0), share * (k - old.k)])
    held = 1 / np.maximum(np.abs(step_k) * series.duration, 1) if model.law.relative else 1
    return Curves(old.a0 + held * step_a0, old.k + held * step_k, old.gamma + share * step_gamma)


def _first_guesses(compressed: Compressed) -> list[np.ndarray]:
    """Two, as a few wild events make two modes: one blames them on noise, the other on wide spreads."""
    series, model, rough = compressed.series, compressed.model, compressed.reference
    residual = series.size - curves(series, model.law, rough.a0, rough.k, rough.gamma)
    noise = residual.std() + 1e-3 * series.typical_size
    guesses = []
    for spread in (np.std, lambda x: 1.48 * np.median(np.abs(x - np.median(x)))):
        of_a0, of_k = spread(rough.a0) + noise, spread(rough.k) + 0.01 * rate_scale(series, model.law)
        guess = {"rho": model.drift_limit / 2, "persistence": 0.4, "gamma": rough.gamma, "mu_sigma": noise}
        guess |= {"sigma_sigma": 0.5 if model.lognormal_scales else noise / 2}
        guess |= {"sigma_a0": of_a0, "tau_a0": of_a0 / 3, "sigma_k": of_k, "tau_k": of_k / 3}
        draw = Draws(
            {name: np.array([value if name in model.priors else 0.0]) for name, value in guess.items()}
        )
        guesses.append(to_unbounded(model, to_working(model, draw))[:, 0])
    return guesses


def _hyperparameters(model: Model, points: np.ndarray) -> Draws:
    return from_working(model, from_unbounded(model, points)[0])


def _log_density(quadrature: Quadrature) -> Density:
    return log_posterior(
        quadrature.compressed.model, lambda working: marginal_log_likelihood(quadrature, working)
    )

"""Drawing the cells' and the population's means at each draw of the hyperparameters.

The Gaussian messages propose them, and the events' own likelihoods correct that: by one importance weight
per draw while the corrections are slight in sum, and otherwise by Metropolis steps, cell by cell.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from cellgrow.inference.growth.gaussian import Message, Pair
from cellgrow.inference.growth.marginal import UpperLevels
from cellgrow.inference.growth.metropolis import independence_metropolis, stratified_normal
from cellgrow.inference.growth.quadrature import CHECKED_DRAWS, MAX_ERROR, Advance, Quadrature
from cellgrow.inference.growth.rules import HEXAGON
from cellgrow.models.growth.model import Draws

_MOST_JOINT_SD = 0.35  # of the log weights; it costs about a tenth of the effective sample size


@dataclass(frozen=True)
class CellDraws:
    draws: Draws
    log_likelihood: np.ndarray  # (event, draw)
    log_weight: np.ndarray  # the true posterior over that of `UpperLevels`
    neglected: np.ndarray | float  # what that weight leaves out, at the checked draws
    unmoved: float


def checked(n_draws: int) -> np.ndarray:
    """The draws at which errors are measured."""
    return np.linspace(0, n_draws - 1, CHECKED_DRAWS).astype(int)


def draw_cells(
    quadrature: Quadrature, levels: UpperLevels, rng: np.random.Generator, dtype: type, advance: Advance
) -> CellDraws:
    series, n_draws = quadrature.compressed.series, levels.draws.n_draws
    population = levels.population(*stratified_normal(rng, (2, 1, n_draws)))
    mean, covariance = levels.cell_posterior(population)
    every = np.ones(series.n_cells, bool)

    def propose(cells: np.ndarray) -> Pair:
        return mean[cells] + covariance[cells].root_times(*stratified_normal(rng, (2, cells.sum(), n_draws)))

    means = propose(every)
    log_likelihood, misfit = _misfit(quadrature, levels, means, every, dtype, advance)
    log_weight = levels.log_prior_correction(population)[0] if population else np.zeros(n_draws)
    if np.std(np.maximum(misfit.sum(0), -20)) < _MOST_JOINT_SD:
        return CellDraws(
            levels.with_means(population, means), log_likelihood, log_weight + misfit.sum(0), 0.0, 0.0
        )

    unmoved = 0.0
    if (skewed := ~(misfit.std(1) < MAX_ERROR)).any():

        def proposer(among: np.ndarray) -> Callable[[], np.ndarray]:
            cells = np.isin(np.arange(series.n_cells), np.flatnonzero(skewed)[among])

            def proposal() -> np.ndarray:
                x = propose(cells)
                return np.array([x.a, x.k, _misfit(quadrature, levels, x, cells, dtype)[1]])

            return proposal

        first = np.array([means.a[skewed], means.k[skewed], misfit[skewed]])
        state, stayed = independence_metropolis(proposer, int(skewed.sum()), rng, first=first)
        means.a[skewed], means.k[skewed], unmoved = state[0], state[1], float(stayed.mean(1).max())
        log_likelihood[skewed[series.cell]] = _misfit(quadrature, levels, means[skewed], skewed, dtype)[0]

    def non_gaussian_part(some: np.ndarray) -> np.ndarray:
        """What the cells' marginal likelihoods have over their Gaussian messages'."""
        there, centre, spread = levels.take(some), mean[:, some], covariance[:, some]
        at_nodes = [
            _misfit(quadrature, there, centre + spread.root_times(*z), every)[1] for z in HEXAGON[:2].T
        ]
        return special.logsumexp(at_nodes, 0, HEXAGON[2, :, None, None]).sum(0)

    neglected: np.ndarray | float = non_gaussian_part(checked(n_draws))
    if not np.std(neglected) < 0.7 * MAX_ERROR:
        log_weight, neglected = log_weight + non_gaussian_part(np.arange(n_draws)), 0.0
    return CellDraws(levels.with_means(population, means), log_likelihood, log_weight, neglected, unmoved)


def _misfit(
    quadrature: Quadrature,
    levels: UpperLevels,
    means: Pair,
    cells: np.ndarray,
    dtype: type = float,
    advance: Advance | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """At these means of the marked cells: their events' log likelihoods, and each cell's over its message."""
    series = quadrature.compressed.series
    mu_a0, mu_k = np.zeros((2, series.n_cells, levels.draws.n_draws))
    mu_a0[cells], mu_k[cells] = means.a, means.k
    events = np.flatnonzero(cells[series.cell])
    log_likelihood = quadrature.log_likelihood(
        levels.draws.plus(mu_a0=mu_a0, mu_k=mu_k), events, dtype, advance
    )
    starts = np.flatnonzero(np.diff(series.cell[events], prepend=-1))
    totals = [own.sum(0, dtype=float) for own in np.split(log_likelihood, starts[1:])]
    message = Message.of([part[cells] for part in levels.cells.parts()])
    misfit = totals - message.shifted(means - levels.origin).level
    if not levels.model.cells_vary:
        misfit += levels.log_prior_correction(Pair(mu_a0, mu_k))[cells]
    return log_likelihood, np.fmax(misfit, -1e9)

"""Drawing the cells' and the population's means at each draw of the hyperparameters.

The Gaussian messages propose them, and the events' own likelihoods correct that: by one importance weight
per draw while the corrections are slight in sum, and otherwise by Metropolis steps, cell by cell.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from cellgrow.inference.effort import ENOUGH_DRAWS
from cellgrow.inference.growth.gaussian import Pair
from cellgrow.inference.growth.marginal import UpperLevels
from cellgrow.inference.growth.metropolis import independence_metropolis, stratified_normal
from cellgrow.inference.growth.quadrature import MAX_ERROR, Advance, Quadrature
from cellgrow.inference.growth.rules import HEXAGON
from cellgrow.models.growth.model import Draws

# Of the log weights: the first costs a hundredth of the effective sample size, and the second a tenth.
_SLIGHT_SD, _MOST_JOINT_SD = 0.1, 0.35
_MOST_SHARED_ERROR = 1.0  # of the rules at a cell's centre; a larger one says little of that at its nodes
_BLOCK = 1_000_000  # events × draws


@dataclass(frozen=True)
class CellDraws:
    draws: Draws
    log_likelihood: np.ndarray  # (event, draw)
    log_weight: np.ndarray  # the true posterior over that of `UpperLevels`
    remainder: Callable[[np.ndarray], np.ndarray]  # what that weight leaves out, at the draws listed; costly
    roughness: np.ndarray  # per draw, the cells' summed squared departures from their Gaussians
    unmoved: float = 0.0


def draw_cells(
    quadrature: Quadrature, levels: UpperLevels, rng: np.random.Generator, dtype: type, advance: Advance
) -> CellDraws:
    cells = _Cells(quadrature, levels, rng, dtype)
    series = quadrature.compressed.series
    state = np.empty((3, series.n_cells, cells.n_draws))
    means, misfit = Pair(state[0], state[1]), state[2]
    log_likelihood: np.ndarray = np.empty((series.n_events, cells.n_draws), dtype)
    for block in cells.in_blocks(np.ones(series.n_cells, bool)):
        x = cells.proposer(block)()
        of_events, of_cells = _misfit(quadrature, levels, x, block, dtype, advance)
        log_likelihood[block[series.cell]], state[:, block] = of_events, (x.a, x.k, of_cells)
    log_weight = np.zeros(cells.n_draws)
    if cells.population:
        log_weight += levels.log_prior_correction(cells.population)[0]
    roughness = np.square(np.maximum(misfit, -20)).sum(0)
    skewed = ~(misfit.std(1) < MAX_ERROR)
    joint_sd = np.std(np.maximum(misfit.sum(0), -20))
    if joint_sd < (_MOST_JOINT_SD if skewed.any() and levels.draws.n_draws >= ENOUGH_DRAWS else _SLIGHT_SD):
        draws = levels.with_means(cells.population, means)
        return CellDraws(
            draws,
            log_likelihood,
            log_weight + misfit.sum(0),
            lambda some: -quadrature.errors(draws.take(some)),
            roughness,
        )

    unmoved = 0.0
    for block in cells.in_blocks(skewed):
        state[:, block], stayed = cells.metropolis(block, state[:, block])
        unmoved = max(unmoved, stayed)
        log_likelihood[block[series.cell]] = _misfit(quadrature, levels, means[block], block, dtype)[0]
    draws = levels.with_means(cells.population, means)
    return CellDraws(draws, log_likelihood, log_weight, cells.remainder, roughness, unmoved)


class _Cells:
    """The cells' Gaussian posteriors, given a draw of the population's means at each draw."""

    def __init__(
        self, quadrature: Quadrature, levels: UpperLevels, rng: np.random.Generator, dtype: type
    ) -> None:
        self.quadrature, self.levels, self.rng, self.dtype = quadrature, levels, rng, dtype
        self.n_draws, self.n_cells = levels.draws.n_draws, quadrature.compressed.series.n_cells
        self.population = levels.population(*stratified_normal(rng, (2, 1, self.n_draws)))

    def in_blocks(self, marked: np.ndarray) -> Iterator[np.ndarray]:
        """Masks that share out the marked cells, so that memory does not grow with their number."""
        events = np.bincount(self.quadrature.compressed.series.cell) * marked
        block = (np.cumsum(events) - events) * self.n_draws // _BLOCK
        return (marked & (block == each) for each in np.unique(block[marked]))

    def proposer(self, cells: np.ndarray) -> Callable[[], Pair]:
        mean, covariance = self.levels.of_cells(cells).cell_posterior(self.population)
        return lambda: mean + covariance.root_times(*stratified_normal(self.rng, (2, *mean.a.shape)))

    def metropolis(self, marked: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, float]:
        """The marked cells' last states, and the largest share of one's draws that never moved."""

        def proposer(among: np.ndarray) -> Callable[[], np.ndarray]:
            cells = np.isin(np.arange(self.n_cells), np.flatnonzero(marked)[among])
            propose = self.proposer(cells)

            def proposal() -> np.ndarray:
                x = propose()
                return np.array([x.a, x.k, _misfit(self.quadrature, self.levels, x, cells, self.dtype)[1]])

            return proposal

        state, unmoved = independence_metropolis(proposer, int(marked.sum()), self.rng, first=first)
        return state, float(unmoved.mean(1).max())

    def remainder(self, some: np.ndarray) -> np.ndarray:
        """What the cells' marginal likelihoods, by finer rules, have over their messages' at these draws."""
        series, levels = self.quadrature.compressed.series, self.levels.take(some)
        alone = (np.bincount(series.cell) == 1) & levels.model.cells_vary
        population = self.population[:, some] if self.population else None
        total = np.zeros(len(some))
        if not alone.all():
            mean, covariance = levels.cell_posterior(population)
            standard = zip(HEXAGON.z_a0, HEXAGON.z_k, strict=True)
            nodes = [mean[~alone] + covariance[~alone].root_times(*z) for z in standard]
            rules, centred = self.quadrature, levels.draws.plus(mu_a0=mean.a, mu_k=mean.k)
            errors = rules.errors(centred, np.flatnonzero(~alone[series.cell]))
            if np.abs(errors).max() < _MOST_SHARED_ERROR:
                total -= errors
            else:
                rules = rules.reference()
            at_nodes = [_misfit(rules, levels, node, ~alone)[1] for node in nodes]
            total += special.logsumexp(at_nodes, 0, HEXAGON.weights[:, None, None]).sum(0)
        if population and alone.any():
            total += self._remainder_alone(levels, population, alone)
        return total

    def _remainder_alone(self, levels: UpperLevels, population: Pair, alone: np.ndarray) -> np.ndarray:
        """A cell of one event needs no nodes of its own: it only widens that event's prior."""
        series, draws = self.quadrature.compressed.series, levels.draws
        merged = draws.plus(
            mu_a0=np.repeat(population.a, series.n_cells, 0),
            mu_k=np.repeat(population.k, series.n_cells, 0),
            sigma_a0=np.hypot(draws["sigma_a0"], draws["tau_a0"]),
            sigma_k=np.hypot(draws["sigma_k"], draws["tau_k"]),
        )
        exact = self.quadrature.reference().log_likelihood(merged, np.flatnonzero(alone[series.cell]))
        return exact.sum(0) - levels.upward.shifted(population - levels.origin).level[alone].sum(0)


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
    misfit = totals - levels.of_cells(cells).cells.shifted(means - levels.origin).level
    if not levels.model.cells_vary:
        misfit += levels.log_prior_correction(Pair(mu_a0, mu_k))[cells]
    return log_likelihood, np.fmax(misfit, -1e9)

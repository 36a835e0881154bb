"""The likelihood of the hyperparameters, with events, cells and the population's means integrated out.

In a sweep of expectation propagation (Minka 2001), each event is integrated under what the others say of its
cell's means, and becomes the Gaussian message that has the same effect. Those messages then pass up exactly.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cellgrow.inference.growth.events import EventBlock, EventPosterior
from cellgrow.inference.growth.gaussian import Message, Pair, Symmetric
from cellgrow.inference.growth.quadrature import Advance, Quadrature
from cellgrow.inference.growth.working import from_working
from cellgrow.models.growth.model import Draws, Model

_CHUNK = 400_000  # events × draws whose messages are held at once
_MEANS = ("pop_a0", "pop_k")
_MORE_SWEEPS, _DAMPING = 4, 0.6  # undamped, two events that disagree can trade places at every sweep
_UNSETTLED = 0.2  # the change that they make to the log likelihood, at any one draw


@dataclass
class UpperLevels:
    """The Gaussian posterior of the cells' means and the highest means, at draws of the hyperparameters."""

    model: Model
    draws: Draws
    cells: Message  # (cell, draw)
    origin: Pair  # of the messages

    @cached_property
    def _between_cells(self) -> Symmetric:
        return Symmetric.of_sds(self.draws["tau_a0"], self.draws["tau_k"])

    @cached_property
    def upward(self) -> Message:
        """What each cell says of the population's means, where the cells vary about them."""
        return self.cells.convolved(self._between_cells)

    @cached_property
    def _highest(self) -> tuple[Message, Pair, Symmetric]:
        """The message to each highest mean, from its prior's centre; and that prior, taken as normal."""
        message = self._summed_upward() if self.model.cells_vary else self.cells
        centre, spread = np.transpose([self.model.priors[name].normal_approximation for name in _MEANS])
        return message.shifted(Pair(*centre) - self.origin), Pair(*centre), Symmetric.of_sds(*spread)

    def _summed_upward(self) -> Message:
        """A block of cells at a time, as thousands of cells would take gigabytes at once."""
        total, step = np.zeros((6, 1, self.draws.n_draws)), max(_CHUNK // self.draws.n_draws, 1)
        for start in range(0, len(self.cells.level), step):
            total[:, 0] += [part.sum(0) for part in self.of_cells(slice(start, start + step)).upward.parts()]
        return Message.of(total)

    @cached_property
    def highest_posterior(self) -> tuple[Pair, Symmetric]:
        message, centre, prior = self._highest
        step, covariance = message.posterior(prior)
        return centre + step, covariance

    @property
    def log_likelihood(self) -> np.ndarray:
        message, _, prior = self._highest
        return (message.convolved(prior).level + self._at_the_mean).sum(0)

    @cached_property
    def _at_the_mean(self) -> np.ndarray:
        return np.maximum(self._log_prior_ratio(self.highest_posterior[0]), -50)

    def _log_prior_ratio(self, highest: Pair) -> np.ndarray:
        """The highest means' real priors over the normal ones that stand in for them."""
        total = np.zeros(np.shape(highest.a))
        for name, value in zip(_MEANS, (highest.a, highest.k), strict=True):
            if (prior := self.model.priors[name]).family != "normal":
                centre, spread = prior.normal_approximation
                total += prior.log_density(value) + 0.5 * ((value - centre) / spread) ** 2 + np.log(spread)
        return total

    def log_prior_correction(self, highest: Pair) -> np.ndarray:
        """What `log_likelihood` misses of that ratio at these values, per highest mean."""
        return self._log_prior_ratio(highest) - self._at_the_mean

    def population(self, z_a0: Any, z_k: Any) -> Pair | None:
        """The population's means from standard normal z; None if the cells do not vary about one."""
        mean, covariance = self.highest_posterior
        return mean + covariance.root_times(z_a0, z_k) if self.model.cells_vary else None

    def cell_posterior(self, population: Pair | None) -> tuple[Pair, Symmetric]:
        if population is None:
            return self.highest_posterior
        step, covariance = self.cells.shifted(population - self.origin).posterior(self._between_cells)
        return population + step, covariance

    def cell_marginal(self) -> tuple[Pair, Symmetric]:
        """The same with the population's means unknown."""
        mean, covariance = self.cell_posterior(self.population(0, 0))
        if self.model.cells_vary:
            for z in ((1, 0), (0, 1)):
                step = self.highest_posterior[1].root_times(*z)
                covariance += (step - self._between_cells @ (self.upward.precision @ step)).outer()
        return mean, covariance

    def with_means(self, population: Pair | None, cells: Pair) -> Draws:
        highest = population or cells
        return self.draws.plus(pop_a0=highest.a, pop_k=highest.k, mu_a0=cells.a, mu_k=cells.k)

    def place(self, z_population: Any, z_cells: Any) -> Draws:
        """The draws with both levels, from a pair of standard normal z for each."""
        population = self.population(*z_population)
        mean, covariance = self.cell_posterior(population)
        return self.with_means(population, mean + covariance.root_times(*z_cells))

    def take(self, index: Any) -> "UpperLevels":
        cells = Message.of([part[:, index] for part in self.cells.parts()])
        return UpperLevels(self.model, self.draws.take(index), cells, self.origin)

    def of_cells(self, which: np.ndarray | slice) -> "UpperLevels":
        """As if there were no other cells."""
        return replace(self, cells=Message.of([part[which] for part in self.cells.parts()]))


def upper_levels(quadrature: Quadrature, draws: Draws, advance: Advance | None = None) -> UpperLevels:
    series, reference = quadrature.compressed.series, quadrature.compressed.reference
    origin = Pair(float(np.median(reference.a0)), float(np.median(reference.k)))
    cells = np.empty((6, series.n_cells, draws.n_draws))
    step = max(_CHUNK // series.n_events, 16)
    for start in range(0, draws.n_draws, step):
        chunk = slice(start, start + step)
        cells[..., chunk] = _cell_messages(quadrature, draws.take(chunk), origin, advance)
    return UpperLevels(quadrature.compressed.model, draws, Message.of(cells), origin)


def marginal_log_likelihood(quadrature: Quadrature, working: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        return upper_levels(quadrature, from_working(quadrature.compressed.model, working)).log_likelihood


def with_enough_sweeps(quadrature: Quadrature, pilot: Draws) -> Quadrature:
    """One sweep is nearly always enough. It is not where an outlier may be real or may be a large error."""
    more = replace(quadrature, sweeps=_MORE_SWEEPS)
    with np.errstate(all="ignore"):
        change = upper_levels(more, pilot).log_likelihood - upper_levels(quadrature, pilot).log_likelihood
    return more if np.abs(change - np.median(change)).max() > _UNSETTLED else quadrature


def _cell_messages(
    quadrature: Quadrature, draws: Draws, origin: Pair, advance: Advance | None
) -> list[np.ndarray]:
    series = quadrature.compressed.series
    messages = quadrature.gather(draws, lambda block: block.rough_message(origin).parts(), 6)
    for _ in range(quadrature.sweeps - 1):
        messages += _DAMPING * (_swept(quadrature, draws, origin, messages) - messages)
    return [series.by_cell(part) for part in _swept(quadrature, draws, origin, messages, advance)]


def _swept(
    quadrature: Quadrature, draws: Draws, origin: Pair, messages: np.ndarray, advance: Advance | None = None
) -> np.ndarray:
    """The events' messages as (part, event, draw), each refined in the light of the others."""
    series, model = quadrature.compressed.series, quadrature.compressed.model
    offset = np.broadcast_to(quadrature.offset, (series.n_events, 1))
    with np.errstate(all="ignore"):
        levels = UpperLevels(model, draws, Message.of([series.by_cell(part) for part in messages]), origin)
        mean, covariance = levels.cell_marginal()
        precision = covariance.inverse()
        slope = precision @ (mean - origin)

    def refine(block: EventBlock) -> tuple[np.ndarray, ...]:
        own = Message.of(messages[:, block.events])
        cavity = (precision[block.cell] - own.precision).inverse()
        step = cavity @ (slope[block.cell] - own.slope)
        message = EventPosterior(block, *block.prior(origin + step, cavity)).message().blind_to_a0(block.born)
        message.level += offset[block.events]
        return message.convolved(cavity * -1).shifted(step * -1).parts()

    return quadrature.gather(draws, refine, 6, advance=advance)

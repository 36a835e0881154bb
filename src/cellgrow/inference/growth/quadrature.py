"""All events at a set of draws, each by the cheapest rule that is accurate for it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from cellgrow.inference.growth.compress import Compressed
from cellgrow.inference.growth.events import EventBlock
from cellgrow.inference.growth.metropolis import MOST_STEPS
from cellgrow.inference.growth.rules import LADDER, LEAST_REFERENCE, Rule
from cellgrow.inference.growth.scales import ScalePrior
from cellgrow.models.growth.model import Draws
from cellgrow.resources import usable_cores

# The sd over the posterior of the error in the whole log density. No posterior mean is off by more than
# this many posterior sds, which is the Monte Carlo error at the gate's least effective sample size.
MAX_ERROR = 0.05
MAX_LEVEL_ERROR = 0.5  # in the sum of the events' log likelihoods: an eighth of the least lead that counts
CHECKED_DRAWS = 24

_BLOCK = 150_000  # nodes × events × draws at a time; in smaller blocks, threads wait on each other
_TRIAL_DRAWS, _LEVEL_DRAWS = 16, 8
_MOST_FOR_THE_SUM = 2  # rungs that an event may climb when only the sum of many small errors is too large

type Work = Callable[[EventBlock], Sequence[np.ndarray]]
type Advance = Callable[[int], object]


@dataclass(frozen=True)
class Quadrature:
    compressed: Compressed
    rung: np.ndarray  # per event, the position of its rule
    rules: tuple[Rule, ...] = LADDER
    offset: np.ndarray | float = 0.0  # per event, what its rule misses on average
    dtype: type = float  # of the arithmetic, under the rules that allow it
    sweeps: int = 1  # of expectation propagation, where the cells' means are integrated out too

    @classmethod
    def by_one_rule(cls, compressed: Compressed, rule: Rule) -> "Quadrature":
        return cls(compressed, np.zeros(compressed.series.n_events, int), (rule,))

    @classmethod
    def accurate_for(cls, compressed: Compressed, pilot: Draws, strictness: int = 0) -> "Quadrature":
        """Only the hard events get the fine rules: as few as keep the sum's error well within its bound."""
        trials = pilot.spaced(_TRIAL_DRAWS * 2**strictness)
        n_events, budget = compressed.series.n_events, MAX_ERROR / 3 ** (1 + strictness)
        values = np.full((len(LADDER), n_events, trials.n_draws), np.nan)
        known = np.zeros((len(LADDER), n_events), bool)

        def at(rung: np.ndarray) -> np.ndarray:
            if (missing := np.flatnonzero(~known[rung, np.arange(n_events)])).size:
                values[rung[missing], missing] = cls(compressed, rung).log_likelihood(trials, missing)
                known[rung[missing], missing] = True
            return values[rung, np.arange(n_events)]

        rung, allowed = np.zeros(n_events, int), budget
        while True:
            misses = at(_reference(rung)) - at(rung)
            centred = np.nan_to_num(misses - np.median(misses, axis=1, keepdims=True), nan=1e9)
            size, cheap = np.abs(centred).max(1), rung < _MOST_FOR_THE_SUM
            if (hard := (rung < len(LADDER) - 2) & (size > np.where(cheap, allowed, budget))).any():
                rung = rung + hard
            elif centred[cheap].sum(0).std() > budget:
                allowed /= 2
            else:
                return cls(compressed, rung, offset=np.nan_to_num(np.median(misses, axis=1, keepdims=True)))

    def reference(self) -> "Quadrature":
        """The finer rules against which these are checked."""
        return Quadrature(self.compressed, _reference(self.rung))

    def errors(self, draws: Draws, events: np.ndarray | None = None) -> np.ndarray:
        """At each draw, the summed log likelihood less that by the reference."""
        return (self.log_likelihood(draws, events) - self.reference().log_likelihood(draws, events)).sum(0)

    def level_error(self, draws: Draws) -> float:
        return float(self.errors(draws.spaced(_LEVEL_DRAWS)).mean())

    def log_likelihood(
        self,
        draws: Draws,
        events: np.ndarray | None = None,
        dtype: type = float,
        advance: Advance | None = None,
    ) -> np.ndarray:
        """Each event's (event, draw), given its cell's means, with its a0, k and sigma integrated out."""
        offset = np.broadcast_to(self.offset, (len(self.rung), 1))

        def work(block: EventBlock) -> list[np.ndarray]:
            return [block.given(draws).log_likelihood() + offset[block.events]]

        return self.gather(draws, work, 1, events, dtype, advance)[0]

    def draw_events(
        self,
        draws: Draws,
        rng: np.random.Generator,
        dtype: type = float,
        most_steps: int = MOST_STEPS,
        advance: Advance | None = None,
    ) -> tuple[Draws, float]:
        """The draws with their events, and the largest share of an event's draws that never moved."""
        seed = int(rng.integers(2**62))  # a stream per block, so that the threads' order does not matter
        unmoved = np.zeros(len(self.rung))

        def work(block: EventBlock) -> Sequence[np.ndarray]:
            *values, stayed = block.given(draws).draw(
                np.random.default_rng([seed, block.events[0]]), most_steps
            )
            unmoved[block.events] = stayed.mean(1)
            return values

        a0, k, sigma = self.gather(draws, work, 3, dtype=dtype, advance=advance)
        return draws.plus(a0=a0, k=k, sigma=sigma), float(unmoved.max())

    def gather(
        self,
        draws: Draws,
        work: Work,
        n_outputs: int,
        events: np.ndarray | None = None,
        dtype: type = float,
        advance: Advance | None = None,
    ) -> np.ndarray:
        """The work's outputs as (output, event, draw), for all events or those listed, a block at a time."""
        listed = np.arange(len(self.rung)) if events is None else events
        weights = self.compressed.table.weights(draws)
        result: np.ndarray = np.empty((n_outputs, len(listed), draws.n_draws), dtype)
        blocks = []
        for rung in np.unique(self.rung[listed]):
            rule = self.rules[rung].in_precision(self.dtype)
            places = np.flatnonzero(self.rung[listed] == rung)
            scales = ScalePrior(self.compressed.model, draws, rule.nodes.dtype.type)
            cost = len(rule.nodes) if self.compressed.model.law.linear else rule.cost
            size = max(_BLOCK // (max(cost, 7) * draws.n_draws), 1)
            blocks += [(rule, scales, places[start : start + size]) for start in range(0, len(places), size)]

        def fill(rule: Rule, scales: ScalePrior, places: np.ndarray) -> None:
            with np.errstate(all="ignore"):  # far nodes may overflow, and then count for nothing
                block = EventBlock(self.compressed, listed[places], rule, draws, weights, scales)
                for output, values in zip(result, work(block), strict=True):
                    output[places] = values
            if advance:
                advance(len(places) * draws.n_draws)

        if len(blocks) < 8 or (threads := usable_cores()) == 1:
            for block in blocks:
                fill(*block)
            return result
        pool = ThreadPoolExecutor(threads)
        try:
            list(pool.map(fill, *zip(*blocks, strict=True)))
        finally:
            pool.shutdown(cancel_futures=True)
        return result


def _reference(rung: np.ndarray) -> np.ndarray:
    return np.maximum(rung + 1, LEAST_REFERENCE)

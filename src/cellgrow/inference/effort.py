"""How hard the sampler tries, and how it tries harder when a run fails a check."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from cellgrow.config import SamplerConfig
from cellgrow.engine.chains import Chains, Nuts, run_chains
from cellgrow.engine.programs import Program, program
from cellgrow.inference.convergence import assess
from cellgrow.inference.runs import Run
from cellgrow.inference.thinning import balanced_thinning

MOST_RUNS = 6
ENOUGH_DRAWS = 4000  # over all chains: with fewer, a healthy fit can miss the R-hat limit by chance
_MOST_THINNING = 8
_STORED_VALUES = 4_000_000  # events × draws
# With fewer, one of so many events would miss the R-hat limit by chance. The lattices from which events are
# drawn help less where an event has few frames, and so follows the hyperparameters' draws.
_FEWEST_STORED, _FEWEST_STORED_OF_SHORT = 1000, 1600
_SHORT_FRAMES = 12


@dataclass(frozen=True)
class Effort:
    """A longer run is thinned back to `draws`, so that results keep their size."""

    chains: int
    draws: int
    thin: int = 1
    warmup: int = 100
    adapt_delta: float = 0.8
    max_depth: int = 8  # far more than standardised coordinates need, and a stuck chain gives up sooner
    adapt_metric: bool = False
    for_ranks: int = 0  # a calibration trial needs only this many effective draws, not the gate's precision
    significant_figures: int = 8
    enough_draws: int = ENOUGH_DRAWS  # to which a run that is too short is lengthened, before it is thinned
    balanced: tuple[str, ...] = ()  # scalar variables whose precision the thinning keeps

    @classmethod
    def first(cls, sampler: SamplerConfig, n_frames: ArrayLike = ()) -> Self:
        """Unless told, results of thousands of events keep fewer draws, which are then near independent.

        `n_frames` is that of each event.
        """
        if sampler.draws:
            return cls(sampler.chains, sampler.draws)
        n_events = np.size(n_frames)
        are_short = n_events and np.median(np.asarray(n_frames)) < _SHORT_FRAMES
        fewest = _FEWEST_STORED_OF_SHORT if are_short else _FEWEST_STORED
        total = min(max(_STORED_VALUES // max(n_events, 1), fewest), 1000 * sampler.chains)
        draws = -(-total // (50 * sampler.chains)) * 50
        return cls(sampler.chains, draws, enough_draws=min(draws * sampler.chains, ENOUGH_DRAWS))

    def harder(self, missed: set[str]) -> Self:
        effort = self
        if "divergences" in missed:
            effort = replace(
                effort, adapt_delta=1 - (1 - effort.adapt_delta) / 2.5, warmup=max(effort.warmup, 300)
            )
        if "tree_depth" in missed:
            effort = replace(effort, max_depth=min(effort.max_depth + 2, 12))
        if missed & {"rhat", "ess"}:
            enough = -(-self.enough_draws // max(self.chains, 2))
            if self.draws < enough:
                return replace(effort, draws=enough)
            effort = replace(effort, thin=min(2 * self.thin, _MOST_THINNING))
        if missed & {"tree_depth", "bfmi", "nan"} or (effort.thin > 2 and missed & {"rhat", "ess"}):
            effort = replace(effort, adapt_metric=True, warmup=1000)
        return effort

    def run(
        self,
        stan: Program | str,
        data: Mapping[str, Any],
        start: Callable[[np.random.Generator], Mapping[str, Any]],
        rng: np.random.Generator,
        label: str,
    ) -> Chains:
        nuts = Nuts(
            self.chains,
            self.draws * self.thin,
            self.warmup,
            int(rng.integers(2**31)),
            self.adapt_delta,
            self.max_depth,
            self.adapt_metric,
            significant_figures=self.significant_figures,
            first_window=75 if self.warmup >= 1000 else 8,  # a short warm-up starts in the posterior
        )
        starts = [start(rng) for _ in range(self.chains)]
        chains = run_chains(program(stan) if isinstance(stan, str) else stan, data, starts, nuts, label)
        kept: Any = np.s_[:, :: self.thin]
        if self.balanced and self.thin > 1:
            draws = np.stack([chains.variables[name] for name in self.balanced], axis=-1)
            kept = np.arange(self.chains)[:, None], balanced_thinning(draws, self.thin, rng)
        stats = {key: values[kept] for key, values in chains.stats.items()}
        for key in ("diverging", "reached_max_treedepth"):  # thinning must not hide one
            stats[key] = chains.stats[key].reshape(self.chains, self.draws, self.thin).any(2)
        return Chains({key: values[kept] for key, values in chains.variables.items()}, stats)

    def judge(
        self, variables: Mapping[str, np.ndarray], stats: Mapping[str, np.ndarray]
    ) -> tuple[set[str], bool]:
        """The checks that a run failed, and whether trying harder could cure any."""
        failed = [check for check in assess(variables, stats) if not check.passed]
        missed = {check.shortfall for check in failed}
        if self.for_ranks:
            missed -= (
                {"rhat"}
                if any(c.shortfall == "ess" and c.value < self.for_ranks for c in failed)
                else {"rhat", "ess"}
            )
        return missed, is_curable(missed)

    def record(self, failed: Iterable[str], **measured: Any) -> Run:
        settings = {name: value for name, value in asdict(self).items() if name in Run.model_fields}
        return Run(**settings, failed=sorted(failed), **measured)


def is_curable(missed: set[str]) -> bool:
    """Whether trying harder could cure any of these failed checks. It cannot add a chain."""
    return bool(missed - {"chains", "rhat"} if "chains" in missed else missed)


def ended_well(fits: Iterable[list[Run]]) -> bool:
    """Whether the last run of each fit passed every check."""
    return not any(runs[-1].failed for runs in fits)

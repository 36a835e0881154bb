"""Fitting the rate model: the hyperparameters by either route, then all else given them."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from cellgrow.engine.progress import progress
from cellgrow.inference.effort import ENOUGH_DRAWS, MOST_RUNS, Effort, is_curable
from cellgrow.inference.rates.checks import MAX_ERROR, assess_rates
from cellgrow.inference.rates.marginal import Marginal, UpperLevels, log_likelihoods
from cellgrow.inference.rates.mixture import Proposals, metropolis_chain
from cellgrow.inference.rates.search import Search
from cellgrow.inference.rates.smoother import Smoother, draw_coefficients
from cellgrow.inference.resampling import MAX_WEIGHTS_SD, importance_weights, systematic_resample
from cellgrow.inference.runs import Run
from cellgrow.models.rates.model import RateModel
from cellgrow.models.rates.parameters import IS_SD, IS_UPPER, NAMES, Hyperparameters
from cellgrow.resources import reuse_freed_memory

PROGRAM = "rates"
_GROUPS = 250  # of draws that share the hyperparameters on which their coefficients are conditioned


@dataclass(frozen=True)
class RateFit:
    logs: np.ndarray  # of the hyperparameters, as (chain, draw, hyperparameter)
    coefficients: np.ndarray  # (chain, draw, coefficient); the mean's counts from the model's rough rate
    frame_rate: np.ndarray  # the posterior mean and sd, in two rows
    cycle_rate: np.ndarray
    stats: dict[str, np.ndarray]  # NUTS's, on the exact route
    runs: list[Run]


@dataclass(frozen=True)
class _Anchors:
    """Some of the draws, with an exact pass through the frames at each."""

    logs: np.ndarray
    upper: list[UpperLevels]
    smoother: Smoother


def fit_rates(
    model: RateModel, effort: Effort, rng: np.random.Generator, label: str = "", exact: bool = False
) -> RateFit:
    """`exact` samples stan/rates.stan itself."""
    # No retry then changes the number of draws, which all conditions must share.
    effort = replace(effort, draws=max(effort.draws, -(-ENOUGH_DRAWS // max(effort.chains, 2))))
    reuse_freed_memory()
    with threadpool_limits(1, "blas"), progress(f"{label}: growth rates"):
        return (_by_stan if exact else _by_emulator)(Marginal(model), effort, rng, label)


def _by_emulator(marginal: Marginal, effort: Effort, rng: np.random.Generator, label: str) -> RateFit:
    model, search = marginal.model, Search(marginal, rng)
    runs: list[Run] = []
    search.run()
    while True:
        proposals, thin = search.proposals(effort.chains * (effort.warmup + effort.draws), effort.thin)
        logs = model.priors.from_standard(_chains(proposals, replace(effort, thin=thin), rng))
        anchors = _anchors(marginal, logs, rng)
        exact = log_likelihoods(model, anchors.logs, anchors.upper)
        error = float(np.std(exact - search.emulator.log_likelihood(anchors.logs), ddof=1))
        errors, tried = {"surrogate_error": error, "truncated": proposals.lost}, anchors.logs
        if search.is_cheap and error > MAX_ERROR:
            resampled, weights_sd = _resampled(logs, search, rng)
            if weights_sd <= MAX_WEIGHTS_SD:
                logs, anchors = resampled, _anchors(marginal, resampled, rng)
                errors |= {"surrogate_error": 0.0, "weights_sd": weights_sd}
        coefficients = _coefficients(model, logs, anchors, rng)
        checks = assess_rates(_judged(model, logs, coefficients), {})
        failed = {check.shortfall for check in checks if not check.passed}
        if not errors["surrogate_error"] <= MAX_ERROR:
            failed.add("surrogate")
        runs.append(replace(effort, thin=thin).record(failed, events="integrated", **errors))
        if not is_curable(failed) or len(runs) == MOST_RUNS:
            frames, cycles = anchors.smoother.rates()
            return RateFit(logs, coefficients, np.array(frames), np.array(cycles), {}, runs)
        search.add(tried, exact)
        search.run(max(error, MAX_ERROR))
        effort = effort.harder(failed)


def _chains(proposals: Proposals, effort: Effort, rng: np.random.Generator) -> np.ndarray:
    """Draws as (chain, draw, hyperparameter)."""
    parts = (np.split(each, effort.chains) for each in (proposals.x, proposals.log_weights))
    kept = slice(effort.warmup * effort.thin, None, effort.thin)
    chains = [x[metropolis_chain(weights, rng)[kept]] for x, weights in zip(*parts, strict=True)]
    return np.array(chains)


def _resampled(logs: np.ndarray, search: Search, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The draws, corrected to the exact likelihood; and the sd of the weights that did so."""
    points = logs.reshape(-1, len(NAMES))
    distinct, place = np.unique(points, axis=0, return_inverse=True)
    missed = search.marginal.log_likelihoods(distinct) - search.emulator.log_likelihood(distinct)
    weight = importance_weights(missed[place]).reshape(logs.shape[:2])
    return points[systematic_resample(weight, rng)].reshape(logs.shape), float(weight.std())


def _by_stan(marginal: Marginal, effort: Effort, rng: np.random.Generator, label: str) -> RateFit:
    model, search = marginal.model, Search(marginal, rng)
    runs: list[Run] = []
    search.run()  # only for the starting points

    def start(rng: np.random.Generator) -> dict[str, np.ndarray]:
        inside = np.clip(search.mixture.draw(1, rng)[0], -4, 4)
        zeros = {"z_coefficient": model.basis.shape[1], "z_lineage": model.n_lineages}
        zeros |= dict.fromkeys(("z_cycle", "z_fluctuation"), model.n_cycles)
        hyper = Hyperparameters.from_logs(model.priors.from_standard(inside))
        return hyper._asdict() | {name: np.zeros(count) for name, count in zeros.items()}

    effort = replace(effort, warmup=500, adapt_metric=True, adapt_delta=0.9, max_depth=11)
    while True:
        chains = effort.run(PROGRAM, model.stan_data(), start, rng, f"{label}: growth rates")
        logs = np.log(np.stack([chains.variables[name] for name in NAMES], axis=-1))
        coefficients = chains.variables["coefficient"]
        failed, worth_retrying = effort.judge(_judged(model, logs, coefficients), chains.stats)
        runs.append(effort.record(failed))
        if not worth_retrying or len(runs) == MOST_RUNS:
            frames, cycles = _anchors(marginal, logs, rng).smoother.rates()
            return RateFit(logs, coefficients, np.array(frames), np.array(cycles), chains.stats, runs)
        effort = effort.harder(failed)


def _judged(model: RateModel, logs: np.ndarray, coefficients: np.ndarray) -> dict[str, np.ndarray]:
    """The coefficients that the sd of no curve scales stand for the others, which are drawn with them."""
    return {"hyper": logs[..., model.active], "fixed": coefficients[..., model.coefficient_group == 0]}


def _anchors(marginal: Marginal, logs: np.ndarray, rng: np.random.Generator) -> _Anchors:
    """Fewer for more frames, as the hyperparameters are then better known."""
    frames, logs = len(marginal.model.time), logs.reshape(-1, len(NAMES))
    count = int(np.clip(250_000 // frames, 10, 64))
    smoother = Smoother(marginal, int(np.clip(1_000_000 // frames, 60, 400)) // count, rng)
    chosen, upper = logs[np.linspace(0, len(logs) - 1, count).astype(int)], []
    for point, eliminated in zip(chosen, marginal.eliminate(chosen), strict=True):
        smoother.add(point, eliminated)
        upper.append(eliminated.upper)
    return _Anchors(chosen, upper, smoother)


def _coefficients(
    model: RateModel, logs: np.ndarray, anchors: _Anchors, rng: np.random.Generator
) -> np.ndarray:
    """In groups of like lineage sd, each with one member's upper sds and the rest of the nearest anchor."""
    points = logs.reshape(-1, len(NAMES))
    distinct = np.exp(2 * points[:, IS_SD & ~IS_UPPER])
    of_anchors = np.exp(2 * anchors.logs[:, IS_SD & ~IS_UPPER])
    spread = distinct.std(axis=0) + 1e-300
    order = np.argsort(points[:, NAMES.index("lineage_sd" if model.n_lineages else "cycle_sd")])
    coefficients = np.empty((len(points), model.basis.shape[1]))
    for group in np.array_split(order, min(_GROUPS, len(order))):
        member = rng.choice(group)
        nearest = np.argmin(np.square((of_anchors - distinct[member]) / spread).sum(axis=1))
        drawn, _ = draw_coefficients(anchors.upper[nearest], model, points[member], len(group), rng)
        coefficients[group] = drawn[:, 1:].T
    return coefficients.reshape(*logs.shape[:2], -1)

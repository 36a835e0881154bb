"""The rate at each frame and in each cycle, by the simulation smoother.

That of Durbin and Koopman (2002, Biometrika 89:603), within each cycle, given draws of all that links cycles.
Arrays end in the axes (point, column, cycle). Column 0 carries the conditional mean and the others are draws.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, solve_triangular

from cellgrow.inference.rates.blocks import Block
from cellgrow.inference.rates.kalman import Gains, S, U, X, for_filter, gains_of, transitions, whiten
from cellgrow.inference.rates.marginal import Eliminated, Marginal, UpperLevels
from cellgrow.models.rates.model import RateModel
from cellgrow.models.rates.parameters import Hyperparameters

_VALUES_AT_ONCE = 600_000


def draw_coefficients(
    upper: UpperLevels, model: RateModel, logs: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The coefficients and the lineage effects at one point, in columns: their mean, then `count` draws."""
    (joint,), (lineage,) = upper.precision(model, Hyperparameters.from_logs(logs[None]), np.ones(1))
    root = np.linalg.cholesky(joint[:-1, :-1])
    mean = cho_solve((root, True), joint[:-1, -1:], check_finite=False)
    coefficients = mean + solve_triangular(root.T, _deviates(len(root), count, rng), check_finite=False)
    unexplained = upper.lineage_rows[:, -1:] - upper.lineage_rows[:, :-1] @ coefficients
    noise = np.sqrt(lineage)[:, None] * _deviates(len(lineage), count, rng)
    return coefficients, (unexplained + noise) / lineage[:, None]


def _deviates(rows: int, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.column_stack([np.zeros(rows), rng.normal(size=(rows, count))])


@dataclass
class _Moments:
    """Sums over points of the conditional means and their squares, and over draws of squared deviations."""

    sums: np.ndarray  # (3, element)

    def add(self, where: np.ndarray, values: np.ndarray) -> None:
        """`values` is (..., point, column, cycle), and `where` the same without point and column."""
        means = values[..., :1, :]
        spread = np.square(values[..., 1:, :] - means).mean(axis=-2, keepdims=True)
        self.sums[:, where] += np.array([each.sum(axis=(-3, -2)) for each in (means, means**2, spread)])

    def mean_and_sd(self, points: int) -> tuple[np.ndarray, np.ndarray]:
        mean, square, spread = self.sums / points
        return mean, np.sqrt(np.maximum(square - mean**2, 0) + spread)


class Smoother:
    """Collects draws at several points of the hyperparameters' posterior, and then smooths them together."""

    def __init__(self, marginal: Marginal, draws_per_point: int, rng: np.random.Generator) -> None:
        self.marginal, self.model, self.count, self.rng = marginal, marginal.model, draws_per_point, rng
        self._drawn: list[tuple[np.ndarray, ...]] = []

    def add(self, logs: np.ndarray, eliminated: Eliminated) -> None:
        marginal, model = self.marginal, self.model
        coefficients, lineages = draw_coefficients(eliminated.upper, model, logs, self.count, self.rng)
        terms, response, factors = model.basis @ coefficients, eliminated.response, eliminated.factors
        lineages = lineages if model.n_lineages else np.zeros((1, 1))
        unknowns = response[:, -1:] - response[:, :-1] @ terms - response[:, :1] * lineages[marginal.lineage]
        # Noise whose covariance is the precision L D Lᵀ has, once solved for, the inverse as its own.
        noise = np.sqrt(factors.U.diagonal())[:, None] * _deviates(len(response), self.count, self.rng)
        unknowns += factors.solve((factors.L @ noise)[factors.perm_r])
        last_u, mothers_u, effect = unknowns[marginal.unknowns.T]
        self._drawn.append((logs, terms.T, (effect + lineages[model.lineage]).T, mothers_u.T, last_u.T))

    def rates(self) -> tuple[tuple[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """The posterior mean and sd of the rate at each frame, and of each cycle's mean rate."""
        model, drawn = self.model, [np.array(each) for each in zip(*self._drawn, strict=True)]
        frames, cycles = (_Moments(np.zeros((3, count))) for count in (len(model.time), model.n_cycles))
        for block in self.marginal.blocks:
            step = max(_VALUES_AT_ONCE // (block.frames.size * (1 + self.count)), 1)
            terms_at_frames = _terms_at_frames(model, block)
            for start in range(0, len(self._drawn), step):
                logs, terms, *own = (each[start : start + step] for each in drawn)
                level, mothers_u, last_u = (each[..., block.cycles] for each in own)
                growth = _weighted(block, block.shared, block.own[:, :-1], terms)
                growth += level * model.elapsed[block.frames[1:, None, None]]
                residual = block.own[:, None, -1:] - growth
                fluctuation, gained = _smooth(block, for_filter(logs), residual, mothers_u, last_u, self.rng)
                rate = _weighted(block, *terms_at_frames, terms) + level + fluctuation
                # Backwards, so that a short cycle's last frame is written after its unseen repeats.
                frames.add(block.frames[::-1], model.rough_rate + rate[::-1])
                cycles.add(
                    block.cycles, model.rough_rate + (growth[-1] + gained) / model.duration[block.cycles]
                )
        return frames.mean_and_sd(len(self._drawn)), cycles.mean_and_sd(len(self._drawn))


def _terms_at_frames(model: RateModel, block: Block) -> tuple[np.ndarray, np.ndarray]:
    """The terms themselves, laid out as the block has their integrals."""
    examples = block.frames[:, None, np.unique(block.pattern, return_index=True)[1]]
    hats = model.profile.hats(model.age[examples], np.arange(model.profile.count)[:, None])
    shared = np.hstack([np.ones(examples.shape), hats * (model.cycle_time[model.cycle[examples]] > 0)])
    frames, knots = (
        block.frames[:, None],
        block.own_terms[len(model.covariates) : -1] - model.terms["trend"].start,
    )
    covariates = [covariate.values[frames] for covariate in model.covariates]
    return shared, np.hstack([*covariates, model.trend.hats(model.time[frames], knots)])


def _weighted(block: Block, shared: np.ndarray, own: np.ndarray, terms: np.ndarray) -> np.ndarray:
    total = (terms[..., : shared.shape[1]] @ shared[:, None]).take(block.pattern, axis=-1)
    for column, term in enumerate(block.own_terms[:-1]):
        total += terms[..., term] * own[:, None, None, column]
    return total


def _smooth(
    block: Block,
    hyper: Hyperparameters,
    residual: np.ndarray,
    mothers_u: np.ndarray,
    last_u: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The fluctuation at each frame, and the log size that it adds in all."""
    gains = gains_of(block, hyper).of_cycles(block.pattern)
    simulated_u, simulated_gain, simulated_data = _simulate(block, hyper, gains, mothers_u, rng)
    innovations = whiten(residual - simulated_data, gains)

    # The disturbance smoother, backwards from the known last fluctuation. `score` is the gradient of the
    # later data's log likelihood in the state.
    score = np.zeros((3, *last_u.shape))
    score[U] = (innovations[-1] + (last_u - simulated_u[-1]) / gains.last_sd) / gains.last_sd
    u = np.empty_like(simulated_u)
    u[-1] = last_u - simulated_u[-1]
    gained = simulated_gain
    step = transitions(block.lag[:, block.pattern], hyper)
    for j in reversed(range(len(residual))):
        pull = innovations[j] * gains.weight[j] - (gains.gain[j] * score).sum(axis=0)
        score[X] += pull
        score[S] += pull
        u[j] = step.xu[j] * score[X] + step.uu[j] * score[U]  # for now, the disturbance of the next step
        gained = gained + step.xx[j] * score[X] + step.xu[j] * score[U]
        score[U:] *= gains.decay[j]
        score[U] += gains.reach[j] * score[X]
    current = gains.first_variance * score[U]
    for j in range(len(residual)):
        gained = gained + gains.reach[j] * current
        u[j], current = current, gains.decay[j, 0] * current + u[j]
    return simulated_u + u, gained


def _simulate(
    block: Block, hyper: Hyperparameters, gains: Gains, mothers_u: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """From the prior: the fluctuation at each frame, the log size that it adds in all, and the data."""
    step = transitions(block.lag[:, block.pattern], hyper)
    noise = rng.standard_normal((4, len(block.frames), *mothers_u.shape), dtype=np.float32)
    noise[..., 0, :] = 0
    for_u, for_x, for_s, for_white = noise
    u_sd = np.sqrt(step.uu)
    with_u = step.xu / np.where(u_sd > 0, u_sd, 1)
    x_kicks = with_u * for_u[1:] + np.sqrt(np.maximum(step.xx - with_u**2, 0)) * for_x[1:]
    u = np.concatenate([np.sqrt(gains.first_variance)[None], u_sd]) * for_u
    u[0] += gains.inherited * mothers_u
    s = np.concatenate([hyper.slow_error * for_s[:1], np.sqrt(step.ss) * for_s[1:]])
    for j, (u_kept, s_kept) in enumerate(step.decay):
        u[j + 1] += u_kept * u[j]
        s[j + 1] += s_kept * s[j]
    x = np.cumsum(step.reach * u[:-1] + x_kicks, axis=0)
    errors = s + hyper.white_error * for_white
    return u, x[-1], x + errors[1:] - errors[0]

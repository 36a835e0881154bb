"""Finding the hyperparameters' posterior: exact values where it seems to lie, an emulator, and again."""

import numpy as np

from cellgrow.inference.rates.checks import MAX_ERROR, MAX_TRUNCATED
from cellgrow.inference.rates.emulator import (
    Emulator,
    ExactValues,
    Probes,
    fit_emulator,
    promising,
    random_probes,
)
from cellgrow.inference.rates.marginal import Marginal
from cellgrow.inference.rates.mixture import Mixture, Proposals, adapted, efficiency, patched, resampled
from cellgrow.models.rates.parameters import IS_SD, IS_UPPER, NAMES, Hyperparameters

# For the sd of the emulator's error, at points that are spread wider than the posterior.
_ROUGHLY_RIGHT, _NEARLY_RIGHT, _RIGHT = 3.0, 0.7, 0.17
# Powers of the posterior. Points are drawn from the first, which reaches branches that the emulator wrongly
# rules out, and weighed to the second.
_WIDER, _JUDGED = 0.45, 0.65
_PILOT_FRAMES = 20_000
_MOST_ROUNDS = 25
_FEW_PASSES = 16  # a round of no more can be predicted well by luck, so it takes two such rounds to stop
# On so few frames, weighing every draw by its exact likelihood costs less than further rounds do.
_FEW_FRAMES, _ROUNDS_BEFORE_WEIGHING = 1000, 8
_MARGIN, _WALL = 1.0, 100
_GENERATIONS = 3
_KEPT_PROBES, _CANDIDATES, _NEW_PROBES = 60, 250, 40
_VARIANTS = 6  # exact values from each pass through the frames
_NEAR = 10  # in log density; the posterior lies within this of its peak
_FAIR_EFFICIENCY, _GOOD_EFFICIENCY = 0.08, 0.3
_MOST_STEPS = 30  # of adapting a mixture
_SURVEYED = 1500  # points at each
_POOLED = 3  # surveys, as any one can lose a branch
_FEWEST_FOR_RESIDUAL = 60  # exact values near the peak
_SHAPING_STEPS, _MOST_COMPONENTS = 7, 24
_TRIAL_PROPOSALS = 6000
_LENGTHENINGS = (1, 1, 2, 3, 4, 6)  # of the chains, while each new set of proposals has a sticky one
_STEPS_PER_EFFECTIVE_DRAW = 2
_MOST_REPEATS = 5  # of one kept draw
_FALSE_PEAK = 1.5  # the emulator's error at a point where a chain would stick


class Search:
    """It works in the coordinates z in which the prior is standard normal."""

    def __init__(self, marginal: Marginal, rng: np.random.Generator) -> None:
        self.marginal, self.model, self.rng = marginal, marginal.model, rng
        self.mixture = Mixture.standard(len(NAMES))
        self._surveys: list[Mixture] = []
        self.logs, self.exact = np.zeros((0, len(NAMES))), np.zeros(0)
        # Passes through the frames in a round: more where they cost less than fitting the emulator does.
        self.passes = int(np.clip(400_000 // len(self.model.time), 8, 36))
        self.is_cheap = len(self.model.time) <= _FEW_FRAMES
        self.emulator = Emulator.flat(random_probes(self.model, rng))
        is_large = len(self.model.time) > 4 * _PILOT_FRAMES and self.model.n_frames.max() < _PILOT_FRAMES
        if is_large:  # a part of the data shows cheaply where to start
            pilot = Search(Marginal(self.model.head(_PILOT_FRAMES)), rng)
            pilot.run()
            self.mixture = pilot.mixture
        self._learn(self.mixture.draw(self.passes * _VARIANTS, rng), rescale=0.02 if is_large else 1.0)

    def log_posterior(self, z: np.ndarray) -> np.ndarray:
        """The emulator's, walled off well beyond all exact values, where it could rise falsely."""
        beyond = np.maximum(np.maximum(self._least - z, z - self._most), 0)
        log_likelihood = self.emulator.log_likelihood(self.model.priors.from_standard(z))
        return log_likelihood - (0.5 * z**2 + _WALL * beyond**2).sum(axis=1)

    def run(self, error: float = np.inf) -> None:
        """Until the emulator has predicted new values well, and its refit to them holds no surprise."""
        settled, tested, good_rounds = False, self.emulator, 0
        needed = 2 if self.passes <= _FEW_PASSES else 1
        for rounds in range(_MOST_ROUNDS):
            if error > _ROUGHLY_RIGHT:
                self._start_again()
            else:
                self._survey()
            if self.is_cheap and rounds >= _ROUNDS_BEFORE_WEIGHING and error < _NEARLY_RIGHT:
                break
            if settled:
                self._shape()
            z = resampled(
                self.mixture.inflated(1.15).defensive(), self._wider, self.passes * _VARIANTS, self.rng
            )
            if settled and self._holds_no_surprise(z, tested):
                return
            tested = self.emulator
            earlier, error = error, self._learn(z)
            # One round of values near the posterior can be predicted well and still say little of its tails.
            is_good = error < _RIGHT and (earlier < _NEARLY_RIGHT or error < _RIGHT / 2)
            if is_good:
                good_rounds += 1
            settled = is_good and good_rounds >= needed
        self._shape()

    def _holds_no_surprise(self, z: np.ndarray, tested: Emulator) -> bool:
        """Refitting can raise a peak that no exact value showed, or change the emulator that was tested."""
        logs, density = self.model.priors.from_standard(z), self.log_posterior(z)
        peak = self.log_posterior(self._z[self._best()]).max()
        change = _weighted_sd(
            self.emulator.log_likelihood(logs) - tested.log_likelihood(logs), peak - density
        )
        return bool(density.max() < peak + _NEAR / 2 and change < MAX_ERROR)

    def proposals(self, count: int, least_thin: int) -> tuple[Proposals, int]:
        """Proposals for `count` draws, at none of which a chain would stick; and their thinning.

        They do not depend on a chain's state, so all can be weighed before any chain is run.
        """
        proposals = Proposals.of(self.mixture, self.log_posterior, _TRIAL_PROPOSALS, self.rng)
        share = max(efficiency(proposals.log_weights), 0.2)
        shortest = least_thin * int(np.ceil(_STEPS_PER_EFFECTIVE_DRAW / share))
        for lengthening in _LENGTHENINGS:
            if not self._mend_false_peak(proposals.sticky):
                self.mixture = patched(self.mixture, proposals, self.rng)
                if len(proposals.sticky):  # so that the new components take the shape of what they found
                    self.mixture, _ = adapted(self.mixture, self.log_posterior, _TRIAL_PROPOSALS, self.rng, 2)
            thin = shortest * lengthening
            proposals = Proposals.of(self.mixture, self.log_posterior, count * thin, self.rng)
            if (truncated := proposals.truncated(_MOST_REPEATS * thin)).lost < MAX_TRUNCATED:
                return truncated, thin
        return proposals, thin

    def _mend_false_peak(self, z: np.ndarray) -> bool:
        """Whether the emulator was wrong at these points, which the mixture had missed; if so, it learns."""
        if not len(z):
            return False
        logs = self.model.priors.from_standard(z)
        exact = self.marginal.log_likelihoods(logs)
        best = self._best()
        constant = np.median(self.exact[best] - self.emulator.log_likelihood(self.logs[best]))
        if np.abs(exact - self.emulator.log_likelihood(logs) - constant).max() < _FALSE_PEAK:
            return False
        self.add(logs, exact)
        self.run(_FALSE_PEAK)
        return True

    def add(self, logs: np.ndarray, exact: np.ndarray) -> None:
        """Refit the emulator with these exact values too."""
        self.logs, self.exact = np.vstack([self.logs, logs]), np.append(self.exact, exact)
        self._z = z = self.model.priors.to_standard(self.logs)
        self._density = self.exact - 0.5 * np.square(z).sum(axis=1)
        self._least, self._most = z.min(axis=0) - _MARGIN, z.max(axis=0) + _MARGIN
        trust = _trust(self._density.max() - self._density)
        white = NAMES.index("white_error")
        noiseless = self.logs[self._density.argmax(), white] < self.model.priors.lower[white] + 1
        known = ExactValues(self.logs, self.exact, trust, noiseless)
        for _ in range(_GENERATIONS):
            self.emulator = fit_emulator(self._next_probes(known), known)
        if (trust**2).sum() > _FEWEST_FOR_RESIDUAL:
            self.emulator = self.emulator.corrected(known)

    def _next_probes(self, known: ExactValues) -> Probes:
        """Those that were of most use stay, beside variants of them and some that are new."""
        useful = self.emulator.probes.take(slice(_KEPT_PROBES))
        parents = useful.take(self.rng.integers(len(useful.contrasts), size=_CANDIDATES))
        candidates = parents.varied(self.rng).plus(random_probes(self.model, self.rng, _CANDIDATES))
        if len(known.values) < 2 * _KEPT_PROBES:  # the useful ones then leave nothing to explain
            return useful.plus(candidates.take(self.rng.permutation(2 * _CANDIDATES)[:_NEW_PROBES]))
        return useful.plus(promising(self.emulator, candidates, known.most_trusted(600), _NEW_PROBES))

    def _best(self, count: int = 20) -> np.ndarray:
        """The positions of the exact values of highest density, the highest last."""
        return np.argsort(self._density)[-count:]

    def _wider(self, z: np.ndarray) -> np.ndarray:
        return _WIDER * self.log_posterior(z)

    def _learn(self, z: np.ndarray, rescale: float = 0.0) -> float:
        """Add exact values near these points, and say how wrong the emulator was there.

        One pass through the frames serves any upper sds, and any common factor on the others.
        """
        model = self.model
        logs = model.priors.from_standard(self.rng.permutation(z)).reshape(-1, _VARIANTS, len(NAMES))
        logs[:, 1:, ~IS_UPPER] = logs[:, :1, ~IS_UPPER]
        n_steps = len(model.time) - model.n_cycles
        log_factors = max(rescale, min(1 / np.sqrt(n_steps), 0.5)) * self.rng.normal(size=logs.shape[:2])
        log_factors[:, 0] = 0
        scaled = IS_SD & ~IS_UPPER
        room = [(bound - logs)[..., scaled] for bound in (model.priors.lower, model.priors.upper)]
        log_factors = np.clip(log_factors, room[0].max(axis=-1), room[1].min(axis=-1))
        passes = zip(self.marginal.eliminate(logs[:, 0]), logs, np.exp(2 * log_factors), strict=True)
        exact = np.concatenate(
            [
                eliminated.upper.log_likelihood(model, Hyperparameters.from_logs(variants), scales)
                for eliminated, variants, scales in passes
            ]
        )
        logs[..., scaled] += log_factors[..., None]
        logs = logs.reshape(-1, len(NAMES))
        errors = exact - self.emulator.log_likelihood(logs)
        self.add(logs, exact)

        # An error matters where the posterior is high, or where the emulator said that it was.
        errors -= np.median(errors)
        density = self._density[-len(logs) :]
        return _weighted_sd(errors, self._density.max() - density - np.maximum(-errors, 0))

    def _start_again(self) -> None:
        """Move one component from the best exact values to the emulator's posterior, however far that is."""
        z = self._z[self._best(5 * _VARIANTS)]
        spread = np.cov(z.T) + np.diag(0.2 * z.var(axis=0) + 1e-6)
        self.mixture, best = Mixture(np.ones(1), z[-1:], np.linalg.cholesky(spread)[None]), 0.0
        for _ in range(_MOST_STEPS):
            self.mixture, reached = adapted(self.mixture, self.log_posterior, 500, self.rng)
            if reached > 0.1 or 0.02 < reached < best:
                break
            best = max(best, reached)

    def _survey(self) -> None:
        """Narrow a new mixture down from the whole prior, so that it finds every branch of the posterior.

        Where two parts of the model can stand in for each other, one that followed the search would hold one.
        """
        mixture = Mixture.standard(len(NAMES)).split(self.rng).split(self.rng)
        for _ in range(_MOST_STEPS):
            mixture, reached = adapted(mixture, self._wider, _SURVEYED, self.rng, refits=2)
            if reached > _FAIR_EFFICIENCY:
                break
        self._surveys = [*self._surveys[1 - _POOLED :], mixture]
        self.mixture = Mixture.pooled(self._surveys)

    def _shape(self) -> None:
        """Fit the mixture closely, with as many components as that takes."""
        for step in range(_SHAPING_STEPS):
            components = len(self.mixture.shares)
            if step % 3 == 0 and step and components < _MOST_COMPONENTS:
                self.mixture = self.mixture.split(self.rng)
            count = 2000 + 250 * len(self.mixture.shares)
            self.mixture, reached = adapted(self.mixture, self.log_posterior, count, self.rng, refits=2)
            if reached > _GOOD_EFFICIENCY and step:
                break


def _weighted_sd(errors: np.ndarray, drop: np.ndarray) -> float:
    """Over points from the wider posterior that lie this far below its peak."""
    drop = np.maximum(drop, 0)
    weights = _trust(drop) ** 2 * np.exp((_WIDER - _JUDGED) * (drop - drop.min()))
    weights = np.maximum(weights, 1e-6 * weights.max())
    return float(np.sqrt(np.cov(errors, aweights=weights, ddof=1)))


def _trust(drop: np.ndarray) -> np.ndarray:
    """1 over the error that can be put up with, this far below the peak of the log density."""
    return 1 / (1 + (drop / _NEAR) ** 1.5)

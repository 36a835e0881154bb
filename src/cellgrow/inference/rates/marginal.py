"""The rate model's exact likelihood for its hyperparameters, with all else integrated out.

Everything else is Gaussian, and is eliminated in four stages: the frames by the Kalman filter; each cycle's
effect and last fluctuation from the leaves of the trees to their roots; the lineages; the coefficients.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csc_array
from scipy.sparse.linalg import SuperLU, splu

from cellgrow.inference.rates.blocks import Block, blocks_of
from cellgrow.inference.rates.kalman import for_filter, gains_of, whiten
from cellgrow.models.rates.model import RateModel
from cellgrow.models.rates.parameters import Hyperparameters

# A cycle's own unknowns, as the first of its whitened columns. Its effect has the column of the mean.
_LAST_U, _MOTHERS_U, _EFFECT = range(3)
_CYCLES_AT_ONCE = 800  # times points; with fewer, a step of the filter is mostly NumPy's overhead
_FRAMES_AT_ONCE = (60_000, 300_000)  # likewise, at least and at most
_VALUES_AT_ONCE = 6_000_000
_VALUES_IN_CACHE = 40_000


@dataclass(frozen=True)
class UpperLevels:
    """The quadratic form that is left in the lineage effects and the coefficients, at one point.

    Its last row and column are the data's.
    """

    gram: np.ndarray
    lineage_rows: np.ndarray  # (lineage, coefficient); the mean's column is also their own precision
    log_determinant: float
    n_steps: int

    def precision(
        self, model: RateModel, hyper: Hyperparameters, scale: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """That of the coefficients and that of each lineage, for several sds of the upper levels.

        `scale` multiplies the variances of the levels below.
        """
        lineage = self.lineage_rows[:, 0] / scale[:, None] + hyper.lineage_sd[:, None] ** -2
        rows = self.lineage_rows / (scale[:, None] * np.sqrt(lineage))[..., None]
        joint = self.gram / scale[:, None, None] - rows.mT @ rows
        diagonal = np.arange(len(self.gram) - 1)
        joint[:, diagonal, diagonal] += model.coefficient_sd(hyper) ** -2
        return joint, lineage

    def log_likelihood(self, model: RateModel, hyper: Hyperparameters, scale: np.ndarray) -> np.ndarray:
        """Of all frames but each cycle's first, leaving out the powers of 2π."""
        joint, lineage = self.precision(model, hyper, scale)
        joint[:, -1, -1] += 1  # so that a perfect fit can be factorised
        pivots = np.diagonal(np.linalg.cholesky(joint), axis1=1, axis2=2)
        log_determinant = (
            self.log_determinant
            + self.n_steps * np.log(scale)
            + np.log(lineage * hyper.lineage_sd[:, None] ** 2).sum(axis=1)
            + 2 * np.log(pivots[:, :-1] * model.coefficient_sd(hyper)).sum(axis=1)
        )
        return -0.5 * (log_determinant + pivots[:, -1] ** 2 - 1)


def log_likelihoods(model: RateModel, logs: np.ndarray, upper: Iterable[UpperLevels]) -> np.ndarray:
    """At each row of logarithms, from the upper levels that were left there."""
    pairs = zip(upper, map(Hyperparameters.from_logs, logs[:, None]), strict=True)
    return np.concatenate([levels.log_likelihood(model, hyper, np.ones(1)) for levels, hyper in pairs])


@dataclass(frozen=True)
class Eliminated:
    """The upper levels at one point, and how the cycles' unknowns depend on them."""

    upper: UpperLevels
    factors: SuperLU  # of the unknowns' precision
    response: np.ndarray  # (unknown, term): their mean is the data's column, less the weighted others


class Marginal:
    def __init__(self, model: RateModel) -> None:
        self.model, self.blocks = model, blocks_of(model)
        self.basis = block_diag(model.basis, 1)
        # Daughters come before their mothers, so that the factors stay as sparse as the trees.
        place = np.argsort(np.argsort(-model.generation, kind="stable"))
        self.effect, self.last_u = 2 * place, 2 * place + 1
        # A founder inherits nothing, so any unknown can stand in for her mother's.
        self._mother = np.where(model.mother < 0, np.arange(model.n_cycles), model.mother)
        self.unknowns = np.column_stack([self.last_u, self.last_u[self._mother], self.effect])

        def ones(rows: np.ndarray, count: int) -> csc_array:
            return csc_array((np.ones(rows.size), (rows.ravel(), np.arange(rows.size))), (count, rows.size))

        self._sum_by_unknown = ones(self.unknowns, 2 * model.n_cycles)
        self.lineage = np.repeat(model.lineage[np.argsort(place)], 2)  # of each unknown
        self._sum_by_lineage = ones(self.lineage, max(model.n_lineages, 1))
        # Where each entry of a cycle's 3 × 3 block and of its effect's 2 × 2 prior goes in the sparse matrix.
        effects = np.column_stack([self.effect, self.effect[self._mother]])
        size = 2 * model.n_cycles
        pairs = [(size * each[:, :, None] + each[:, None, :]).ravel() for each in (self.unknowns, effects)]
        entries, self._entry = np.unique(np.concatenate(pairs), return_inverse=True)
        self._structure = entries % size, np.searchsorted(entries // size, np.arange(size + 1))
        self._targets = [self._scatter_targets(block) for block in self.blocks]

    def eliminate(self, logs: np.ndarray) -> Iterator[Eliminated]:
        """For each row of hyperparameters' logarithms."""
        model, width = self.model, len(self.basis)
        at_once = max(_VALUES_AT_ONCE // (width * (2 * model.n_cycles + width)), 1)
        for start in range(0, len(logs), at_once):
            points = logs[start : start + at_once]
            sums = _Sums.zeros(len(points), model.n_cycles, width)
            for block, targets in zip(self.blocks, self._targets, strict=True):
                frames = np.clip(_CYCLES_AT_ONCE * len(block.frames), *_FRAMES_AT_ONCE)
                step = max(frames // block.frames.size, 1)
                for some in (slice(i, i + step) for i in range(0, len(points), step)):
                    _add_block(block, targets, points[some], sums.of(some))
            for i, point in enumerate(points):
                yield self._eliminate_cycles(sums.of(i), Hyperparameters.from_logs(point))

    def log_likelihoods(self, logs: np.ndarray) -> np.ndarray:
        return log_likelihoods(self.model, logs, (each.upper for each in self.eliminate(logs)))

    def _scatter_targets(self, block: Block) -> tuple[np.ndarray, np.ndarray]:
        """Where a block's products go: those of its unknowns in the border, and of its own columns."""
        width = len(self.basis)
        shared = np.tile(np.arange(block.shared.shape[1]), (len(block.cycles), 1))
        terms = np.hstack([shared, block.own_terms.T])[:, None, :]
        return tuple(
            (width * rows[..., None] + terms).ravel()
            for rows in (self.unknowns[block.cycles], block.own_terms.T)
        )

    def _eliminate_cycles(self, sums: "_Sums", hyper: Hyperparameters) -> Eliminated:
        model = self.model
        correlation = np.where(model.mother < 0, 0, hyper.cycle_correlation)
        variance = hyper.cycle_sd**2 * (1 - correlation**2)
        contrast = np.column_stack([np.ones(model.n_cycles), -correlation]) / np.sqrt(variance)[:, None]
        prior = contrast[:, :, None] * contrast[:, None, :]
        values = np.bincount(self._entry, np.concatenate([sums.inner.ravel(), prior.ravel()]))
        precision = csc_array((values, *self._structure))
        factors = splu(
            precision, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}, relax=1, panel_size=1
        )
        response = factors.solve(sums.border)

        gram = sums.gram.copy()
        shared = model.terms["profile"].stop
        gram[:shared, shared:] = gram[shared:, :shared].T
        gram -= sums.border.T @ response
        # A lineage's column is the mean's, within that lineage.
        rows = np.zeros((0, len(gram)))
        if model.n_lineages:
            weights = -response[:, 0]
            weights[self.effect] += 1
            by_lineage = self._sum_by_lineage
            by_lineage.data[:] = weights
            rows = by_lineage @ sums.border
        log_determinant = sums.log_determinant + np.log(variance).sum() + np.log(factors.U.diagonal()).sum()
        n_steps = len(model.time) - model.n_cycles
        upper = UpperLevels(
            self.basis.T @ gram @ self.basis, rows @ self.basis, float(log_determinant), n_steps
        )
        return Eliminated(upper, factors, response)


@dataclass(frozen=True)
class _Sums:
    """Products of the whitened columns, for several points along a first axis."""

    inner: np.ndarray  # (cycle, 3, 3): of each cycle's unknowns with each other
    border: np.ndarray  # (unknown, term)
    gram: np.ndarray  # (term, term), but for the upper right corner
    log_determinant: np.ndarray

    @classmethod
    def zeros(cls, points: int, cycles: int, width: int) -> "_Sums":
        shapes = (cycles, 3, 3), (2 * cycles, width), (width, width), ()
        return cls(*(np.zeros((points, *shape)) for shape in shapes))

    def of(self, which: int | slice) -> "_Sums":
        return _Sums(self.inner[which], self.border[which], self.gram[which], self.log_determinant[which])


def _add_block(block: Block, targets: tuple[np.ndarray, ...], logs: np.ndarray, sums: _Sums) -> None:
    gains, count = gains_of(block, for_filter(logs)), np.bincount(block.pattern)
    n_shared = _EFFECT + block.shared.shape[1]
    columns = np.pad(block.shared, ((0, 0), (_EFFECT, 0), (0, 0)))
    is_mothers = (np.arange(n_shared) == _MOTHERS_U)[:, None]
    shared = whiten(columns, gains, first_u=-gains.inherited * is_mothers)
    shared[-1, :, _LAST_U] = -1 / gains.last_sd[:, 0]
    own = whiten(block.own, gains.of_cycles(block.pattern))

    shared, own = _as_matrices(shared), _as_matrices(own)
    by_pattern = shared.mT @ shared
    n_terms = n_shared - _EFFECT
    sums.gram[:, :n_terms, :n_terms] += np.einsum("pcij,c->pij", by_pattern, count)[:, _EFFECT:, _EFFECT:]
    unknowns = by_pattern[:, block.pattern, : _EFFECT + 1]
    sums.inner[:, block.cycles] = unknowns[..., : _EFFECT + 1]
    own_by_shared = own.mT @ (shared if len(count) == len(block.cycles) else shared[:, block.pattern])
    border_rows = np.concatenate([unknowns[..., _EFFECT:], own_by_shared[..., : _EFFECT + 1].mT], axis=-1)
    own_rows = np.concatenate([own_by_shared[..., _EFFECT:], own.mT @ own], axis=-1)
    for point in range(len(logs)):
        np.add.at(sums.border[point].ravel(), targets[0], border_rows[point].ravel())
        np.add.at(sums.gram[point].ravel(), targets[1], own_rows[point].ravel())

    weights = np.where(gains.weight > 0, gains.weight, 1)
    sums.log_determinant[:] += 2 * (np.log(gains.last_sd) - np.log(weights).sum(axis=0))[:, 0] @ count


def _as_matrices(whitened: np.ndarray) -> np.ndarray:
    """As (point, pattern or cycle, step, column), for batched products."""
    turned = whitened.transpose(1, 3, 0, 2)
    matrices, steps = np.empty(turned.shape), max(_VALUES_IN_CACHE // whitened[0].size, 4)
    for start in range(0, len(whitened), steps):  # on long cycles, half as fast again as at once
        matrices[:, :, start : start + steps] = turned[:, :, start : start + steps]
    return matrices

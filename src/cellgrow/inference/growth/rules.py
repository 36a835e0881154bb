"""Quadrature rules for an event's own parameters, from the cheapest to the finest."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss


class Plane(NamedTuple):
    """Nodes for a standard normal in the plane. The arrays broadcast, so nodes can share their work on k."""

    z_a0: np.ndarray
    z_k: np.ndarray
    weights: np.ndarray


def _hexagon() -> Plane:
    """Seven points that are exact to degree 5 for a standard normal in the plane (Stroud 1971)."""
    angle = np.pi / 3 * np.arange(6)
    return Plane(*np.array([[0, *2 * np.cos(angle)], [0, *2 * np.sin(angle)], [1 / 2, *[1 / 12] * 6]]))


def _product(along_a0: int, along_k: int) -> Plane:
    (z_a0, weight_a0), (z_k, weight_k) = hermegauss(along_a0), hermegauss(along_k)
    return Plane(z_a0[:, None], z_k[None, :], np.outer(weight_a0, weight_k) / (2 * np.pi))


HEXAGON = _hexagon()


@dataclass(frozen=True, eq=False)
class Rule:
    """Nodes along log_scale, about its mode and in its sds (adaptive quadrature: Naylor and Smith 1982).

    a0 and k are integrated in closed form under the linearised law. The nodes of `plane` then correct for
    the law's curvature: once at the mean noise variance or, if `coupled`, at every node.
    """

    nodes: np.ndarray
    log_weights: np.ndarray
    plane: Plane | None
    coupled: bool = False
    relinearisations: int = 0  # Gauss-Newton steps from the reference, at each draw
    newton_steps: int = 1  # toward the mode of log_scale
    spacing: float = 0.0  # if set, the nodes are an even grid in asinh(z), for long tails and second modes

    @property
    def cost(self) -> int:
        in_plane = 0 if self.plane is None else self.plane.weights.size
        return len(self.nodes) * in_plane if self.coupled else max(len(self.nodes), in_plane)

    def in_precision(self, dtype: type) -> Self:
        """Relinearising takes finite differences, so a rule that does stays in double precision."""
        if self.relinearisations:
            return self
        plane = self.plane and Plane(*(part.astype(dtype) for part in self.plane))
        return replace(
            self, nodes=self.nodes.astype(dtype), log_weights=self.log_weights.astype(dtype), plane=plane
        )


def _gauss_hermite(count: int) -> tuple[np.ndarray, np.ndarray]:
    z, weight = hermegauss(count)
    return z, np.log(weight) + z**2 / 2


def _grid(count: int, plane: Plane, coupled: bool, relinearisations: int) -> Rule:
    nodes, spacing = np.linspace(-3.4, 3.6, count, retstep=True)
    return Rule(nodes, np.full(count, np.log(spacing)), plane, coupled, relinearisations, 3, float(spacing))


LINEARISED = Rule(*_gauss_hermite(3), None)
LADDER = (
    Rule(*_gauss_hermite(3), _product(2, 3)),
    Rule(*_gauss_hermite(5), HEXAGON),
    Rule(*_gauss_hermite(7), HEXAGON, relinearisations=1, newton_steps=2),
    Rule(*_gauss_hermite(11), HEXAGON, coupled=True, relinearisations=1, newton_steps=3),
    _grid(29, HEXAGON, True, 1),
    _grid(41, _product(5, 5), True, 2),
    _grid(71, _product(9, 9), True, 3),  # only ever a reference
)
LEAST_REFERENCE = 3  # a rule is checked against the next in the ladder, and at least against this one

"""The normal equations of a mechanism, and the terms that fill them."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.parameters import Parameters


class Term(Protocol):
    """One kind of evidence or prior."""

    def add_to(self, equations: "Equations") -> None:
        """Add its linearisation about `equations.mechanism`."""

    def cost(self, mechanism: Mechanism) -> float:
        """Return the sum of its robust squares, or NaN if it matches or weighs anew at each step, and so has none."""

    def blocks(self, mechanism: Mechanism) -> "Sequence[Term]":
        """Return it in pieces whose errors are about independent. A prior has none."""


class Equations:
    """JᵀWJ and JᵀWr, with the landmarks eliminated. `stiffness` is the diagonal of the first before that."""

    def __init__(
        self, mechanism: Mechanism, parameters: Parameters, terms: Iterable[Term], *, has_hessian: bool = True
    ) -> None:
        self.mechanism, self.parameters, self.has_hessian = mechanism, parameters, has_hessian
        self.gradient, self.stiffness = np.zeros((2, parameters.size))
        self.hessian = np.zeros((parameters.size * has_hessian,) * 2)
        for term in terms:
            term.add_to(self)

    def add(self, columns: np.ndarray, hessian: np.ndarray, gradient: np.ndarray | float) -> None:
        """Add to some parameters, each named once. A `hessian` of one dimension is a diagonal."""
        self.gradient[columns] += gradient
        if self.has_hessian:
            self.hessian[(columns, columns) if hessian.ndim == 1 else np.ix_(columns, columns)] += hessian
            self.stiffness[columns] += hessian if hessian.ndim == 1 else hessian.diagonal()

    def add_rows(self, columns: np.ndarray, slopes: np.ndarray, residuals: np.ndarray, weights: np.ndarray) -> None:
        """Add (N, R) weighted residuals that have no landmarks, with (N, R, K) slopes by (N, K) parameters."""
        size, weighted = self.parameters.size, slopes.swapaxes(1, 2) * weights[:, None]
        self.gradient += np.bincount(columns.ravel(), (weighted @ residuals[..., None]).ravel(), size)
        if self.has_hessian:
            cells = size * columns[..., None] + columns[:, None]
            hessian = np.bincount(cells.ravel(), (weighted @ slopes).ravel(), size**2).reshape(size, size)
            self.hessian += hessian
            self.stiffness += hessian.diagonal()

    def add_body(
        self,
        body: int,
        blocks: np.ndarray,
        gradient: np.ndarray,
        couplings: np.ndarray | None = None,
        weight: float = 1,
    ) -> None:
        """Add evidence on a body's twist in each state and, if D is 7, on the zoom's logarithm.

        `blocks` are (T, D, D) and `gradient` (T, D). With (N, T, D) `couplings` B, its landmarks take away BᵀB.
        """
        jacobian = self.parameters.jacobian(self.mechanism, body)
        slopes, columns = jacobian.slopes[:, : blocks.shape[1]], jacobian.columns
        self.gradient[columns] += weight * jacobian.gathered((gradient[:, None] @ slopes)[:, 0])
        if not self.has_hessian:
            return
        small, (states, own) = slopes.swapaxes(1, 2) @ blocks @ slopes, jacobian.own_columns.shape
        hessian, within = np.zeros((len(columns),) * 2), np.arange(states * own).reshape(states, own)
        hessian[within[..., None], within[:, None]] = small[:, :own, :own]
        hessian[states * own :] = jacobian.gathered(small[:, own:].swapaxes(0, 1))
        hessian[:, states * own :] = hessian[states * own :].T
        self.stiffness[columns] += weight * hessian.diagonal()
        if couplings is not None:
            coupled = jacobian.gathered((couplings.swapaxes(0, 1) @ slopes).swapaxes(0, 1))
            hessian -= coupled.T @ coupled
        self.hessian[np.ix_(columns, columns)] += weight * hessian

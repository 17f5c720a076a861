"""How well a body's surface in the first state lies on that of each other state, and the other way round."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry.rigid import apply, invert
from kinetwin.kinematics.fitting import SurfacePair, normal_equations
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import FreeMotion
from kinetwin.solver.equations import Equations, Term
from kinetwin.solver.uncertainty import patches


@dataclass(frozen=True)
class SurfelTerm:
    """For scans, whose mechanism has a state's world in place of a camera."""

    body: int
    pairs: Sequence[Sequence[SurfacePair]]  # per state. The first has none
    scale_m: float  # surface further from its match counts for little

    def add_to(self, equations: Equations) -> None:
        blocks, gradient = np.zeros((len(self.pairs), 6, 6)), np.zeros((len(self.pairs), 6))
        for state, (pairs, T) in enumerate(zip(self.pairs, equations.mechanism.poses[self.body], strict=True)):
            blocks[state], gradient[state] = normal_equations(FreeMotion(T, np.zeros(3)), pairs, self.scale_m)
        equations.add_body(self.body, blocks, gradient)

    def cost(self, mechanism: Mechanism) -> float:
        return np.nan

    def blocks(self, mechanism: Mechanism) -> Sequence[Term]:
        points = [
            apply(invert(T), pair.source.points) if pair.backward else pair.source.points
            for pairs, T in zip(self.pairs, mechanism.poses[self.body], strict=True)
            for pair in pairs
        ]

        def within(patch: np.ndarray) -> "SurfelTerm":
            shares = iter(np.split(patch, np.cumsum([len(own) for own in points])[:-1]))
            pairs = [[replace(pair, source=pair.source[next(shares)]) for pair in own] for own in self.pairs]
            return replace(self, pairs=pairs)

        return [within(patch) for patch in patches(np.vstack(points))]

"""How well the surface that one keyframe shows lies on the depth and markings of others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from kinetwin.compute import parallel_map
from kinetwin.geometry.trajectories import adjoints, inverses, paths
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.registration.equations import grouped_equations
from kinetwin.registration.overlap import DepthMap
from kinetwin.solver.equations import Equations, Term
from kinetwin.solver.parameters import block_diagonal
from kinetwin.solver.uncertainty import patches

_APART = 0.007, 0.025, 0.07, 0.18, 0.4, 0.7  # between paired keyframes, as shares of the video
_USUAL_CONTRAST_GAP = 0.1  # well above its noise, since contrast near an edge changes with the viewpoint


@dataclass(frozen=True)
class DepthTerm:
    body: int
    spots: Sequence[np.ndarray]  # per keyframe, rows of point, normal and contrast in its camera's frame
    maps: Sequence[DepthMap]
    scale: float  # the gap, as a share of the depth, beyond which a spot counts for little

    def add_to(self, equations: Equations) -> None:
        poses, pairs = equations.mechanism.poses[self.body], _pairs(len(self.maps))
        transforms = poses[pairs[:, 1]] @ inverses(poses[pairs[:, 0]])
        groups, worth = np.zeros(max(map(len, self.spots)), int), self.scale / _USUAL_CONTRAST_GAP

        def system(pair: int) -> np.ndarray:
            spots, other = self.spots[pairs[pair, 0]], self.maps[pairs[pair, 1]]
            return grouped_equations(spots, groups, other, transforms[pair, None], self.scale, worth)

        chunks = parallel_map(lambda some: list(map(system, some)), np.array_split(np.arange(len(pairs)), 8))
        systems = np.concatenate([one for chunk in chunks for one in chunk])

        # From a twist per keyframe to that of each pair's spots, as its second camera sees them.
        blocks = np.stack([-adjoints(transforms), np.broadcast_to(np.eye(6), (len(pairs), 6, 6))], 1).reshape(-1, 6, 6)
        layout, shape = (pairs.ravel(), 2 * np.arange(len(pairs) + 1)), (6 * len(pairs), 6 * len(poses))
        jacobian = equations.parameters.jacobian(equations.mechanism, self.body)
        rows = sparse.bsr_array((blocks, *layout), shape).tocsr() @ jacobian.of_twists()
        hessian = (
            (rows.T @ block_diagonal(systems[:, :6, :6]) @ rows).toarray() if equations.has_hessian else np.empty(0)
        )
        equations.add(jacobian.columns, hessian, rows.T @ systems[:, :6, 6].ravel())

    def cost(self, mechanism: Mechanism) -> float:
        return np.nan

    def blocks(self, mechanism: Mechanism) -> Sequence[Term]:
        ends = np.cumsum([len(own) for own in self.spots])
        return [
            replace(self, spots=[own[is_in] for own, is_in in zip(self.spots, np.split(patch, ends[:-1]), strict=True)])
            for patch in patches(self.points(mechanism))
        ]

    def points(self, mechanism: Mechanism) -> np.ndarray:
        """Return all the spots' points in the body's frame."""
        T_body_camera = inverses(mechanism.poses[self.body])
        return np.vstack([paths(T[None], own[:, :3])[0] for T, own in zip(T_body_camera, self.spots, strict=True)])


def _pairs(count: int) -> np.ndarray:
    """Return (P, 2) keyframes, half of them forwards and half backwards."""
    steps = sorted({max(round(share * count), rank) for rank, share in enumerate(_APART, 1)})
    pairs = [
        (first, first + step)[:: 1 - 2 * ((first + i) % 2)]
        for i, step in enumerate(steps)
        for first in range(count - step)
    ]
    return np.array(pairs)

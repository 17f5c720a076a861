"""How well a part's rectangular face lies on straight edges in the pictures, and how square it is to its joint.

A rectangle that turns about one of its sides fixes the hinge and the focal length with no track at all.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.rectangles import OUTWARD
from kinetwin.geometry.trajectories import paths
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.equations import Equations, Term
from kinetwin.solver.terms.priors import Prior
from kinetwin.tracking.edges import Edges

_OUTLIER_PX = 2.0
_STRETCHES = 3  # of the video. A side errs alike all through one
_SQUARE_STD_RAD = np.radians(0.15)  # against errors of a pixel, which are far from independent
_ON_SIDE_STD, _OFF_SIDE = 0.004, 0.06  # of a face's width: for a hinge beside it, and where that belief gives way


@dataclass(frozen=True)
class OutlineTerm:
    body: int
    edges: Edges
    sides: np.ndarray  # (S,) the side of the face that each edge is taken for
    weights: np.ndarray  # (S,)

    def add_to(self, equations: Equations) -> None:
        mechanism, frames = equations.mechanism, self.edges.frames
        face, poses = mechanism.links[self.body - 1].outline, mechanism.poses[self.body, frames]
        starts, spans, lines = self._sides(mechanism)
        rays = self.edges.rays / [mechanism.zoom, mechanism.zoom, 1]
        across = np.cross(np.cross(rays, spans[:, None]), rays)
        shares = -rigid.dot(across, starts[:, None]) / (rigid.dot(across, spans[:, None]) + 1e-30)
        points = starts[:, None] + shares.clip(0, 1)[..., None] * spans[:, None]
        pulls = -mechanism.zoom * lines[:, None] / points[..., 2:].clip(1e-6)  # a gap's slope by its point
        zooms = np.broadcast_to(mechanism.zoom * lines[:, None, 2:], (len(frames), 2, 1))
        jacobian = equations.parameters.jacobian(mechanism, self.body)
        of_body = np.concatenate([np.cross(points, pulls), pulls, zooms], 2) @ jacobian.slopes[frames]

        pulls, offsets = pulls @ poses[:, :3, :3], (points - poses[:, None, :3, 3]) @ poses[:, :3, :3] - face.centre
        of_face = [np.cross(offsets, pulls), pulls, pulls @ face.axes[:2].T * OUTWARD[self.sides, None]]
        gaps_px = self._gaps_px(lines, mechanism.zoom)
        equations.add_rows(
            np.column_stack(
                [
                    jacobian.own_columns[frames],
                    np.tile(
                        np.r_[jacobian.shared_columns, equations.parameters.faces[self.body - 1]], (len(frames), 1)
                    ),
                ]
            ),
            np.concatenate([of_body, *of_face], 2),
            gaps_px,
            self.weights[:, None] / (1 + (gaps_px / _OUTLIER_PX) ** 2),
        )

    def cost(self, mechanism: Mechanism) -> float:
        gaps_px = self._gaps_px(self._sides(mechanism)[2], mechanism.zoom)
        return float(self.weights @ np.log1p((gaps_px / _OUTLIER_PX) ** 2).sum(1) * _OUTLIER_PX**2)

    def blocks(self, mechanism: Mechanism) -> Sequence[Term]:
        keys = self.sides + 4 * (_STRETCHES * np.arange(len(self.sides)) // max(len(self.sides), 1))
        return [self.only(keys == key) for key in np.unique(keys)]

    def only(self, is_kept: np.ndarray) -> "OutlineTerm":
        return replace(self, edges=self.edges[is_kept], sides=self.sides[is_kept], weights=self.weights[is_kept])

    def _sides(self, mechanism: Mechanism) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return per edge, in its camera, its side's start and span, and the line that gives distances in pixels."""
        corners, frames = (
            paths(mechanism.poses[self.body], mechanism.links[self.body - 1].outline.corners),
            self.edges.frames,
        )
        starts, ends = corners[frames, self.sides], corners[frames, (self.sides + 1) % 4]
        lines = np.cross(starts, ends)
        return starts, ends - starts, lines / (rigid.length(lines[:, :2])[:, None] * self.edges.pixel + 1e-30)

    def _gaps_px(self, lines: np.ndarray, zoom: float) -> np.ndarray:
        return rigid.dot(self.edges.rays * [1, 1, zoom], lines[:, None])


@dataclass(frozen=True)
class SquareToJoint(Prior):
    """A joint runs along a side of its part's face, or along its normal, and a hinge is mostly on that side."""

    body: int

    def add_to(self, equations: Equations) -> None:
        gaps, slopes = self._linearised(equations.mechanism)
        own = equations.parameters.axes[self.body - 1]
        weights = 1 / (1 + (np.arange(len(gaps)) > 1) * (gaps * _ON_SIDE_STD / _OFF_SIDE) ** 2)
        columns = np.r_[own, equations.parameters.faces[self.body - 1]]
        equations.add(columns, (slopes.T * weights) @ slopes, (weights * gaps) @ slopes)

    def cost(self, mechanism: Mechanism) -> float:
        gaps, limit = self._linearised(mechanism)[0], (_OFF_SIDE / _ON_SIDE_STD) ** 2
        return float(gaps[:2] @ gaps[:2] + limit * np.log1p(gaps[2:] ** 2 / limit).sum())

    def _linearised(self, mechanism: Mechanism) -> tuple[np.ndarray, np.ndarray]:
        """Return the residuals in standard deviations, and their slopes by the axis's and the face's parameters."""
        joint, face = mechanism.links[self.body - 1].joint, mechanism.links[self.body - 1].outline
        cosines, across = face.axes @ joint.axis, rigid.frame_around(joint.axis)[:2]
        along = int(np.abs(cosines[: 2 if joint.type == "revolute" else 3]).argmax())
        tilts = across @ rigid.skew(np.sign(cosines[along]) * face.axes[along]) @ joint.axis / _SQUARE_STD_RAD
        of_tilts = np.hstack([np.eye(2), np.zeros((2, 2)), -across, np.zeros((2, 5))]) / _SQUARE_STD_RAD
        if joint.type == "prismatic":
            return tilts, np.delete(of_tilts, [2, 3], axis=1)
        offset, away = joint.beside(face.centre).pivot - face.centre, 1 - along
        directions = np.array([np.sign(face.axes[away] @ offset) * face.axes[away], face.axes[2]])
        lever, of_sides = (face.centre - joint.pivot) @ joint.axis, -np.outer([1, 0], np.eye(2)[away])
        of_axis = [lever * directions @ (across @ rigid.skew(joint.axis)).T, directions @ across.T]
        of_offsets = np.hstack([*of_axis, directions @ rigid.skew(offset), -directions, of_sides])
        std = _ON_SIDE_STD * 2 * face.half_sides[away]
        offsets = directions @ offset - [face.half_sides[away], 0]
        return np.r_[tilts, offsets / std], np.vstack([of_tilts, of_offsets / std])

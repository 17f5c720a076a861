"""Poses for a recording that has none: matched features give a start, and the surfaces settle it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.views import View
from kinetwin.registration.equations import alignment_equations
from kinetwin.registration.features import Features, agreeing_motion
from kinetwin.registration.overlap import DepthMap

_SCALES = np.geomspace(0.06, 0.005, 14)  # gaps that still count, as shares of the depth
_NEAR, _LEAST_OVERLAP, _NEW_ANCHOR_OVERLAP = 0.015, 0.2, 0.65
_ANCHORS_TRIED = 3


@dataclass(frozen=True)
class OdometryFrame:
    """A frame made ready for tracking, which can be done side by side."""

    surface: DepthMap
    features: Features

    @staticmethod
    def of(view: View) -> "OdometryFrame":
        return OdometryFrame(DepthMap.of(view), Features.of(view))


def tracked(frames: Iterable[OdometryFrame | None]) -> Iterator[np.ndarray | None]:
    """T_first_camera for each, or None for one that cannot be placed.

    Frames are held against an anchor until they overlap it too little, so that a camera at rest does not drift.
    """
    anchors: list[tuple[OdometryFrame, np.ndarray]] = []
    last, velocity = np.eye(4), np.eye(4)
    for frame in frames:
        if frame is None:
            yield None
            continue
        if not anchors:
            anchors.append((frame, last))
            yield last
            continue
        for anchor, T_first_anchor in anchors[::-1]:
            guesses = [rigid.invert(T_first_anchor) @ last @ step for step in (velocity, np.eye(4))]
            overlap, T_anchor_camera = _aligned(frame, anchor, guesses)
            if overlap > _LEAST_OVERLAP:
                pose = T_first_anchor @ T_anchor_camera
                last, velocity = pose, rigid.invert(last) @ pose
                if overlap < _NEW_ANCHOR_OVERLAP:
                    anchors = [*anchors[1 - _ANCHORS_TRIED :], (frame, pose)]
                yield pose
                break
        else:
            yield None


def _aligned(frame: OdometryFrame, anchor: OdometryFrame, guesses: list[np.ndarray]) -> tuple[float, np.ndarray]:
    """The share of the frame that lies on the anchor, and the transform that lays it there."""
    own, theirs = frame.features.matches(anchor.features)
    motion = agreeing_motion(own, theirs)
    own, theirs = (points[motion[1]] if motion else points[:0] for points in (own, theirs))

    def settled(T: np.ndarray) -> tuple[float, np.ndarray]:
        for scale in _SCALES[6:] if motion else _SCALES:
            hessian, gradient = alignment_equations(frame.surface.sample_spots, anchor.surface, T, scale)
            points = rigid.apply(T, own)  # features hold what a bare wall leaves free
            for direction in np.eye(3):
                rows = np.hstack([np.cross(points, direction), direction + 0 * points]) / theirs[:, 2:]
                hessian, gradient = (
                    hessian + rows.T @ rows,
                    gradient + ((points - theirs) @ direction / theirs[:, 2]) @ rows,
                )
            T = rigid.from_twist(np.linalg.solve(hessian + (1e-4 * hessian.trace() + 1e-9) * np.eye(6), -gradient)) @ T
        landed = frame.surface.landing(anchor.surface, T)
        return np.sum(np.abs(landed.gaps_m) < _NEAR * landed.points[:, 2]) / max(len(frame.surface.samples), 1), T

    return max(map(settled, [motion[0]] if motion else guesses), key=lambda one: one[0])

"""Points that two frames both show, found by their look."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import procrustes
from kinetwin.geometry.views import View

_MOST_SIDE_PX, _MOST_FEATURES = 640, 1000
_TRIALS, _FEWEST_INLIERS, _INLIER_SHARE = 300, 10, 0.015  # the last is a gap, as a share of the depth


@dataclass(frozen=True)
class Features:
    points: np.ndarray  # (N, 3) in the camera's frame
    descriptors: np.ndarray

    @staticmethod
    def of(view: View) -> "Features":
        grey = cv2.cvtColor(view.finest_colour, cv2.COLOR_RGB2GRAY)
        shrink = min(_MOST_SIDE_PX / max(grey.shape), 1)
        grey = cv2.resize(grey, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        corners, descriptors = cv2.SIFT.create(_MOST_FEATURES, contrastThreshold=0.015).detectAndCompute(grey, None)
        if not corners:
            return Features(np.empty((0, 3)), np.empty((0, 128), np.float32))
        rows, columns = ((np.array([one.pt[::-1] for one in corners]) + 0.5) * view.keep.shape / grey.shape).T
        place = rows.astype(int).clip(0, view.camera.height - 1), columns.astype(int).clip(0, view.camera.width - 1)
        has_depth = view.keep[place]
        points = view.at(np.eye(4)).camera.unproject(
            rows - 0.5, columns - 0.5, np.where(has_depth, view.depth_m[place], 0)
        )
        return Features(points[has_depth], np.asarray(descriptors)[has_depth])

    def matches(self, other: "Features") -> tuple[np.ndarray, np.ndarray]:
        """Own points, and theirs."""
        near = cv2.BFMatcher().knnMatch(self.descriptors, other.descriptors, 2) if len(other.points) > 1 else []
        pairs = np.array([(a.queryIdx, a.trainIdx) for a, b in near if a.distance < 0.8 * b.distance], int).reshape(
            -1, 2
        )
        return self.points[pairs[:, 0]], other.points[pairs[:, 1]]


def agreeing_motion(own: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The rigid transform that most matches agree on, and which those are. None if too few do."""
    if len(own) < _FEWEST_INLIERS:
        return None

    def inliers(T: np.ndarray) -> np.ndarray:
        return rigid.length(rigid.apply(T, own) - theirs) < _INLIER_SHARE * theirs[:, 2]

    triples = np.random.default_rng(0).integers(len(own), size=(_TRIALS, 3))
    best = max(map(inliers, procrustes(own[triples], theirs[triples])), key=np.count_nonzero)
    if best.sum() < _FEWEST_INLIERS:
        return None
    return procrustes(own[None, best], theirs[None, best])[0], best

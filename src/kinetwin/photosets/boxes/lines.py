"""The focal length and the object's three axes, from the points towards which its straight edges run."""

from itertools import product

import cv2
import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from kinetwin.geometry import rigid
from kinetwin.geometry.images import rows_and_columns
from kinetwin.geometry.views import Camera

USUAL_FOCAL, _FOCAL_SLACK = 1.1, 0.4  # of the longer side, and of its logarithm
_USUAL_PITCH_RAD, _PITCH_SLACK_RAD, _ROLL_SLACK_RAD = 0.45, 0.35, 0.08
_PRIOR_WORTH = 0.01  # as a share of the edges' length
_SHORTEST, _MOST_SEGMENTS, _STARTS = 0.025, 400, 6  # the first is a share of the object's size


def find_axes(segments: np.ndarray, width: int, height: int) -> tuple[Camera, np.ndarray]:
    """The lens, and in its frame the rows of a rotation, of which the last is up."""
    side = max(width, height)
    lengths = rigid.length(segments[:, 1] - segments[:, 0])
    longest = np.argsort(-lengths, kind="stable")[:_MOST_SEGMENTS]
    middles = (segments[longest].mean(1) - [width / 2, height / 2]) / side
    across = rigid.unit(segments[longest, 1] - segments[longest, 0])[:, ::-1] * [1, -1]
    weights = lengths[longest] / max(lengths[longest].sum(), 1)

    def costs(views: np.ndarray, slack_rad: float) -> np.ndarray:
        """For (N, 4) rows of heading, pitch, roll and the logarithm of the zoom."""
        axes = _axes(views)
        towards = (USUAL_FOCAL * np.exp(views[:, 3, None, None]) * axes[..., :2])[:, :, None]
        towards = towards - axes[..., 2, None, None] * middles
        sines = (rigid.dot(towards, across) ** 2 / (rigid.dot(towards, towards) + 1e-12)).min(1)
        odd = (views[:, 1:] - [_USUAL_PITCH_RAD, 0, 0]) / [_PITCH_SLACK_RAD, _ROLL_SLACK_RAD, _FOCAL_SLACK]
        return np.asarray(_PRIOR_WORTH * rigid.dot(odd, odd) - (1 / (1 + sines / slack_rad**2)) @ weights)

    def settled(view: np.ndarray) -> np.ndarray:
        for slack_rad in 0.03, 0.01:
            simplex = view + 2 * slack_rad * np.vstack([np.zeros(4), np.diag([1, 1, 1, 4])])
            options = {"initial_simplex": simplex, "xatol": 1e-3, "fatol": 1e-5}
            view = minimize(lambda x, s: costs(x[None], s)[0], view, slack_rad, "Nelder-Mead", options=options).x
        return view

    grid = np.array([*product(np.arange(0, 1.57, 0.06), np.arange(-0.1, 1.1, 0.08), (-0.08, 0, 0.08), (-0.4, 0, 0.4))])
    rough = np.concatenate([costs(some, 0.05) for some in np.array_split(grid, 20)])
    views = np.array([settled(view) for view in grid[np.argsort(rough)[: 4 * _STARTS : 4]]])
    best = views[costs(views, 0.01).argmin()]
    focal = USUAL_FOCAL * side * np.exp(best[3])
    return Camera(width, height, focal, focal, width / 2, height / 2, np.eye(4)), _axes(best[None])[0]


def _axes(views: np.ndarray) -> np.ndarray:
    """(N, 3, 3)."""
    return Rotation.from_euler("zxz", views[:, :3] + [0, np.pi / 2, 0]).as_matrix().swapaxes(1, 2)


def line_segments(photo: np.ndarray) -> np.ndarray:
    """(N, 2, 2) ends, on the object in an RGBA photo and along its outline."""
    mask = (photo[..., 3] >= 128).view(np.uint8)
    grey = np.sqrt(255.0 * cv2.cvtColor(photo, cv2.COLOR_RGBA2GRAY)).astype(np.uint8)  # dark things have edges too
    is_near = cv2.dilate(mask, np.ones((5, 5), np.uint8))
    found = [cv2.createLineSegmentDetector().detect(image)[0] for image in (grey, photo[..., 3].copy())]
    segments = np.concatenate([np.empty((0, 2, 2)), *(one.reshape(-1, 2, 2) for one in found if one is not None)]) + 0.5
    rows, columns = rows_and_columns(segments, mask.shape)
    is_long = rigid.length(segments[:, 1] - segments[:, 0]) > _SHORTEST * max(cv2.boundingRect(mask)[2:])
    return segments[is_near[rows, columns].all(0) & is_long]

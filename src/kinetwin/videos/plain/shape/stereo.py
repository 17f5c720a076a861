"""Depth by plane sweep, for each body in its own frame: a part that turns gives parallax as a moving camera does."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import inverses
from kinetwin.geometry.views import Camera

LEAST_SWEEP_RAD = np.radians(30)  # round the object, for its shape to be measured
_BASELINES_RAD, _LEAST_BASELINE_RAD = np.radians([3.5, 8]), np.radians(1.5)
_WINDOW = 5, 5
_STEP_PX, _MOST_PLANES = 0.9, 96
_LEAST_LIKENESS, _FAINT = 0.5, 0.006
_MARGIN = 0.15  # of a body's size, around its points
_SMOOTH = 0.015  # as a share of the depth


@dataclass(frozen=True)
class Body:
    poses: np.ndarray  # (T, 4, 4) T_camera_body
    points: np.ndarray  # that bound it roughly


def stereo_depths(pictures: list[np.ndarray], camera: Camera, bodies: list[Body]) -> list[np.ndarray]:
    """At the camera's size, and 0 where no body matches well."""
    patterns = parallel_map(lambda picture: _pattern(picture, camera), pictures)

    def depth(frame: int) -> np.ndarray:
        depth_m, best = np.zeros((2, camera.height, camera.width), np.float32)
        for body in bodies:
            if swept := _swept(patterns, camera, body, frame):
                window, own_m, scores = swept
                is_better = scores > np.maximum(best[window], _LEAST_LIKENESS)
                depth_m[window][is_better], best[window][is_better] = own_m[is_better], scores[is_better]
        middle_m = cv2.medianBlur(depth_m, 5)
        is_kept = (np.abs(depth_m - middle_m) < _SMOOTH * middle_m).view(np.uint8)
        is_kept = cv2.morphologyEx(cv2.medianBlur(is_kept, 3), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        return cv2.bilateralFilter(middle_m, 5, _SMOOTH * float(middle_m.max()), 2) * is_kept

    return parallel_map(depth, range(len(pictures)))


def sweep_rad(poses: np.ndarray, centre: np.ndarray) -> float:
    """The widest angle between two directions from which a point of a body is seen."""
    directions = rigid.unit(inverses(poses)[:, :3, 3] - centre)
    return float(np.arccos(np.clip((directions @ directions.T).min(), -1, 1)))


def _pattern(picture: np.ndarray, camera: Camera) -> np.ndarray:
    """Brightness about its local mean, over its local spread. A mean of products of two is then a correlation."""
    grey = cv2.cvtColor(
        cv2.resize(picture, (camera.width, camera.height), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY
    )
    logs = cv2.log(grey.astype(np.float32) + 12)
    detail = logs - cv2.GaussianBlur(logs, (0, 0), 1.5)
    return np.asarray(detail / np.sqrt(cv2.blur(detail * detail, _WINDOW) + _FAINT**2))


def _partners(body: Body, frame: int) -> tuple[list[list[int]], float]:
    """Keyframes before and after that see the body from a little aside, and the widest of those angles."""
    directions = rigid.unit(inverses(body.poses)[:, :3, 3] - body.points.mean(0))
    angles, sides = np.arccos(np.clip(directions @ directions[frame], -1, 1)), []
    for others in np.arange(frame)[::-1], np.arange(frame + 1, len(angles)):
        reached = np.maximum.accumulate(angles[others])
        if len(others) and reached[-1] > _LEAST_BASELINE_RAD:
            sides.append(np.unique(others[np.searchsorted(reached, np.minimum(_BASELINES_RAD, reached[-1]))]).tolist())
    return sides, max((float(angles[side].max()) for side in sides), default=0)


def _swept(
    patterns: list[np.ndarray], camera: Camera, body: Body, frame: int
) -> tuple[tuple[slice, slice], np.ndarray, np.ndarray] | None:
    """The window that holds the body, and in it the best depth and its correlation."""
    local, (sides, widest_rad) = rigid.apply(body.poses[frame], body.points), _partners(body, frame)
    local = local[local[:, 2] > 0.2 * np.abs(local[:, 2]).mean()]
    if not (sides and len(local)):
        return None
    margin_m, pixels = _MARGIN * np.ptp(local, axis=0).max(), camera.project(local)
    margin_px, size = margin_m * camera.fx / local[:, 2].mean(), [camera.width, camera.height]
    (left, top), (right, bottom) = (
        np.clip(end, 0, size).astype(int) for end in (pixels.min(0) - margin_px, pixels.max(0) + margin_px)
    )
    if min(right - left, bottom - top) <= _WINDOW[0]:
        return None
    window, near_m, far_m = (
        np.s_[top:bottom, left:right],
        max(local[:, 2].min() - margin_m, 0.6 * local[:, 2].min()),
        local[:, 2].max() + margin_m,
    )
    shift_px = camera.fx * widest_rad * local[:, 2].mean() * (1 / near_m - 1 / far_m)
    inverse_depths = np.linspace(1 / far_m, 1 / near_m, int(np.clip(shift_px / _STEP_PX, 5, _MOST_PLANES)))

    K = camera.matrix
    rays, own = np.linalg.inv(K) @ [[1, 0, left], [0, 1, top], [0, 0, 1]], np.ascontiguousarray(patterns[frame][window])
    motions, scores = (
        body.poses @ rigid.invert(body.poses[frame]),
        np.empty((len(inverse_depths), *own.shape), np.float32),
    )

    def likeness(side: list[int], inverse_depth: float) -> np.ndarray:
        total = np.zeros_like(own)
        for other in side:
            H = K @ (motions[other, :3, :3] + np.outer(motions[other, :3, 3], [0, 0, inverse_depth])) @ rays
            total += cv2.warpPerspective(
                patterns[other], H, own.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
            )
        return cv2.blur(total * own, _WINDOW) / (0.8 * len(side))  # interpolation takes the rest

    for plane, inverse_depth in enumerate(inverse_depths):
        first, last = (both := [likeness(side, inverse_depth) for side in sides])[0], both[-1]
        scores[plane] = cv2.addWeighted(
            cv2.max(first, last), 0.6, cv2.min(first, last), 0.4, 0
        )  # one side may be hidden
    best = scores.argmax(0)
    before, peak, after = (
        np.take_along_axis(scores, (best + step).clip(0, len(scores) - 1)[None], 0)[0] for step in (-1, 0, 1)
    )
    places = best + 0.5 * (after - before) / (2 * peak - before - after + 1e-6)
    depth_m = 1 / (inverse_depths[0] + places * (inverse_depths[1] - inverse_depths[0]))
    return window, depth_m.astype(np.float32), peak * ((best > 0) & (best < len(scores) - 1))

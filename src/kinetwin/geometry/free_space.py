"""The space that a state's cameras looked through."""

import copy

import cv2
import numpy as np

from kinetwin.compute import kernel, parallel_rows
from kinetwin.geometry.rigid import invert
from kinetwin.geometry.views import View, spread_over

_MOST_VIEWS = 64
# Seen edge-on, a surface can slip between pixels, and a sensor may return nothing from it.
_EDGE_ON_COSINE, _NO_RETURN_COSINE = 0.15, 0.35


class FreeSpace:
    def __init__(self, views: list[View], floor: np.ndarray | None = None) -> None:
        self._floor = floor  # a plane (4,), under which no part can be either
        views = [views[i] for i in spread_over(len(views), _MOST_VIEWS)]
        # The nearest depth around each pixel, so that a ray beside an edge proves nothing.
        clear = [cv2.erode(view.depth_m, np.ones((3, 3), np.uint8)).ravel() for view in views]
        self._clear_m = np.concatenate(clear)
        starts = np.cumsum([0] + [len(depth) for depth in clear])
        self._layout = np.array([[s, v.camera.width, v.camera.height] for s, v in zip(starts, views, strict=False)])
        self._cameras = np.array(
            [[*invert(view.camera.T_world_camera)[:3].ravel(), *view.camera.intrinsics] for view in views]
        )
        self._least_votes = 2 if len(views) >= 16 else 1

    def moved(self, T_new_old: np.ndarray) -> "FreeSpace":
        other = copy.copy(self)
        other._floor = None if self._floor is None else self._floor @ invert(T_new_old)
        other._cameras = self._cameras.copy()
        other._cameras[:, :12] = (self._cameras[:, :12].reshape(-1, 3, 4) @ invert(T_new_old)).reshape(-1, 12)
        return other

    def contains(self, points: np.ndarray, normals: np.ndarray, margin_m: float) -> np.ndarray:
        """Which bits of surface would have blocked a ray that went on for more than the margin."""
        views = self._clear_m, self._layout, self._cameras, self._least_votes
        is_free = parallel_rows(lambda p, n: _seen_through(*views, p, n, float(margin_m)), points, normals)
        return is_free if self._floor is None else is_free | (points @ self._floor[:3] + self._floor[3] < -margin_m)


@kernel
def _seen_through(
    clear: np.ndarray,
    layout: np.ndarray,
    cameras: np.ndarray,
    least_votes: int,
    points: np.ndarray,
    normals: np.ndarray,
    margin: float,
) -> np.ndarray:
    votes = np.zeros(len(points), np.int64)
    for view in range(len(cameras)):
        c, start, width, height = cameras[view], layout[view, 0], layout[view, 1], layout[view, 2]
        for i in range(len(points)):
            if votes[i] >= least_votes:
                continue
            px, py, pz = points[i, 0], points[i, 1], points[i, 2]
            x = c[0] * px + c[1] * py + c[2] * pz + c[3]
            y = c[4] * px + c[5] * py + c[6] * pz + c[7]
            z = c[8] * px + c[9] * py + c[10] * pz + c[11]
            u, v = c[12] * x / z + c[14], c[13] * y / z + c[15]
            if not (z > 0 and 0 <= u < width and 0 <= v < height):
                continue
            depth = clear[start + int(v) * width + int(u)]
            if depth > z + margin:
                facing = 0.0
                for d in range(3):
                    facing += normals[i, d] * (c[d] * x + c[4 + d] * y + c[8 + d] * z)
                least = _EDGE_ON_COSINE if depth < np.inf else _NO_RETURN_COSINE
                votes[i] += facing * facing > least * least * (x * x + y * y + z * z)
    return votes >= least_votes

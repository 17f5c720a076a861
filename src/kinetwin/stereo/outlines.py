"""The visual hull: the most that an object can fill, going by its masks. It stands in where a surface is blank."""

import cv2
import numpy as np

from kinetwin.compute import kernel, parallel_map
from kinetwin.geometry.images import bilinear
from kinetwin.geometry.trajectories import inverses
from kinetwin.geometry.views import Camera, View

_SLACK_PX, _MOST_STEPS = 0.3, 60


def hull_depths(views: list[View], cameras: list[Camera], span_m: tuple[float, float]) -> list[np.ndarray]:
    """As each camera sees the hull of the views' kept pixels, and 0 where it does not."""
    shape = np.max([view.keep.shape for view in views], axis=0)
    outside_px = np.array([_outside_px(view.keep, shape) for view in views])
    lenses = np.array([[*view.camera.intrinsics, view.camera.width, view.camera.height] for view in views])
    T_views_world = inverses(np.array([view.camera.T_world_camera for view in views]))

    def traced(index: int) -> np.ndarray:
        camera = cameras[index]
        is_kept = cv2.resize(
            views[index].keep.astype(np.float32), (camera.width, camera.height), None, 0, 0, cv2.INTER_AREA
        )
        depth_m = np.where(is_kept > 0.9, span_m[0], 0).astype(np.float32)
        _trace(depth_m, camera.intrinsics, T_views_world @ camera.T_world_camera, lenses, outside_px, span_m[1])
        return depth_m

    return parallel_map(traced, range(len(views)))


def _outside_px(mask: np.ndarray, shape: np.ndarray) -> np.ndarray:
    outer, inner = (cv2.distanceTransform(one.view(np.uint8), cv2.DIST_L2, 5) for one in (~mask, mask))
    signed = cv2.GaussianBlur(np.where(mask, 0.5 - np.minimum(inner, 9), outer - 0.5), (0, 0), 0.8)
    return np.pad(signed, [(0, side - own) for side, own in zip(shape, mask.shape, strict=True)])


@kernel
def _trace(
    depth: np.ndarray, lens: np.ndarray, motions: np.ndarray, lenses: np.ndarray, outside: np.ndarray, far: float
) -> None:
    """A ray is at least as far from the hull as from any outline, so it can step that far."""
    for row, column in zip(*np.nonzero(depth)):  # noqa: B905
        u, v, z = (column + 0.5 - lens[2]) / lens[0], (row + 0.5 - lens[3]) / lens[1], depth[row, column]
        depth[row, column] = 0
        for _ in range(_MOST_STEPS):
            before = z
            for k in range(len(motions)):
                T, own = motions[k], lenses[k]
                w = (T[2, 0] * u + T[2, 1] * v + T[2, 2]) * z + T[2, 3]
                x = own[0] * ((T[0, 0] * u + T[0, 1] * v + T[0, 2]) * z + T[0, 3]) / w + own[2] - 0.5
                y = own[1] * ((T[1, 0] * u + T[1, 1] * v + T[1, 2]) * z + T[1, 3]) / w + own[3] - 0.5
                if w > 0 and 0 <= x < own[4] - 1 and 0 <= y < own[5] - 1:
                    gap = bilinear(outside[k], x, y)
                    z += 0.85 * gap * w / own[0] if gap > _SLACK_PX else 0
            if z == before or z > far:
                depth[row, column] = z if z < far else 0
                break

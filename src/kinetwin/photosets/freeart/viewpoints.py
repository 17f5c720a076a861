"""Where a photo was taken from. TRELLIS does not say, so the generated object is turned until it looks like it."""

from itertools import product

import cv2
import numpy as np
from scipy.optimize import minimize

from kinetwin.geometry import rigid
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.views import Camera
from kinetwin.photosets.boxes.lines import USUAL_FOCAL

_OBJECT_PX, _POINTS = 32, 6000


def viewpoint(surfels: Surfels, photo: np.ndarray) -> Camera:
    """For an RGBA photo, with the usual focal length. The world is z up."""
    (height, width), side = photo.shape[:2], max(photo.shape)
    full = Camera(width, height, USUAL_FOCAL.sides * side, USUAL_FOCAL.sides * side, width / 2, height / 2, np.eye(4))
    shrink = min(_OBJECT_PX / np.sqrt(np.sum(photo[..., 3] >= 128)), 1)
    small = cv2.resize(photo, None, None, shrink, shrink, cv2.INTER_AREA) / 255
    lens, is_object = full.resized(*small.shape[1::-1]), small[..., 3] >= 0.5
    rows, columns = np.nonzero(is_object)
    rays = lens.unproject(rows, columns, np.ones(len(rows)))
    some = surfels[np.arange(0, len(surfels), 1 + len(surfels) // _POINTS)]
    centre = some.points.mean(0)

    def drawn(T_camera_world: np.ndarray) -> np.ndarray:
        local, image = rigid.apply(T_camera_world, some.points), np.zeros(small.shape)
        order = np.argsort(-local[:, 2])
        rows, columns = lens.looked_up(local[order])
        image[rows, columns] = np.column_stack([some.colours[order], np.ones(len(order))])
        return image

    def placed(angles: np.ndarray) -> np.ndarray:
        """From a heading and a pitch, so far away and aside that its outline has the photo's area and middle."""
        eye = np.r_[np.cos(angles[1]) * np.array([np.cos(angles[0]), np.sin(angles[0])]), np.sin(angles[1])]
        R, aim = rigid.look_at(eye, np.zeros(3))[:3, :3].T, rays.mean(0)
        distance = np.sqrt(some.points.var(0).sum() / (rays.var(0).sum() + 1e-9))
        for _ in range(2):
            rows, columns = np.nonzero(drawn(rigid.transform(R, distance * aim - R @ centre))[..., 3])
            aim = aim + rays.mean(0) - lens.unproject(rows, columns, np.ones(len(rows))).mean(0)
            distance *= np.sqrt(len(rows) / len(rays))
        return rigid.transform(R, distance * aim - R @ centre)

    def misfit(angles: np.ndarray) -> float:
        image = drawn(placed(angles))
        is_drawn = image[..., 3] > 0
        return float(np.where(is_drawn & is_object, np.abs(image - small)[..., :3].mean(2), is_drawn ^ is_object).sum())

    start = min(map(np.array, product(np.arange(0, 6.28, 0.26), (0.1, 0.4, 0.7))), key=misfit)
    options = {"initial_simplex": start + 0.12 * np.tri(3, 2, -1), "maxfev": 40}
    T_camera_world = placed(minimize(misfit, start, method="Nelder-Mead", options=options).x)
    return Camera(width, height, full.fx, full.fy, full.cx, full.cy, rigid.invert(T_camera_world))

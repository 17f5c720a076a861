"""A small plane per pixel, by PatchMatch (Bleyer et al., 2011): good planes spread, and random changes refine them.

A plane is (a, b, c), with one over the depth equal to a u + b v + c along the ray (u, v, 1).
"""

from dataclasses import dataclass

import cv2
import numpy as np

from kinetwin.compute import kernel, lean_kernel
from kinetwin.geometry.images import bilinear
from kinetwin.geometry.rigid import dot, invert
from kinetwin.geometry.views import Camera, View

_REACH, _STRIDE_PX = 2, 2  # of a window's samples
_FAINT = 0.012  # a spread of log brightness below which a window is blank, and like any other blank one
_BRIGHTNESS_PRICE, _HULL_PRICE = 1.5, 0.1  # the second is for lying behind it
_WORST = 1.2
_BEST_PARTNERS = 3  # the others may not see the spot
_ROUNDS, _LAST_BOLDNESS = 5, 0.03
_STEPS = np.array([[0, 1], [1, 0], [0, 5], [5, 0]])


@dataclass(frozen=True)
class Picture:
    camera: Camera
    logs: np.ndarray  # of the brightness. What is masked out has that of the nearest pixel that is not

    @staticmethod
    def of(view: View, shape: np.ndarray) -> "Picture":
        """Padded to a shape."""
        logs = np.log(cv2.cvtColor(view.colour, cv2.COLOR_RGB2GRAY) + np.float32(12))
        nearest = cv2.distanceTransformWithLabels(
            (~view.keep).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
        )[1]
        logs = cv2.GaussianBlur(logs[view.keep][nearest - 1], (0, 0), 0.9)
        return Picture(
            view.camera, np.pad(logs, [(0, side - own) for side, own in zip(shape, logs.shape, strict=True)])
        )


def matched(
    own: Picture, partners: list[Picture], camera: Camera, hull_m: np.ndarray | None, span_m: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At the size of `camera`: the depth, its cost from 0 to about 1, and whether the picture is blank there."""
    shape, rng = (camera.height, camera.width), np.random.default_rng(0)
    rows, columns = np.indices(shape) + 0.5
    rays = np.dstack([(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy, np.ones(shape)])
    if hull_m is None:
        most, price, rounds = np.full(shape, 1 / span_m[0]), 0.0, _ROUNDS
        planes = rng.uniform(1 / span_m[1], 1 / span_m[0], (*shape, 1)) * [0, 0, 1]
    else:
        most, price, rounds = np.divide(1, hull_m, out=np.zeros(shape), where=hull_m > 0), _HULL_PRICE, _ROUNDS - 1
        down, right = (cv2.medianBlur(slope.astype(np.float32), 5) for slope in np.gradient(most))
        planes = np.dstack([right * camera.fx, down * camera.fy, np.zeros(shape)])
        planes[..., 2] = most - dot(planes, rays)

    motions = np.array(
        [one.camera.matrix @ invert(one.camera.T_world_camera)[:3] @ camera.T_world_camera for one in partners]
    )
    sizes = np.array([[one.camera.width, one.camera.height] for one in (*partners, own)], float)
    costs, spreads = np.full(shape, np.inf), np.zeros(shape)
    bounds = most, 1 / span_m[1], price
    scene = own.logs, own.camera.intrinsics, np.array([one.logs for one in partners]), motions, sizes
    for turn, boldness in enumerate(np.geomspace(1, _LAST_BOLDNESS, rounds)):
        dice = rng.uniform(-1, 1, (*shape, 4))
        _sweep(planes, costs, spreads, rays, *bounds, *scene, (-1) ** turn, boldness, dice)
    return np.divide(1, dot(planes, rays), out=np.zeros(shape, np.float32), where=most > 0), costs, spreads < _FAINT


@kernel
def _sweep(
    planes: np.ndarray,
    costs: np.ndarray,
    spreads: np.ndarray,
    rays: np.ndarray,
    most: np.ndarray,
    least: float,
    price: float,
    own: np.ndarray,
    fine: np.ndarray,
    others: np.ndarray,
    motions: np.ndarray,
    sizes: np.ndarray,
    way: int,
    boldness: float,
    dice: np.ndarray,
) -> None:
    """Each pixel tries its neighbours' planes, then a far depth, a new slope and a near depth.

    `most` and `least` bound one over the depth, and lying behind the first has a price.
    """
    side, (height, width) = 2 * _REACH + 1, costs.shape
    window, scores, du, dv = np.empty(side * side), np.empty(len(others)), _STRIDE_PX / fine[0], _STRIDE_PX / fine[1]
    for index in range(height * width):
        row, column = divmod(index if way > 0 else height * width - 1 - index, width)
        if not most[row, column]:
            continue
        u, v, plane = rays[row, column, 0], rays[row, column, 1], planes[row, column]
        for k in range(side * side):
            x = (u + (k % side - _REACH) * du) * fine[0] + fine[2] - 0.5
            y = (v + (k // side - _REACH) * dv) * fine[1] + fine[3] - 0.5
            window[k] = bilinear(own, min(max(x, 0), sizes[-1, 0] - 1.01), min(max(y, 0), sizes[-1, 1] - 1.01))
        mean, spreads[row, column] = window.mean(), window.std()
        window -= mean
        for trial in range(0 if np.isinf(costs[row, column]) else 1, 4 + len(_STEPS)):
            a, b, c = plane[0], plane[1], plane[2]
            inverse_depth, die = a * u + b * v + c, dice[row, column]
            if 0 < trial <= len(_STEPS):
                r, q = row - way * _STEPS[trial - 1, 0], column - way * _STEPS[trial - 1, 1]
                if not (0 <= r < height and 0 <= q < width and costs[r, q] < costs[row, column] + 0.2):
                    continue
                a, b, c = planes[r, q, 0], planes[r, q, 1], planes[r, q, 2]
                if abs(a - plane[0]) + abs(b - plane[1]) + abs(c - plane[2]) < 1e-9:
                    continue
            elif trial:
                if costs[row, column] < 0.02:
                    break
                if trial == len(_STEPS) + 1:
                    inverse_depth *= 1 + 0.15 * boldness * die[0]
                elif trial == len(_STEPS) + 2:
                    a, b = (
                        a + 1.5 * boldness**0.5 * inverse_depth * die[1],
                        b + 1.5 * boldness**0.5 * inverse_depth * die[2],
                    )
                else:
                    inverse_depth *= 1 + 0.01 * boldness**0.5 * die[3]
                c = inverse_depth - a * u - b * v
            inverse_depth = a * u + b * v + c
            if trial and not (
                least < inverse_depth < 1.003 * most[row, column] and a * a + b * b < 25 * inverse_depth**2
            ):
                continue
            cost = price * min(max(1 - inverse_depth / most[row, column], 0) / 0.005, 1)
            if cost >= costs[row, column]:
                continue
            for k in range(len(others)):
                scores[k] = _unlikeness(
                    window,
                    mean,
                    spreads[row, column],
                    others[k],
                    sizes[k],
                    motions[k],
                    a,
                    b,
                    inverse_depth,
                    u,
                    v,
                    du,
                    dv,
                )
                for j in range(k, 0, -1):
                    if scores[j] < scores[j - 1]:
                        scores[j], scores[j - 1] = scores[j - 1], scores[j]
            cost += scores[:_BEST_PARTNERS].mean()
            if cost < costs[row, column]:
                plane[0], plane[1], plane[2], costs[row, column] = a, b, c, cost


@lean_kernel
def _unlikeness(
    window: np.ndarray,
    mean: float,
    spread: float,
    image: np.ndarray,
    size: np.ndarray,
    M: np.ndarray,
    a: float,
    b: float,
    inverse_depth: float,
    u: float,
    v: float,
    du: float,
    dv: float,
) -> float:
    """One minus a correlation, and a little for another brightness. Over a window the plane's mapping is affine."""
    w = M[2, 0] * u + M[2, 1] * v + M[2, 2] + M[2, 3] * inverse_depth
    x = (M[0, 0] * u + M[0, 1] * v + M[0, 2] + M[0, 3] * inverse_depth) / w
    y = (M[1, 0] * u + M[1, 1] * v + M[1, 2] + M[1, 3] * inverse_depth) / w
    wu, wv = M[2, 0] + M[2, 3] * a, M[2, 1] + M[2, 3] * b
    xu, xv = (M[0, 0] + M[0, 3] * a - x * wu) * du / w, (M[0, 1] + M[0, 3] * b - x * wv) * dv / w
    yu, yv = (M[1, 0] + M[1, 3] * a - y * wu) * du / w, (M[1, 1] + M[1, 3] * b - y * wv) * dv / w
    across, down = _REACH * (abs(xu) + abs(xv)), _REACH * (abs(yu) + abs(yv))
    if not (
        w > 0 and across <= x < size[0] - 1 - across and down <= y < size[1] - 1 - down and xu * yv - xv * yu > 0.5
    ):
        return _WORST
    total = squares = shared = 0.0
    k = 0
    for j in range(-_REACH, _REACH + 1):
        for i in range(-_REACH, _REACH + 1):
            value = bilinear(image, x + i * xu + j * xv, y + i * yu + j * yv) - mean
            total, squares, shared, k = total + value, squares + value * value, shared + value * window[k], k + 1
    likeness = (shared / k + _FAINT**2) / np.sqrt(
        (spread**2 + _FAINT**2) * (squares / k - (total / k) ** 2 + _FAINT**2)
    )
    return float(min(1 - likeness + _BRIGHTNESS_PRICE * max(abs(total / k) - 0.02, 0), _WORST))

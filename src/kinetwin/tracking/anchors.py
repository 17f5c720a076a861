"""Holding each track to how its spot first looked, under an affine warp. Steps from frame to frame would drift."""

import numpy as np

from kinetwin.compute import kernel, lean_kernel, parallel_map
from kinetwin.geometry.images import bilinear

_RADIUS = 5
_SIDE = 2 * _RADIUS + 1
_MOST_STRETCH, _MOST_PULL_PX, _LEAST_LIKENESS = 1.5, 1.0, 0.6  # beyond these, a spot's look is taken afresh
_WARP_DAMPING = 0.15
ANCHOR = np.dtype([("look", "f4", (_SIDE**2, 3)), ("inverse", "f4", (6, 6)), ("warp", "f4", (2, 2))])


def anchors_at(texture: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    anchors, hessians = np.zeros(len(pixels), ANCHOR), np.zeros((len(pixels), 6, 6))
    _take(texture, pixels, anchors["look"], hessians)
    damping = np.einsum("nii->ni", hessians) * np.repeat([1e-3, _WARP_DAMPING], [2, 4]) + 1e-6
    anchors["inverse"], anchors["warp"] = np.linalg.inv(hessians + damping[:, None] * np.eye(6)), np.eye(2)
    return anchors


def pull_to_anchors(texture: np.ndarray, pixels: np.ndarray, anchors: np.ndarray) -> None:
    """Corrects the pixels, and updates the anchors."""

    def pulled(rows: slice) -> np.ndarray:
        return _pull(texture, pixels[rows], anchors["look"][rows], anchors["inverse"][rows], anchors["warp"][rows])

    half = len(pixels) // 2
    is_lost = np.concatenate(parallel_map(pulled, [slice(half), slice(half, None)]))
    anchors[is_lost] = anchors_at(texture, pixels[is_lost])


@lean_kernel
def _sample(image: np.ndarray, x: float, y: float) -> float:
    return bilinear(image, min(max(x, 0.0), image.shape[1] - 1.001), min(max(y, 0.0), image.shape[0] - 1.001))


@kernel
def _take(texture: np.ndarray, pixels: np.ndarray, looks: np.ndarray, hessians: np.ndarray) -> None:
    """A look is the texture about its mean, and its two slopes."""
    patch = np.empty((_SIDE + 2, _SIDE + 2))
    for i in range(len(pixels)):
        for row in range(_SIDE + 2):
            for column in range(_SIDE + 2):
                patch[row, column] = _sample(
                    texture, pixels[i, 0] + column - _RADIUS - 1, pixels[i, 1] + row - _RADIUS - 1
                )
        mean = patch[1:-1, 1:-1].mean()
        for k in range(_SIDE**2):
            row, column = k // _SIDE + 1, k % _SIDE + 1
            u, v = column - _RADIUS - 1.0, row - _RADIUS - 1.0
            gx, gy = (
                (patch[row, column + 1] - patch[row, column - 1]) / 2,
                (patch[row + 1, column] - patch[row - 1, column]) / 2,
            )
            looks[i, k, 0], looks[i, k, 1], looks[i, k, 2] = patch[row, column] - mean, gx, gy
            effect = (gx, gy, gx * u, gx * v, gy * u, gy * v)
            for a in range(6):
                for b in range(6):
                    hessians[i, a, b] += effect[a] * effect[b]


@kernel
def _pull(
    texture: np.ndarray, pixels: np.ndarray, looks: np.ndarray, inverses: np.ndarray, warps: np.ndarray
) -> np.ndarray:
    """Inverse compositional steps (Baker and Matthews, 2004). Returns which spots no longer look like their anchors."""
    is_lost, seen, slope, step = np.zeros(len(pixels), np.bool_), np.empty(_SIDE**2), np.empty(6), np.empty(6)
    for i in range(len(pixels)):
        x, y, likeness = 1.0 * pixels[i, 0], 1.0 * pixels[i, 1], 0.0
        a, b, c, d = 1.0 * warps[i, 0, 0], 1.0 * warps[i, 0, 1], 1.0 * warps[i, 1, 0], 1.0 * warps[i, 1, 1]
        for _ in range(2):
            total = squares = own = shared = 0.0
            for k in range(_SIDE**2):
                u, v = k % _SIDE - _RADIUS, k // _SIDE - _RADIUS
                seen[k] = _sample(texture, x + a * u + b * v, y + c * u + d * v)
                total, squares = total + seen[k], squares + seen[k] ** 2
                own, shared = own + looks[i, k, 0] ** 2, shared + looks[i, k, 0] * seen[k]
            mean = total / _SIDE**2
            spread = max(squares - total * mean, 1e-6)
            gain, likeness = np.sqrt(own / spread), shared / np.sqrt(own * spread + 1e-9)
            slope[:] = 0
            for k in range(_SIDE**2):
                u, v, error = k % _SIDE - _RADIUS, k // _SIDE - _RADIUS, gain * (seen[k] - mean) - looks[i, k, 0]
                gx, gy = error * looks[i, k, 1], error * looks[i, k, 2]
                effect = (gx, gy, gx * u, gx * v, gy * u, gy * v)
                for j in range(6):
                    slope[j] += effect[j]
            for j in range(6):
                step[j] = 0
                for k in range(6):
                    step[j] += inverses[i, j, k] * slope[k]
            x, y = x - a * step[0] - b * step[1], y - c * step[0] - d * step[1]
            a, b = a - a * step[2] - b * step[4], b - a * step[3] - b * step[5]
            c, d = c - c * step[2] - d * step[4], d - c * step[3] - d * step[5]
        middle, skew = np.hypot(a + d, c - b) / 2, np.hypot(a - d, b + c) / 2  # the singular values' mean and half gap
        is_held = likeness > _LEAST_LIKENESS and np.hypot(x - pixels[i, 0], y - pixels[i, 1]) < _MOST_PULL_PX
        if is_held:
            pixels[i, 0], pixels[i, 1] = x, y
            warps[i, 0, 0], warps[i, 0, 1], warps[i, 1, 0], warps[i, 1, 1] = a, b, c, d
        is_lost[i] = not (is_held and middle + skew < _MOST_STRETCH and middle - skew > 1 / _MOST_STRETCH)
    return is_lost

"""A rectangle in space, and the one that a quadrilateral in a picture shows."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from kinetwin.geometry import rigid

CORNERS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])  # in half sides. Side k runs from corner k to the next
OUTWARD = (CORNERS + np.roll(CORNERS, -1, axis=0)) // 2  # per side
RECTANGLE_FREEDOMS = 8


@dataclass(frozen=True)
class Rectangle:
    centre: np.ndarray  # (3,)
    axes: np.ndarray  # (3, 3) rows: along its first side, along its second, and its normal
    half_sides: np.ndarray  # (2,)

    @property
    def corners(self) -> np.ndarray:
        return self.at(CORNERS)

    def at(self, places: np.ndarray) -> np.ndarray:
        """Return the points at (..., 2) places, which run from -1 to 1 along each side."""
        return self.centre + (places * self.half_sides) @ self.axes[:2]

    def grid(self, count: int, inset: float = 0.0) -> np.ndarray:
        """Return `count` squared points, evenly from rim to rim, or from so many half sides within it."""
        return self.at(np.stack(np.meshgrid(*[np.linspace(inset - 1, 1 - inset, count)] * 2), -1).reshape(-1, 2))

    def moved(self, T_new_old: np.ndarray) -> "Rectangle":
        return replace(self, centre=rigid.apply(T_new_old, self.centre), axes=rigid.rotate(T_new_old, self.axes))

    def scaled(self, scale: float) -> "Rectangle":
        """Return it in a world that is so many times the size."""
        return Rectangle(scale * self.centre, self.axes, scale * self.half_sides)

    def stepped(self, step: np.ndarray) -> "Rectangle":
        """Return it after a turn about its centre, a shift, and a growth of each half side."""
        axes = self.axes @ rigid.rotation(step[:3]).T
        return Rectangle(self.centre + step[3:6], axes, np.abs(self.half_sides + step[6:]))


def rectangles_behind(rays: np.ndarray) -> list[Rectangle]:
    """Return those with their centres at depth 1 that are seen most nearly along (N, 4, 3) rays to their corners."""
    planes = np.cross(rays, np.roll(rays, -1, axis=1))  # through each side. A longer side has a longer normal
    first, second = (rigid.unit(np.cross(planes[:, side], planes[:, side + 2])) for side in (0, 1))
    centres = np.cross(np.cross(rays[:, 0], rays[:, 2]), np.cross(rays[:, 1], rays[:, 3]))
    centres /= centres[:, 2:]
    for axis, side in (first, 0), (second, 1):
        axis *= np.sign(rigid.dot(np.cross(centres, axis), planes[:, side] - planes[:, side + 2]))[:, None]
    left, _, right = np.linalg.svd(np.stack([first, second, np.cross(first, second)], 1))
    axes = left @ right
    for _ in range(6):  # vanishing points alone are seldom at right angles
        along = axes[:, [0, 1, 0, 1]]
        slopes, gaps = np.cross(along, planes), rigid.dot(along, planes)
        hessians = slopes.swapaxes(1, 2) @ slopes
        hessians += 1e-4 * np.trace(hessians, axis1=1, axis2=2)[:, None, None] * np.eye(3)
        turns = -np.linalg.solve(hessians, slopes.swapaxes(1, 2) @ gaps[..., None])[..., 0]
        axes = axes @ Rotation.from_rotvec(turns).as_matrix().swapaxes(1, 2)
    outward = OUTWARD @ axes[:, :2]
    reaches = np.abs(rigid.dot(planes, centres[:, None]) / rigid.dot(planes, outward))
    half_sides = (reaches[:, [1, 0]] + reaches[:, [3, 2]]) / 2
    return [Rectangle(*fields) for fields in zip(centres, axes, half_sides, strict=True)]

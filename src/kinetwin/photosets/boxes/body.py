"""The body: a box behind the part, around the outline of what stands still."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.photosets.boxes.annealing import HINGE, MOST_TURN_RAD, THICKNESS, VALUES
from kinetwin.photosets.boxes.changes import Changes
from kinetwin.photosets.boxes.edges import Edges
from kinetwin.photosets.boxes.part import BoxPart

_AIR_PRICE = 0.08  # between legs, against 1 for outline that the box leaves out
_EDGES_WORTH = 0.3  # against 1 for the whole outline
_OVERHANG = 0.08  # of a part's size, past its body
_AJAR_RAD, _OPEN_PRICE = 0.25, 0.1


@dataclass(frozen=True)
class Body:
    box: Box
    misfit: float  # the less, the better it fits the outline and the edges


def still_outline(changes: Changes, part: BoxPart) -> np.ndarray:
    """(H, W) from 0 to 1, and NaN where the part always is."""
    is_bare = ~part.covered(changes.camera)
    return np.where(is_bare.any(0), np.where(is_bare, changes.masks, 1).min(0), np.nan)


def fit_body(changes: Changes, edges: Edges, part: BoxPart, rng: np.random.Generator) -> tuple[Body, BoxPart]:
    """Also the part, on the face that it shuts on."""
    outline = still_outline(changes, part)
    prices = np.nan_to_num(1 - 2 * outline) / max(np.nansum(outline), 1)
    options = [(_behind(one, prices, changes, edges, rng), one) for one in _on_each_face(part)]
    is_hinged = part.type == "revolute"
    return min(options, key=lambda one: one[0].misfit + is_hinged * _OPEN_PRICE * abs(one[1].values.min()))


def _on_each_face(part: BoxPart) -> list[BoxPart]:
    """A hinge's outlines are the same whichever end of its turn is shut. Each quarter turn may be the face."""
    options = [part]
    for quarter in (1, 2) if part.type == "revolute" else ():
        for way in -1, 1:
            values = way * (part.values - quarter * np.pi / 2)
            shape = np.r_[part.shape[:VALUES], values]
            shape[HINGE] = shape[HINGE] if way > 0 else 1 - shape[HINGE]
            face = part.face @ rigid.transform(rigid.rotation([0, -quarter * np.pi / 2, 0]) * [1, 1, way])
            face[:3, 3] += part.joint.pivot - replace(part, face=face, shape=shape).joint.pivot
            if values.min() > -_AJAR_RAD or (np.sort(values)[1] > 0 and values.max() < MOST_TURN_RAD):
                options.append(replace(part, face=face, shape=shape))
    return options


def _behind(part: BoxPart, prices: np.ndarray, changes: Changes, edges: Edges, rng: np.random.Generator) -> Body:
    """One view gives a box only up to its scale. That follows from its face, in which the hinge lies."""
    own, front = (
        part.shape[:4].reshape(2, 2).T,
        part.shape[THICKNESS] * (part.shape[HINGE] if part.type == "revolute" else 0.5),
    )
    size, slack = np.ptp(own, axis=0).max(), _OVERHANG * np.ptp(own, axis=0)
    most = np.array([[*own[0] + slack, min(front - 0.02 * size, 0)], [np.inf, np.inf, front]])
    least = np.array([[-np.inf] * 3, [*own[1] - slack, front]])

    def misfit(ends: np.ndarray) -> float:
        box = Box(np.eye(3), ends).moved(part.face)
        return _price(box, prices, changes) - _EDGES_WORTH * edges.along(box) + 1e-3 * np.ptp(ends, axis=0).sum() / size

    def settled(ends: np.ndarray, steps: int, widest: float) -> tuple[float, np.ndarray]:
        best = misfit(ends)
        for reach in np.geomspace(widest, 0.01, steps) * size:
            trial = (ends + reach * rng.normal(size=(2, 3)) * (rng.random((2, 3)) < 0.35)).clip(least, most)
            if (cost := misfit(trial)) < best:
                ends, best = trial, cost
        return best, ends

    starts = (np.column_stack([own, [-depth * size, front]]).clip(least, most) for depth in (0.05, 0.3, 0.6, 1, 1.5))
    cost, ends = settled(min((settled(one, 300, 0.4) for one in starts), key=lambda one: one[0])[1], 500, 0.15)
    return Body(Box(np.eye(3), ends).moved(part.face), cost)


def with_legs(box: Box, outline: np.ndarray, changes: Changes, up: np.ndarray) -> Box:
    """Down to the lowest of the outline. The legs are carved from it later."""
    axis, prices = np.abs(box.axes @ up).argmax(), np.nan_to_num(_AIR_PRICE * (1 - outline) - outline)
    down = np.outer([box.axes[axis] @ up > 0, box.axes[axis] @ up < 0], np.eye(3)[axis]) * [[-1], [1]]
    lengths = np.linspace(0, 3 * box.sides.max(), 150)
    return min(
        (replace(box, ends=box.ends + one * down) for one in lengths), key=lambda one: _price(one, prices, changes)
    )


def _price(box: Box, prices: np.ndarray, changes: Changes) -> float:
    pixels = changes.camera.project(box.corners()) - 0.5
    if not np.all(np.abs(pixels) < 1000):
        return np.inf
    hull = cv2.convexHull((16 * pixels).astype(np.int32))
    return float(prices[cv2.fillConvexPoly(np.zeros(prices.shape, np.uint8), hull, 1, shift=4) > 0].sum())

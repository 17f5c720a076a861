"""The joints to start from: by matches between the states as TRELLIS generates each alone, or by the boxes."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import ConvexHull, KDTree

from kinetwin.errors import KinetwinError
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera, View, cameras_facing
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.kinematics.motion import JointMotion, JointType
from kinetwin.kinematics.tree import UNJUDGED
from kinetwin.photosets.album import Album
from kinetwin.photosets.boxes.fit import fit_boxes
from kinetwin.photosets.freeart.joints import SLACK, Matches
from kinetwin.photosets.freeart.matching import Matcher
from kinetwin.photosets.trellis.condition import SIDE_PX
from kinetwin.splats.record import Splats

log = logging.getLogger(__name__)

_LEAST_EXPLAINED = 0.25  # of the voxels that moved
_HEADINGS_RAD, _PITCH_RAD = (-0.7, 0.0, 0.7), 0.55
_PARTNERS = 2  # among the states that are next in size
_STILL_SHARE = 0.3


@dataclass(frozen=True)
class States:
    points: list[np.ndarray]  # per photo, its voxels' centres without the disk

    @property
    def order(self) -> np.ndarray:
        """From shut to open. An open part adds to the hull."""
        return np.argsort([ConvexHull(own, qhull_options="QJ").volume for own in self.points])

    @property
    def shut(self) -> int:
        return int(self.order[0])

    def moved(self) -> list[np.ndarray]:
        """Per photo, what is not where the shut state has anything."""
        tree = KDTree(self.points[self.shut])
        return [own[tree.query(own)[0] > 2 * SLACK] for own in self.points]

    def explained(self, links: Sequence[Link]) -> float:
        """The share of what moved that some joint takes back onto the shut state."""
        tree, found = KDTree(self.points[self.shut]), []
        for state, own in enumerate(self.moved()):
            back = [rigid.apply(rigid.invert(T), own) for T in poses_in(links, state)]
            found += (np.min([tree.query(one)[0] for one in back], axis=0) < 1.5 * SLACK).tolist()
        return float(np.mean(found or 0))


def matched(states: States, splats: Sequence[Splats], matcher: Matcher) -> Matches:
    """In three views of the side on which things move."""
    points, order = np.vstack(states.points), states.order
    towards = np.vstack([points.mean(0), *states.moved()]).mean(0) - points.mean(0)
    headings = np.arctan2(towards[1], towards[0]) + np.array(_HEADINGS_RAD)
    directions = rigid.unit(np.column_stack([np.cos(headings), np.sin(headings), np.full(3, np.tan(_PITCH_RAD))]))
    cameras, lowest = cameras_facing(points, directions, SIDE_PX), points[:, 2].min()
    views = [[_drawn(own[own.means[:, 2] > lowest], camera) for camera in cameras] for own in splats]

    pairs, found = list[tuple[int, int]](), list[np.ndarray]()
    for pair in ((state, other) for place, state in enumerate(order) for other in order[place + 1 :][:_PARTNERS]):
        both = np.concatenate(
            [_lifted(one, other, matcher) for one, other in zip(*(views[i] for i in pair), strict=True)]
        )
        if len(both):  # each state is generated a little to one side
            shifts = both[:, 1] - both[:, 0]
            both[:, 1] -= np.median(
                shifts[rigid.length(shifts) <= np.quantile(rigid.length(shifts), _STILL_SHARE)], axis=0
            )
        pairs, found = pairs + [pair] * len(both), [*found, both]
    return Matches(np.array(pairs, int).reshape(-1, 2), np.concatenate(found))


def of_boxes(album: Album, states: States, rng: np.random.Generator) -> Iterator[list[Link]]:
    """The boxes' joint, turned each of four ways, since nothing says which way TRELLIS faces an object."""
    with suppress(KinetwinError):
        boxes, wanted = fit_boxes(album, rng), states.points[states.shut]
        poses = poses_in(boxes.links, states.shut)
        own = np.vstack([rigid.apply(T, mesh.vertices) for T, mesh in zip(poses, boxes.meshes, strict=True)])
        for quarter in range(4):
            T = rigid.transform(rigid.rotation([0, 0, quarter * np.pi / 2]) @ boxes.axes)
            ends, wanted_ends = (np.array([one.min(0), one.max(0)]) for one in (rigid.apply(T, own), wanted))
            scale = float(rigid.length(np.ptp(wanted_ends, axis=0)) / rigid.length(np.ptp(ends, axis=0)))
            T[:3, 3] = wanted_ends.mean(0) - scale * ends.mean(0)
            yield [link.scaled(scale).moved(T) for link in boxes.links]


def at_random(states: States, hint: Sequence[JointType], rng: np.random.Generator) -> list[Link]:
    support, shares = (
        UNJUDGED,
        np.argsort(states.order) / len(states.points),
    )
    return [
        Link(
            0, JointMotion(kind, rigid.unit(rng.normal(size=3)), rng.uniform(-0.2, 0.2, 3), 0), reach * shares, support
        )
        for kind in hint or ["revolute"]
        for reach in [1.0 if kind == "revolute" else 0.3]
    ]


def best_start(candidates: Sequence[list[Link]], states: States) -> list[Link]:
    """With its travels from the shut state, and weak if it explains little."""
    shut = states.shut
    options = [[replace(link, travels=link.travels - link.travels[shut]) for link in links] for links in candidates]
    share, links = max(((states.explained(links), links) for links in options), key=lambda one: one[0])
    if share >= _LEAST_EXPLAINED:
        return links
    return [replace(link, support=link.support.weakened("it explains little of what moved")) for link in links]


def _drawn(splats: Splats, camera: Camera) -> View:
    image = splats.drawn(camera)
    colour = np.ascontiguousarray((255 * image[:3].clip(0, 1)).astype(np.uint8).transpose(1, 2, 0))
    return View(camera, image[3] / np.maximum(image[4], 1e-6), colour, image[4] > 0.9)


def _lifted(first: View, second: View, matcher: Matcher) -> np.ndarray:
    """(N, 2, 3)."""
    points, is_solid = [], []
    for view, pixels in zip((first, second), matcher(first.colour, second.colour), strict=True):
        columns, rows = np.rint(pixels).astype(int).clip(0, SIDE_PX - 1).T
        points.append(view.camera.unproject(pixels[:, 1], pixels[:, 0], view.depth_m[rows, columns]))
        is_solid.append(view.keep[rows, columns])
    return np.stack(points, 1)[np.all(is_solid, axis=0)]

"""Assumed shapes, for footage with too little parallax: a panel or tray at each part's face or tracks, on a box."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import trimesh

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.geometry.rectangles import Rectangle
from kinetwin.geometry.trajectories import inverses, paths
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import JointMotion
from kinetwin.surfaces.mesh import Mesh
from kinetwin.videos.plain.faces.following import is_drawer
from kinetwin.videos.plain.people import People
from kinetwin.videos.plain.regions import Regions
from kinetwin.videos.plain.shape.panels import base_under, panel_behind, panel_of
from kinetwin.videos.plain.shape.whole import whole_box

_WALL = 0.03  # of a part's size
_TRIMMED, _ONE_SIDED = 0.025, 0.6
_HOLLOW = 0.2  # a base that is deeper, as a share of its longest side
_SECTORS, _RINGS = 8, 12


@dataclass(frozen=True)
class _Carcass:
    """What a part shuts on. It is open at one end of its last axis, unless it is too shallow to be hollow."""

    box: Box
    front: int
    holds_trays: bool = False
    rails: tuple[Mesh, ...] = ()

    def is_hollow(self, box: Box) -> bool:
        return self.holds_trays or bool(box.sides[2] > _HOLLOW * box.sides.max())

    def mesh(self) -> Mesh:
        walls = _hollow(self.box, (2, self.front)) if self.is_hollow(self.box) else _solid(self.box)
        return Mesh.joined([walls, *self.rails])


def assumed_shapes(
    mechanism: Mechanism, points: list[np.ndarray], people: People, camera: Camera, regions: Mapping[int, Regions]
) -> list[Mesh]:
    """Per part, in its own frame, the base first. `points` are of the moving parts."""
    meshes: dict[int, Mesh] = {}
    stands, feet, T_base_camera = list[_Carcass](), list[Mesh](), inverses(mechanism.T_camera_base[:1])[0]
    slides = {part: link for part, link in enumerate(mechanism.links) if link.joint.type == "prismatic"}
    for part, link in list(slides.items()):
        if link.face and not is_drawer(link.face, link.joint):
            meshes[part], stand = _sliding_door(link.face, slides.pop(part), T_base_camera[:3, 3])
            stands.append(stand)
    if slides:
        trays, carcass = _chest(list(slides.values()), [points[part] for part in slides], T_base_camera)
        meshes, stands = meshes | dict(zip(slides, trays, strict=True)), [*stands, carcass]
    for part, link in enumerate(mechanism.links):
        if part in meshes:
            continue
        angles = link.joint.track_coordinates(points[part])[:, 2]
        if abs(np.exp(1j * angles).mean()) > _ONE_SIDED:
            panel = (
                panel_behind(link.face, link.joint, T_base_camera[:3, 3])
                if link.face
                else panel_of(points[part], mechanism, part + 1, people, camera)
            )
            base, top = base_under(panel, link, mechanism, people.clip.pictures, camera)
            meshes[part] = _solid(panel)
            stands += [_Carcass(base, top)] * (link.parent == 0)
        else:
            meshes[part], foot = _round(link, points[part])
            feet += [foot] * (link.parent == 0)
    parts = [meshes[part] for part in range(len(mechanism.links))]
    whole = _whole(stands, parts, mechanism, regions, people) if stands else None
    return [Mesh.joined([*([whole] if whole else (one.mesh() for one in stands)), *feet]), *parts]


def _whole(
    stands: list[_Carcass], parts: list[Mesh], mechanism: Mechanism, regions: Mapping[int, Regions], people: People
) -> Mesh | None:
    """Return the whole object's box, with a cavity behind each part. None if no mask shows one."""
    first = stands[0]
    ends = np.quantile(np.vstack([one.box.corners() for one in stands]) @ first.box.axes.T, [0, 1], axis=0)
    trays_m = max(one.box.sides[2] * one.holds_trays for one in stands)
    if not (box := whole_box(Box(first.box.axes, ends), first.front, trays_m, parts, mechanism, regions, people)):
        return None
    solid = _trimesh(box)
    for stand in stands:
        ends, wall_m = stand.box.ends.copy(), _WALL * stand.box.sides.max()
        back_m = np.quantile(box.corners() @ stand.box.axes[2], 1 - stand.front)
        ends[1 - stand.front, 2] = np.clip(back_m, *ends[:, 2]) if stand.holds_trays else back_m
        if stand.is_hollow(Box(stand.box.axes, ends)):
            ends += wall_m * np.array([[1], [-1]])
            ends[stand.front, 2] += (2 * stand.front - 1) * box.sides.max()
            solid = solid.difference(_trimesh(Box(stand.box.axes, ends)), engine="manifold")
    return Mesh.joined([_mesh(solid), *(rail for one in stands for rail in one.rails)])


def _chest(links: list[Link], points: list[np.ndarray], T_base_camera: np.ndarray) -> tuple[list[Mesh], _Carcass]:
    """Open trays that come out towards the camera, and a box around them that is closed between them."""
    out = links[0].joint.axis * np.sign((T_base_camera[:3, 3] - points[0].mean(0)) @ links[0].joint.axis)
    right = T_base_camera[:3, 0]
    if face := next((link.face for link in links if link.face), None):
        right = max((*face.axes[:2], *-face.axes[:2]), key=right.dot)
    right = rigid.unit(right - out * (right @ out))
    axes, shut, fronts = np.array([right, np.cross(out, right), out]), [], []
    for link, own in zip(links, points, strict=True):
        shut.append(min(link.travels * np.sign(link.joint.axis @ out)))
        ends = np.quantile(own @ axes.T, [_TRIMMED, 1 - _TRIMMED], axis=0)
        ends[:, 2] = np.quantile(own @ out, 0.75) + shut[-1] - np.array([1.2 * np.ptp(link.travels), 0])
        fronts.append(ends)
    for ends in (one for one, link in zip(fronts, links, strict=True) if not link.face):
        # Tracks seldom cover a front, and drawers above each other are mostly of one width.
        stack = np.array([one[:, 0] for one in fronts if one[0, 0] < ends[1, 0] and one[1, 0] > ends[0, 0]])
        ends[:, 0] = stack.min(), stack.max()
        ends[0, 1] = min(ends[0, 1], ends[1, 1] - 0.12 * np.ptp(ends[:, 0]))
    whole = np.array([np.min(fronts, axis=(0, 1)), np.max(fronts, axis=(0, 1))])
    wall_m = _WALL * np.ptp(whole, axis=0).max()
    whole += 1.5 * wall_m * np.array([[-1, -1, -1], [1, 1, 0]])
    tops, bottoms = (sorted(ends[end, 1] for ends in fronts) for end in (1, 0))
    fillers = [
        _solid(Box(axes, np.array([whole[:, 0], [low + wall_m / 2, high - wall_m / 2], whole[1, 2] - [wall_m, 0]]).T))
        for low, high in zip(tops, bottoms[1:], strict=False)
        if high - low > 2 * wall_m
    ]
    trays = [Box(axes, ends - np.array([0, 0, travel])) for ends, travel in zip(fronts, shut, strict=True)]
    return [_hollow(tray, (1, 1)) for tray in trays], _Carcass(Box(axes, whole), 1, True, tuple(fillers))


def _sliding_door(face: Rectangle, link: Link, eye: np.ndarray) -> tuple[Mesh, _Carcass]:
    """Return a panel behind a face, and a box behind all that it sweeps."""
    axes, size_m = face.axes * [[1], *[[np.sign(face.axes[2] @ (eye - face.centre))]] * 2], 2 * face.half_sides.min()
    door, swept = (
        np.quantile(paths(link.joint.at_each(travels), face.corners) @ axes.T, [0, 1], axis=(0, 1))
        for travels in (np.zeros(1), link.travels)
    )
    door[0, 2] = door[1, 2] - _WALL * size_m
    swept[:, 2] = door[0, 2] - np.array([size_m / 2, 0])
    return _solid(Box(axes, door)), _Carcass(Box(axes, swept), 1)


def _round(link: Link, points: np.ndarray) -> tuple[Mesh, Mesh]:
    """The tracks' hull, and a foot under its lower pole."""
    points = points[rigid.length(points - np.median(points, axis=0)).argsort()[: int(0.97 * len(points)) + 1]]
    sectors = np.histogram(link.joint.track_coordinates(points)[:, 2], _SECTORS, (-np.pi, np.pi))[0]
    if sectors.min() > max(0.3 * sectors.mean(), _RINGS):
        points = _revolved(link.joint, points)
    down = link.joint.axis * np.copysign(1, link.joint.axis[1])  # the world is the first camera's
    axes, size_m = rigid.frame_around(down), np.ptp(points, axis=0).max()
    pole = axes @ link.joint.pivot * [1, 1, 0] + [0, 0, (points @ down).max()]
    foot = Box(axes, pole + size_m * np.array([[-0.2, -0.2, 0], [0.2, 0.2, 0.15]]))
    return _mesh(trimesh.convex.convex_hull(points)), _solid(foot)


def _revolved(joint: JointMotion, points: np.ndarray) -> np.ndarray:
    """Rings at the points' usual distance from the axis."""
    cylindrical = joint.track_coordinates(points)[:, :2]
    low, high = np.quantile(cylindrical[:, 1], [0.01, 0.99])
    rings = np.digitize(cylindrical[:, 1], np.linspace(low, high, _RINGS))
    profile = np.array([np.median(cylindrical[rings == ring], axis=0) for ring in np.unique(rings)])
    meridian = joint.pivot + profile @ rigid.frame_around(joint.axis)[[0, 2]]
    return paths(joint.at_each(np.linspace(0, 2 * np.pi, 48)), meridian).reshape(-1, 3)


def _solid(box: Box) -> Mesh:
    return _mesh(_trimesh(box))


def _trimesh(box: Box) -> trimesh.Trimesh:
    shape: trimesh.Trimesh = trimesh.creation.box(bounds=box.ends)
    shape.vertices = shape.vertices @ box.axes
    return shape


def _hollow(box: Box, opening: tuple[int, int]) -> Mesh:
    """Walls on every side but one, given by its axis and end."""
    walls = []
    for axis, end in (side for side in np.ndindex(3, 2) if side != opening):
        ends = box.ends.copy()
        ends[1 - end, axis] = ends[end, axis] + (1 - 2 * end) * _WALL * box.sides.max()
        walls.append(_solid(replace(box, ends=ends)))
    return Mesh.joined(walls)


def _mesh(shape: trimesh.Trimesh) -> Mesh:
    return Mesh(np.array(shape.vertices), np.array(shape.faces), np.ones((len(shape.vertices), 3)))

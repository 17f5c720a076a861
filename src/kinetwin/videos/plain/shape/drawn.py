"""Keyframes for shapes that are assumed: their depth is drawn, and their colour is the video's."""

from dataclasses import replace

import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.views import View, spread_over
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.surfaces.drawing import visible_faces
from kinetwin.surfaces.mesh import Mesh, surfels_on
from kinetwin.videos.fusion.part_maps import PartMaps
from kinetwin.videos.labels.labelling import NOTHING
from kinetwin.videos.plain.people import People

_FRAMES = 24


def drawn(shapes: list[Mesh], mechanism: Mechanism, views: list[View], people: People) -> tuple[list[View], PartMaps]:
    """The views with the shapes' depth, and some of them with the part that each pixel shows."""
    owners = np.repeat(np.arange(len(shapes)), [len(mesh.faces) for mesh in shapes])

    def one(frame: int) -> tuple[View, np.ndarray]:
        scene = Mesh.joined([mesh.moved(T) for mesh, T in zip(shapes, mechanism.poses[:, frame], strict=True)])
        depth_m, faces, _ = visible_faces(scene.vertices, scene.faces, views[frame].at(np.eye(4)).camera)
        parts, keep = np.full(depth_m.shape, NOTHING, np.int8), np.isfinite(depth_m)
        parts[keep] = owners[faces]
        return replace(views[frame], depth_m=depth_m.astype(np.float32), keep=keep), parts

    results, frames = parallel_map(one, range(len(views))), spread_over(len(views), _FRAMES)
    hands = people.with_hands(frames, np.array([views[frame].colour for frame in frames]))
    parts = {
        frame: np.where(hand, np.int8(NOTHING), results[frame][1]) for frame, hand in zip(frames, hands, strict=True)
    }
    return [view for view, _ in results], PartMaps(mechanism, {frame: results[frame][0] for frame in frames}, parts)


def surfaces(shapes: list[Mesh], part_maps: PartMaps, rng: np.random.Generator) -> tuple[list[Surfels], float]:
    """All round each shape, in the colour that it mostly has, and their spacing."""
    bodies, spacing_m = surfels_on(shapes, rng)
    for part, body in enumerate(bodies):
        colours = np.vstack([[[128] * 3], *(view.colour[view.keep] for view in part_maps.of_part(part))])
        bodies[part] = replace(body, colours=body.colours * np.median(colours, axis=0) / 255)
    return bodies, spacing_m

"""The parts laid over the photos, and how well they match the outlines there."""

import logging
from dataclasses import replace

import cv2
import numpy as np

from kinetwin.geometry.views import Camera, View
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.surfaces.drawing import visible_faces
from kinetwin.surfaces.mesh import Mesh

log = logging.getLogger(__name__)

_POOR_OVERLAP = 0.8


def overlaid(
    meshes: list[Mesh], links: list[Link], photos: list[np.ndarray], cameras: list[Camera]
) -> tuple[list[View], list[Mesh], float]:
    """Each photo with the meshes' depth, the meshes in the colour that each mostly has, and the outlines' overlap."""
    owners, views, overlaps = np.repeat(np.arange(len(meshes)), [len(mesh.faces) for mesh in meshes]), [], []
    seen: list[list[np.ndarray]] = [[np.full((1, 3), 128)] for _ in meshes]
    for state, (photo, camera) in enumerate(zip(photos, cameras, strict=True)):
        scene = Mesh.joined([mesh.moved(T) for mesh, T in zip(meshes, poses_in(links, state), strict=True)])
        depth_m, faces, _ = visible_faces(scene.vertices, scene.faces, camera)
        is_drawn, is_object = np.isfinite(depth_m), photo[..., 3] >= 128
        keep = is_drawn & (cv2.erode(is_object.view(np.uint8), np.ones((3, 3), np.uint8)) > 0)
        colour = np.where(photo[..., 3:] | photo[..., :3].any(2, keepdims=True), photo[..., :3], np.uint8(255))
        views.append(View(camera, depth_m.astype(np.float32), colour, keep))
        overlaps.append(np.sum(is_drawn & is_object) / np.sum(is_drawn | is_object))
        for part, own in enumerate(seen):
            own.append(colour[is_drawn][(owners[faces] == part) & keep[is_drawn]])
    colours = [np.median(np.vstack(own), axis=0) / 255 for own in seen]
    meshes = [replace(mesh, colours=mesh.colours * colour) for mesh, colour in zip(meshes, colours, strict=True)]
    return views, meshes, float(np.mean(overlaps))


def doubted(links: list[Link], overlap: float) -> list[Link]:
    """Weak, if the outlines match poorly."""
    if overlap >= _POOR_OVERLAP:
        return links
    log.warning("The fit is poor: the twin's outlines overlap the photos' by only %.0f%%", 100 * overlap)
    return [replace(link, support=link.support.weakened("the outlines match poorly")) for link in links]

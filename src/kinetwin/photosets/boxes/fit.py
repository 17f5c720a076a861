"""The stages of the prior `boxes`, in order."""

import logging
from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.errors import InputError, NothingMovedError
from kinetwin.geometry.boxes import Box
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import JointType
from kinetwin.kinematics.tree import WEAK_MARGIN, Support
from kinetwin.photosets.album import Album
from kinetwin.photosets.alignment import warped
from kinetwin.photosets.boxes.body import fit_body, still_outline, with_legs
from kinetwin.photosets.boxes.changes import Changes
from kinetwin.photosets.boxes.edges import Edges
from kinetwin.photosets.boxes.lines import find_axes, line_segments
from kinetwin.photosets.boxes.parts import Part, find_parts, settled
from kinetwin.photosets.boxes.shapes import body_mesh, part_mesh
from kinetwin.surfaces.mesh import Mesh

log = logging.getLogger(__name__)

_WEAK_GAIN = 0.4


@dataclass(frozen=True)
class Boxes:
    """In the camera's frame, as in the first photo."""

    meshes: list[Mesh]  # the base first
    links: list[Link]
    axes: np.ndarray  # rows of a rotation, of which the last is up
    camera: Camera
    photos: list[np.ndarray]  # laid on the first


def fit_boxes(album: Album, hint: list[JointType], rng: np.random.Generator) -> Boxes:
    photos = []
    for index, (photo, T) in enumerate(zip(album.photos, album.T_first_photo, strict=True)):
        if T is None:
            raise InputError(
                f"{album.name}: photo {index + 1} does not line up with the first. Take them all from one place,"
                " and cut them out without cropping. Or use --prior trellis"
            )
        photos.append(warped(photo, T, album.photos[0]))
    log.info("Finding the object's axes")
    segments = parallel_map(line_segments, photos)
    camera, axes = find_axes(np.concatenate(segments), *photos[0].shape[1::-1])

    log.info("Fitting joints")
    changes = Changes.of(photos, camera, album.has_backgrounds)
    if not (parts := find_parts(changes, axes, hint, rng)):
        raise NothingMovedError(
            "Nothing in the photos moved as a door, a lid or a drawer does. Take them from a corner, so that three"
            " faces show, and open the part further in each"
        )
    edges = Edges.of(segments, camera, axes, changes.camera)
    first = settled(fit_body(changes, edges, parts, rng)[1], changes, parts[1:], rng)
    body, first = fit_body(changes, edges, [first, *parts[1:]], rng)
    parts = [first, *(_onto(body.box, fit_body(changes, edges, [part, *parts], rng)[1]) for part in parts[1:])]

    log.info("Carving the boxes")
    size, masks = (changes.camera.width, changes.camera.height), [photo[..., 3] / 255 for photo in photos]
    fine = changes.camera.resized(3 * size[0], 3 * size[1])
    outline = still_outline(changes, parts)
    box, outline = with_legs(body.box, outline, changes, axes[2]), np.nan_to_num(outline, nan=1)
    meshes = [body_mesh(box, parts, cv2.resize(outline, (fine.width, fine.height)), fine, axes[2])]
    meshes += [
        part_mesh(part, body.box, masks, camera, axes[2]).moved(replace(part.joint, travel=part.values[0]).T)
        for part in parts
    ]
    return Boxes(meshes, [_link(part, sum(one.gain for one in parts)) for part in parts], axes, camera, photos)


def _onto(body: Box, part: Part) -> Part:
    """One camera sees no difference between a near, small part and a far, large one. It lies on the body."""
    normal = part.face[:3, 2]
    scale = (body.corners() @ normal).max() / (part.face[:3, 3] @ normal)
    return part.scaled(float(np.clip(scale, 0.5, 2)))


def _link(part: Part, explained: float) -> Link:
    assert part.rival
    margin = float(np.clip(2 * (part.gain - part.rival.gain) / part.gain, 0, 2))
    is_weak = bool(explained < _WEAK_GAIN or margin < WEAK_MARGIN)
    support = Support(matched_share=round(explained, 3), type_margin=round(margin, 3), is_weak=is_weak)
    return Link(0, part.joint, part.values - part.values[0], support).with_rival(part.rival.joint, part.rival.values)

"""The stages of the prior `boxes`, in order."""

import logging
from dataclasses import dataclass

import cv2
import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.errors import InputError, NothingMovedError
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.links import Link
from kinetwin.photosets.album import Album
from kinetwin.photosets.alignment import warped
from kinetwin.photosets.boxes.body import fit_body, still_outline, with_legs
from kinetwin.photosets.boxes.changes import Changes
from kinetwin.photosets.boxes.edges import Edges
from kinetwin.photosets.boxes.lines import lens_and_axes, line_segments
from kinetwin.photosets.boxes.part import find_part, settled
from kinetwin.photosets.boxes.shapes import body_mesh, part_mesh
from kinetwin.surfaces.mesh import Mesh

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Boxes:
    """In the camera's frame, as in the first photo."""

    meshes: list[Mesh]  # the base first
    links: list[Link]
    axes: np.ndarray  # rows of a rotation, of which the last is up
    camera: Camera
    photos: list[np.ndarray]  # laid on the first


def fit_boxes(album: Album, rng: np.random.Generator) -> Boxes:
    photos = []
    for index, (photo, T) in enumerate(zip(album.photos, album.T_first_photo, strict=True)):
        if T is None:
            raise InputError(
                f"{album.name}: photo {index + 1} does not line up with the first. Take them all from one place,"
                " and do not resize them. Or use --prior trellis"
            )
        photos.append(warped(photo, T, album.photos[0]))
    log.info("Finding the object's axes")
    segments = parallel_map(line_segments, photos)
    camera, axes = lens_and_axes(np.concatenate(segments), *photos[0].shape[1::-1])

    log.info("Fitting joints")
    changes = Changes.of(photos, camera, album.has_backgrounds)
    if not (found := find_part(changes, axes, rng)):
        raise NothingMovedError(
            "Nothing in the photos moved as a door, a lid or a drawer does. Take them from a corner, so that three"
            " faces show, and open the part further in each"
        )
    (part, judged), edges = found, Edges.of(segments, camera, axes, changes.camera)
    body, part = fit_body(changes, edges, settled(fit_body(changes, edges, part, rng)[1], changes, rng), rng)

    log.info("Carving the boxes")
    fine, up = changes.camera.resized(3 * changes.camera.width, 3 * changes.camera.height), axes[2]
    outline, masks = still_outline(changes, part), [photo[..., 3] / 255 for photo in photos]
    box, outline = with_legs(body.box, outline, changes, up), np.nan_to_num(outline, nan=1)
    base = body_mesh(box, part, cv2.resize(outline, (fine.width, fine.height)), fine, up)
    moving = part_mesh(part, body.box, masks, camera, up).moved(part.joint.at_each(part.values)[0])
    assert judged.rival
    link = Link(0, part.joint, part.values - part.values[0], judged.support)
    return Boxes([base, moving], [link.with_rival(judged.rival.joint, judged.rival.travels)], axes, camera, photos)

"""From photos to a twin, by either prior."""

import logging
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from kinetwin.compute import one_blas_thread
from kinetwin.kinematics.links import hinted
from kinetwin.model.twin import Twin
from kinetwin.photosets.album import Album, read_album
from kinetwin.photosets.boxes.fit import fit_boxes
from kinetwin.photosets.overlay import doubted, overlaid
from kinetwin.photosets.settings import PhotoSettings
from kinetwin.surfaces.lighting import EVEN_LIGHT
from kinetwin.surfaces.mesh import surfels_on
from kinetwin.twin.assembly import assemble
from kinetwin.twin.filmstrip import film_strip
from kinetwin.twin.finishing import finished

log = logging.getLogger(__name__)


@one_blas_thread()
def photos(*images: str | os.PathLike[str], settings: PhotoSettings | None = None) -> Twin:
    """Reconstruct an object from 2 to 21 photos of it at different openings, in any order, or from their folder.

    Raises `InputError` if the photos cannot be used, and `NothingMovedError` if they show no joint.
    """
    settings = settings or PhotoSettings()
    rng, paths = np.random.default_rng(settings.seed), [Path(image) for image in images]
    if settings.prior == "boxes":
        return _of_boxes(read_album(paths, settings), settings, rng)
    from kinetwin.photosets.freeart.method import generate, require_device  # slow to load

    device = require_device(settings.device)
    return generate(read_album(paths, settings), settings, device, rng)


def _of_boxes(album: Album, settings: PhotoSettings, rng: np.random.Generator) -> Twin:
    boxes = fit_boxes(album, rng)
    views, meshes, overlap = overlaid(boxes.meshes, boxes.links, boxes.photos, [boxes.camera] * len(boxes.photos))
    log.info("Meshing")
    bodies, spacing_m = surfels_on(meshes, rng)
    links = hinted(doubted(boxes.links, overlap), settings.joint_types)
    twin = assemble(bodies, links, spacing_m, boxes.axes[2], EVEN_LIGHT, None, settings.faces)
    twin = replace(
        twin,
        first_camera=album.first_camera(boxes.camera),
        is_metric=False,
        is_shape_assumed=True,
    )
    twin = replace(twin, frames=film_strip(twin, dict(enumerate(views)), len(views)))
    return finished(twin, {state: [view] for state, view in enumerate(views)}, 2 * spacing_m, settings)

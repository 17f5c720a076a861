"""A movie or photos from a walk round the object. COLMAP's structure from motion finds their cameras."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from kinetwin.captures.capture import Capture
from kinetwin.captures.files import Location
from kinetwin.captures.formats import colmap
from kinetwin.captures.keyframes import sharpness
from kinetwin.captures.pictures import MOVIES, Picture, pictures_in, read_pictures
from kinetwin.captures.settings import ReadSettings
from kinetwin.captures.without_depth import MOST_VIEWS, load_by_stereo
from kinetwin.compute import THREADS
from kinetwin.errors import InputError, needs_extra
from kinetwin.geometry.rigid import invert
from kinetwin.stereo.depths import FEWEST_VIEWS

log = logging.getLogger(__name__)

NAME, DESCRIPTION = "pictures", "a movie, or a folder of photos"
_MOST_SIDE_PX, _MOST_FEATURES = 1024, 1500


def recognise(location: Location) -> list[Location]:
    return [location] if pictures_in(location) else []


def read(location: Location, settings: ReadSettings) -> Capture:
    files = pictures_in(location)
    pictures, count = _sharpest(files)
    if len(pictures) < FEWEST_VIEWS:
        raise InputError(f"{location}: a state with no depth needs {FEWEST_VIEWS} pictures, and this has {count}")
    with TemporaryDirectory() as name:
        workspace = Path(name)
        (workspace / "images").mkdir()
        for index, (pixels, _) in enumerate(pictures):
            Image.fromarray(pixels).save(workspace / f"images/{index:03d}.png", compress_level=1)
        log.info("Finding the cameras of %s", location)
        is_one_lens = len({size for _, size in pictures}) == 1
        placed = _place_cameras(workspace, is_one_lens, files[0].name.lower().endswith(MOVIES))
        if placed < max(FEWEST_VIEWS, len(pictures) / 2):
            raise InputError(
                f"{location}: only {placed} of {len(pictures)} pictures could be placed by their overlap. Keep"
                " everything still, and take smaller steps round the object, with a patterned floor in view"
            )
        if placed < len(pictures):
            log.warning("%s: leaving out %d pictures that could not be placed", location, len(pictures) - placed)
        capture = load_by_stereo(replace(colmap.read(workspace, settings), name=str(location)), NAME)
    source = replace(capture.source, frames=count, image_size=pictures[0][1], has_poses=False, world_unit_m=1.0)
    return replace(capture, source=source).moved(invert(capture.views[0].camera.T_world_camera))


def _sharpest(files: list[Location]) -> tuple[list[Picture], int]:
    """The first and the sharpest of each stretch after it, and how many there are. Stretches double as they fill."""
    kept, stretch, number = dict[int, tuple[float, Picture]](), 1, -1
    for number, picture in enumerate(read_pictures(files, _MOST_SIDE_PX)):
        entries = [(number // stretch, (sharpness(picture[0]) if number else np.inf, picture))]
        if number // stretch == MOST_VIEWS:
            entries, kept, stretch = [(place // 2, one) for place, one in (*kept.items(), *entries)], {}, 2 * stretch
        for place, entry in entries:
            kept[place] = max(kept.get(place, entry), entry, key=lambda one: one[0])
    return [picture for _, picture in kept.values()], number + 1


def _place_cameras(workspace: Path, is_one_lens: bool, is_in_order: bool) -> int:
    """Write the largest model that the images give, and return how many it holds."""
    with needs_extra("sfm"):
        import pycolmap

    pycolmap.logging.minloglevel = pycolmap.logging.Level.FATAL.value
    database, images, model = workspace / "features.db", workspace / "images", workspace / "sparse"
    mode = pycolmap.CameraMode.SINGLE if is_one_lens else pycolmap.CameraMode.PER_IMAGE
    lens = pycolmap.ImageReaderOptions(camera_model="SIMPLE_PINHOLE", default_focal_length_factor=0.85)
    pycolmap.Database.open(database).close()
    pycolmap.import_images(database, images, mode, options=lens)  # which numbers them in order, as threads would not
    features = pycolmap.FeatureExtractionOptions(num_threads=THREADS)
    features.sift.max_num_features, features.sift.peak_threshold = _MOST_FEATURES, 0.003
    pycolmap.extract_features(database, images, extraction_options=features, device=pycolmap.Device.cpu)

    matching, checking = pycolmap.FeatureMatchingOptions(num_threads=THREADS), pycolmap.TwoViewGeometryOptions()
    matching.sift.cpu_brute_force_matcher, checking.ransac.random_seed = True, 0
    match = pycolmap.match_sequential if is_in_order else pycolmap.match_exhaustive
    match(database, matching, verification_options=checking, device=pycolmap.Device.cpu)

    mapping = pycolmap.IncrementalPipelineOptions(num_threads=1, random_seed=0, min_model_size=FEWEST_VIEWS)
    mapping.ba_global_frames_ratio = mapping.ba_global_points_ratio = 1.5
    found = pycolmap.incremental_mapping(database, images, workspace / "models", mapping).values()
    if not (best := max(found, key=lambda one: one.num_reg_images(), default=None)):
        return 0
    model.mkdir()
    best.write_binary(model)
    return int(best.num_reg_images())

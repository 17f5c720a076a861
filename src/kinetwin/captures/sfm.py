"""COLMAP's structure from motion. It has a process of its own, since its OpenMP runtime may clash with PyTorch's."""

import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from kinetwin.errors import KinetwinError, needs_extra

_MOST_FEATURES = 1500


def require_colmap() -> None:
    with needs_extra("sfm"):
        if not find_spec("pycolmap"):
            raise ModuleNotFoundError(name="pycolmap")


def place_cameras(workspace: Path, fewest: int, threads: int, is_one_lens: bool, is_in_order: bool) -> int:
    """Write the largest model that the workspace's images give to `sparse`, and return how many it holds."""
    numbers = (str(int(one)) for one in (fewest, threads, is_one_lens, is_in_order))
    command = [sys.executable, "-P", "-m", __name__, str(workspace), *numbers]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    if result.returncode:
        raise KinetwinError(f"COLMAP ended with status {result.returncode}: {result.stderr.strip()[-300:]}")
    return int(result.stdout.split()[-1])


def _mapped(workspace: Path, fewest: int, threads: int, is_one_lens: int, is_in_order: int) -> int:
    import pycolmap

    pycolmap.logging.minloglevel = pycolmap.logging.Level.FATAL.value
    database, images, model = workspace / "features.db", workspace / "images", workspace / "sparse"
    mode = pycolmap.CameraMode.SINGLE if is_one_lens else pycolmap.CameraMode.PER_IMAGE
    lens = pycolmap.ImageReaderOptions(camera_model="SIMPLE_PINHOLE", default_focal_length_factor=0.85)
    pycolmap.Database.open(database).close()
    pycolmap.import_images(database, images, mode, options=lens)  # which numbers them in order, as threads would not
    features = pycolmap.FeatureExtractionOptions(num_threads=threads)
    features.sift.max_num_features, features.sift.peak_threshold = _MOST_FEATURES, 0.003
    pycolmap.extract_features(database, images, extraction_options=features, device=pycolmap.Device.cpu)

    matching, checking = pycolmap.FeatureMatchingOptions(num_threads=threads), pycolmap.TwoViewGeometryOptions()
    matching.sift.cpu_brute_force_matcher, checking.ransac.random_seed = True, 0
    match = pycolmap.match_sequential if is_in_order else pycolmap.match_exhaustive
    match(database, matching, verification_options=checking, device=pycolmap.Device.cpu)

    mapping = pycolmap.IncrementalPipelineOptions(num_threads=1, random_seed=0, min_model_size=fewest)
    mapping.ba_global_frames_ratio = mapping.ba_global_points_ratio = 1.5
    found = pycolmap.incremental_mapping(database, images, workspace / "models", mapping).values()
    if not (best := max(found, key=lambda one: one.num_reg_images(), default=None)):
        return 0
    model.mkdir()
    best.write_binary(model)
    return int(best.num_reg_images())


if __name__ == "__main__":
    print(_mapped(Path(sys.argv[1]), *map(int, sys.argv[2:])))

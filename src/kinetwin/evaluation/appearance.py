"""How like the truth a twin looks, from where no camera was and in a state that none saw."""

from dataclasses import replace

import numpy as np
from skimage.metrics import structural_similarity

from kinetwin.evaluation.pairing import Pairing, whole
from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera
from kinetwin.model.twin import Twin
from kinetwin.splats.record import Splats
from kinetwin.surfaces.drawing import draw
from kinetwin.synthetic.cameras import bounding_sphere, cameras_around, cameras_passing

_LEAST_ERROR = 1e-10  # equal pictures score 100 dB, which JSON can hold


def novel_views(pairing: Pairing, count: int, side_px: int) -> tuple[np.ndarray, np.ndarray]:
    """The twin and the truth over white, each (N, H, W, 3) in 0..1. A twin is drawn by its splats if it has any.

    The cameras go all round a scan, and otherwise across the front, which is all that the input showed.
    """
    twin, truth, sphere = pairing.twin, pairing.truth, bounding_sphere(pairing.truth)
    is_scan = twin.source == "scan"
    cameras = cameras_around(*sphere, count, side_px, 2.0) if is_scan else cameras_passing(*sphere, count, side_px, 0.6)
    true_mesh, mesh = (whole(one.posed(_between_states(one))) for one in (truth, twin))
    splats = twin.splats and twin.posed_splats(_between_states(twin))

    found = []
    for camera in cameras:
        T = np.linalg.inv(pairing.T_truth_twin) @ camera.T_world_camera
        own = replace(camera, T_world_camera=rigid.transform(T[:3, :3] * pairing.scale, T[:3, 3]))
        found.append(_splatted(splats, own) if splats else draw(mesh, own).colour / 255)
    return np.array(found, np.float32), np.array(
        [draw(true_mesh, camera).colour / 255 for camera in cameras], np.float32
    )


def psnr_db(found: np.ndarray, wanted: np.ndarray) -> float:
    return float(np.mean(-10 * np.log10(np.mean((found - wanted) ** 2, axis=(1, 2, 3)) + _LEAST_ERROR)))


def ssim(found: np.ndarray, wanted: np.ndarray) -> float:
    """With the Gaussian window of Wang et al."""
    window = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    pairs = zip(found, wanted, strict=True)
    return float(np.mean([structural_similarity(*pair, data_range=1, channel_axis=2, **window) for pair in pairs]))


def _between_states(twin: Twin) -> dict[str, float]:
    """Half way between its middle two."""
    before, after = twin.states[len(twin.states) // 2 - 1 :][:2]
    return {name: (value + after[name]) / 2 for name, value in before.items()}


def _splatted(splats: Splats, camera: Camera) -> np.ndarray:
    image = splats.drawn(camera)
    return np.clip(image[:3] + 1 - image[4], 0, 1).transpose(1, 2, 0)

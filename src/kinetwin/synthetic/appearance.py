"""How like the truth a twin's splats look, from where no camera was and in a state that none saw."""

import numpy as np
import torch

from kinetwin.geometry.rigid import invert
from kinetwin.splats.rasteriser import rasterise
from kinetwin.surfaces.drawing import draw
from kinetwin.surfaces.mesh import Mesh
from kinetwin.synthetic.recording import bounding_sphere, cameras_around
from kinetwin.synthetic.settings import SynthSettings
from kinetwin.twin.model import Twin


def novel_view_psnr(twin: Twin, truth: Twin, views: int, side_px: int) -> list[float]:
    """Per view, in dB, over white, with both half way between their first two states."""

    def half_way(one: Twin) -> dict[str, float]:
        return {name: (value + one.states[1][name]) / 2 for name, value in one.states[0].items()}

    splats, mesh = twin.posed_splats(half_way(twin)), Mesh.joined(list(truth.posed(half_way(truth)).values()))
    tensors = [
        torch.tensor(a) for a in (splats.means, splats.quaternions, splats.scales, splats.opacities, splats.colours)
    ]
    scores = []
    for camera in cameras_around(*bounding_sphere(truth), SynthSettings(views=views, size=side_px), heading_rad=2.0):
        wanted = draw(mesh, camera).moved(invert(twin.world_from_model) @ truth.world_from_model)
        image = rasterise(tensors[0], tensors[1], tensors[2], tensors[3], tensors[4], wanted.camera).numpy()
        drawn = np.clip(image[:3] + 1 - image[4], 0, 1).transpose(1, 2, 0)
        scores.append(float(-10 * np.log10(np.mean((drawn - wanted.colour / 255) ** 2))))
    return scores

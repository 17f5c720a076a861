"""The rasteriser in plain PyTorch. It is slow, and is what the fast ones are checked against."""

import torch
from torch import Tensor

from kinetwin.geometry.rigid import invert
from kinetwin.geometry.views import Camera
from kinetwin.splats import conventions as c
from kinetwin.splats.quaternions import rotation_matrices

_TILE = 16


def rasterise_reference(
    means: Tensor, quaternions: Tensor, scales: Tensor, opacities: Tensor, features: Tensor, camera: Camera
) -> Tensor:
    """As `rasteriser.rasterise`, on any device and in any precision."""
    T = means.new_tensor(invert(camera.T_world_camera))
    focal, centre = means.new_tensor(camera.intrinsics).split(2)
    size = means.new_tensor([camera.width, camera.height])
    points = means @ T[:3, :3].T + T[:3, 3]
    order = points[:, 2].argsort(stable=True)
    order = order[points[order, 2] > c.NEAR_M]
    depths, opacities = points[order, 2:], opacities[order]
    slopes = points[order, :2] / depths
    held = slopes.clamp((-c.FRUSTUM_MARGIN * size - centre) / focal, ((1 + c.FRUSTUM_MARGIN) * size - centre) / focal)
    identity = torch.eye(2).to(means)
    J = torch.cat([identity.expand(len(order), 2, 2), -held[..., None]], 2) * (focal / depths)[..., None]
    M = J @ T[:3, :3] @ rotation_matrices(quaternions[order]) * scales[order, None]
    covariances = M @ M.mT + c.BLUR_PX2 * identity
    centres, conics = focal * slopes + centre, covariances.inverse()
    values = torch.cat([features[order], depths, torch.ones_like(depths)], 1)
    reach = 3.4 * covariances.detach().diagonal(dim1=1, dim2=2).sqrt()  # past this, even opacity 1 is too faint

    def tile(xs: Tensor, ys: Tensor) -> Tensor:
        pixels = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1)
        near = ((centres + reach >= pixels[0, 0]) & (centres - reach <= pixels[-1, -1])).all(1).nonzero()[:, 0]
        dx, dy = (pixels[:, :, None] - centres[near]).unbind(-1)
        xx, xy, _, yy = conics[near].flatten(1).unbind(1)
        alpha = (opacities[near] * torch.exp(-(xx * dx * dx + yy * dy * dy) / 2 - xy * dx * dy)).clamp(max=c.MOST_ALPHA)
        alpha = alpha * (alpha >= c.LEAST_ALPHA)
        after = (1 - alpha).cumprod(-1)
        return (alpha * after / (1 - alpha) * (after > c.LEAST_TRANSMITTANCE)) @ values[near]

    columns, rows = ((torch.arange(side).to(means) + 0.5).split(_TILE) for side in (camera.width, camera.height))
    return torch.cat([torch.cat([tile(xs, ys) for xs in columns], 1) for ys in rows]).permute(2, 0, 1)

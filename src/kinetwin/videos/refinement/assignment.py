"""Which part each Gaussian near a border between parts belongs to, as something that gradients can change."""

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from kinetwin.geometry.surfels import Surfels
from kinetwin.splats.gaussians import Gaussians
from kinetwin.splats.joints import Poses
from kinetwin.splats.quaternions import left_product_matrices, rotation_matrices
from kinetwin.videos.labels.depth_frames import DepthFrames

_BORDER = 2.5  # surfel spacings
_START_LOGIT, _RATE = 4.0, 0.1


class Assignment:
    def __init__(self, points: np.ndarray, parts: np.ndarray, spacing_m: float, device: torch.device) -> None:
        near = np.column_stack(
            [
                np.isfinite(KDTree(points[parts == part]).query(points, distance_upper_bound=_BORDER * spacing_m)[0])
                for part in range(parts.max() + 1)
            ]
        )
        self._parts, self._doubted = parts, np.flatnonzero(near.sum(1) > 1)
        own = np.eye(near.shape[1])[parts[self._doubted]]
        logits = np.where(near[self._doubted], _START_LOGIT * own, -1e4)
        self._members = torch.tensor(self._doubted, device=device)
        self._logits = torch.tensor(logits, dtype=torch.float32, device=device, requires_grad=True)
        self.temperature = 1.0

    def parameter_group(self) -> dict[str, object]:
        return {"params": [self._logits], "lr": _RATE}

    def weights(self, is_hard: bool) -> Tensor:
        """(U, parts). Hard ones are one-hot, with the gradient of the soft ones."""
        soft = (self._logits / self.temperature).softmax(1)
        return (
            torch.zeros_like(soft).scatter(1, soft.argmax(1, keepdim=True), 1) + soft - soft.detach()
            if is_hard
            else soft
        )

    def entropy(self) -> Tensor:
        logs = (self._logits / self.temperature).log_softmax(1)
        return -(logs.exp() * logs).sum() / max(len(logs), 1)

    def confidences(self) -> Tensor:
        """Per Gaussian, the weight of its likeliest part."""
        return self._logits.new_ones(len(self._parts)).index_copy(
            0, self._members, self.weights(False).detach().amax(1)
        )

    def posed(self, gaussians: Gaussians, poses: Poses, is_hard: bool) -> tuple[Tensor, Tensor]:
        """Means and quaternions of all the Gaussians, the doubted ones by the weighted blend of the poses."""
        weights, (turns, shifts) = self.weights(is_hard), map(torch.stack, zip(*poses, strict=True))
        points, own = (gaussians.tensors[name].index_select(0, self._members) for name in ("means", "quaternions"))
        moved = torch.einsum("uk,kij,uj->ui", weights, rotation_matrices(turns), points) + weights @ shifts
        turned = torch.einsum("uk,kij,uj->ui", weights, left_product_matrices(turns), own)
        means, quaternions = gaussians.posed(poses)
        return means.index_copy(0, self._members, moved), quaternions.index_copy(0, self._members, turned)

    def parts(self, surfels: Surfels, poses: np.ndarray, depths: DepthFrames) -> np.ndarray:
        """Per Gaussian. One changes part only if the keyframes see through its surfel less often on the new one."""
        wanted, parts = self._parts.copy(), self._parts.copy()
        wanted[self._doubted] = self._logits.argmax(1).numpy(force=True)
        changed = np.flatnonzero(wanted != parts)
        spots = np.column_stack([surfels.points[changed], surfels.normals[changed], np.zeros(len(changed))])
        refuted, rows = np.array([depths.refutations(spots, own).sum(0) for own in poses]), np.arange(len(changed))
        better = changed[refuted[wanted[changed], rows] < refuted[parts[changed], rows]]
        parts[better] = wanted[better]
        return parts

"""Merging neighbours that move as one: give one the other's motion, and see if the depth gets worse."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import torch
from scipy.spatial import KDTree

from kinetwin.geometry import rigid
from kinetwin.kinematics.links import poses_in
from kinetwin.scans.estimate import ScanEstimate
from kinetwin.splats.gaussians import Gaussians
from kinetwin.splats.joints import Joints
from kinetwin.splats.losses import Target
from kinetwin.splats.rasteriser import rasterise

_NEIGHBOURS, _VIEWS = 8, 10
_PLAINLY_APART = 3  # surfel spacings between where two motions take a part


def find_merge(
    gaussians: Gaussians, joints: Joints, targets: list[Target], tolerance_m: float
) -> tuple[int, int] | None:
    """A part and the earlier neighbour whose motion serves it as well, if there is such a pair."""
    moving = np.flatnonzero(gaussians.parts > 0)
    means, parts = gaussians.means.numpy(force=True)[moving], gaussians.parts[moving]
    poses = np.array([poses_in(joints.links, state) for state in range(1, len(joints.links[0].travels))])
    later = [target for target in targets if target.state]
    options = []
    for other, own in permutations(range(1, len(joints.links) + 1), 2):
        points = means[parts == own]
        apart_m = max(rigid.length(rigid.apply(pose[own] - pose[other], points[::20])).mean() for pose in poses)
        if other > own or apart_m > _PLAINLY_APART * gaussians.spacing_m:
            continue
        near = KDTree(means).query(points, _NEIGHBOURS + 1)[1]
        if other in parts[near.clip(max=len(parts) - 1)]:
            options.append(
                (_worsening_m(gaussians, joints, later[:: 1 + len(later) // _VIEWS], own, other), own, other)
            )
    return min(options)[1:] if options and min(options)[0] < 0.15 * tolerance_m else None


@torch.no_grad()
def _worsening_m(gaussians: Gaussians, joints: Joints, targets: list[Target], own: int, other: int) -> float:
    """How much the depth error grows per pixel of the part, if it takes the other's motion."""
    is_own = gaussians.means.new_tensor(gaussians.parts == own)[:, None]
    scales, growth_m, pixels = gaussians.tensors["log_scales"].exp(), 0.0, 0.0
    for target in targets:
        poses, errors = joints.poses(target.state), []
        seen_m, keep = (torch.as_tensor(one, device=scales.device) for one in (target.view.depth_m, target.view.keep))
        for motion in own, other:
            posed = gaussians.posed([*poses[:own], poses[motion], *poses[own + 1 :]])
            share, depth, alpha = rasterise(*posed, scales, gaussians.opacities, is_own, target.view.camera)
            errors.append(
                (depth / alpha.clamp(min=0.01) - seen_m)[keep].abs().clamp(max=3 * gaussians.spacing_m).sum().item()
            )
            pixels += share.sum().item() / 2
        growth_m += errors[1] - errors[0]
    return growth_m / pixels if pixels else np.inf


def merged(estimate: ScanEstimate, own: int, other: int) -> ScanEstimate:
    numbers = np.r_[:own, other, own : len(estimate.links), -1]  # the last is for strays
    kept = [index for index in range(len(estimate.links)) if index != own - 1]
    links = [estimate.links[index].on(int(numbers[estimate.links[index].parent])) for index in kept]
    return replace(estimate, links=links, labels=[numbers[labels] for labels in estimate.labels])

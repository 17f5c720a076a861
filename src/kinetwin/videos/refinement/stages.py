"""Articulat3D's two stages on the Gaussians: soft weights over free motion bases, then hard parts on joints."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce

import numpy as np
import torch
from torch import Tensor

from kinetwin.compute import one_torch_thread
from kinetwin.geometry.surfels import Surfels
from kinetwin.geometry.trajectories import twisted
from kinetwin.kinematics.links import poses_in
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.splats.gaussians import Gaussians
from kinetwin.splats.joints import Joints
from kinetwin.splats.losses import Target
from kinetwin.splats.record import Splats
from kinetwin.splats.training import Round, Trainer
from kinetwin.surfaces.lighting import Lighting
from kinetwin.videos.fusion.bodies import Surfaces
from kinetwin.videos.fusion.part_maps import PartMaps
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.refinement.assignment import Assignment
from kinetwin.videos.settings import Stages

_WEIGHT_STEPS, _KINEMATIC_STEPS = 40, 80
_LAST_ROUNDS = Round(80, (1.0, 0.7)), Round(160, (0.7, 0.1), splits=False)
_SPARSITY, _ACCELERATION, _DEPTH_STABILITY = 0.01, 0.1, 1.0
_POSE_RATE = 0.005  # surfel spacings a step: the geometric start is already close
_LAST_TEMPERATURE = 0.1


@one_torch_thread()
def refine(
    surfaces: Surfaces,
    lighting: Lighting,
    depths: DepthFrames,
    stages: Stages,
    device: torch.device,
    rng: np.random.Generator,
) -> tuple[Surfaces, Splats]:
    """The splats, like the bodies, lie as in the first keyframe. Changes are kept only where the depth agrees."""
    part_maps, bodies, spacing_m = surfaces.part_maps, surfaces.bodies, surfaces.spacing_m
    surfels, parts = Surfels.joined(bodies), np.repeat(np.arange(len(bodies)), [len(body) for body in bodies])
    gaussians, mechanism = Gaussians.on_surface(surfels, parts, spacing_m, device), part_maps.mechanism
    run = _Run(part_maps, lighting, stages, float(np.ptp(surfels.points, axis=0).max()), rng)
    if stages.weights or stages.kinematics:
        assignment = Assignment(surfels.points, parts, spacing_m, device)
        if stages.weights:
            run.weighed(gaussians, assignment)
        if stages.kinematics:
            moved = run.jointed(gaussians, assignment)
            mechanism = min(mechanism, moved, key=lambda one: _misfit(one, bodies, list(part_maps.views), depths))
        parts = assignment.parts(surfels, mechanism.poses, depths)
        part_maps, bodies = (
            replace(part_maps, mechanism=mechanism),
            [surfels[parts == part] for part in range(len(bodies))],
        )
        gaussians = Gaussians(gaussians.tensors, parts, gaussians.normals, spacing_m)
    if stages.last_refinement:
        gaussians = replace(run, part_maps=part_maps).finished(gaussians)
    return Surfaces(part_maps, bodies, spacing_m), gaussians.splats()


@dataclass(frozen=True)
class _Run:
    part_maps: PartMaps
    lighting: Lighting
    stages: Stages
    size_m: float
    rng: np.random.Generator

    def weighed(self, gaussians: Gaussians, assignment: Assignment) -> None:
        """Stage 1. Each Gaussian moves by a blend of the bases, which are free to leave their joints."""
        bases = Joints(self.part_maps.mechanism.links, self.size_m, gaussians.means.device, has_loose_types=True)

        def posed(frame: int) -> tuple[Tensor, Tensor]:
            return assignment.posed(gaussians, bases.poses(frame), is_hard=False)

        groups = [
            *gaussians.parameter_groups(),
            assignment.parameter_group(),
            self._pose_group(gaussians, bases.parameters),
        ]
        render = self._renderer(gaussians, posed)
        for _ in self._trainer.descend(groups, render, lambda _: _SPARSITY * assignment.entropy(), _WEIGHT_STEPS):
            pass

    def jointed(self, gaussians: Gaussians, assignment: Assignment) -> Mechanism:
        """Stage 2. Each Gaussian moves with one part, and gradients pass straight through that choice."""
        mechanism, new = self.part_maps.mechanism, gaussians.means.new_tensor
        joints, confidences = Joints(mechanism.links, self.size_m, gaussians.means.device), assignment.confidences()
        nudges = new(np.zeros((len(mechanism.T_camera_base), 6))).requires_grad_(
            self.stages.cameras
        )  # twists of the cameras
        T_camera_base, units, starts = (
            new(mechanism.T_camera_base),
            new([1, 1, 1, *[self.size_m] * 3]),
            gaussians.means.detach().clone(),
        )
        latest: dict[str, Tensor] = {}

        def posed(frame: int) -> tuple[Tensor, Tensor]:
            means, quaternions = assignment.posed(gaussians, joints.poses(frame), is_hard=True)
            R, twist = T_camera_base[frame, :3, :3], units * nudges[frame]
            local = means @ R.T + T_camera_base[frame, :3, 3]
            latest["means"] = means
            return means + (torch.linalg.cross(twist[None, :3], local) + twist[3:]) @ R, quaternions

        def penalty(target: Target) -> Tensor:
            before = new(mechanism.poses[:, target.state, 2])[gaussians.parts]  # the rows that give depth
            projection = T_camera_base[target.state, 2]
            shifts = latest["means"] @ projection[:3] + projection[3] - (before[:, :3] * starts).sum(1) - before[:, 3]
            stability = (confidences * (shifts / self.size_m).square()).mean()
            acceleration = joints.scaled_travels().diff(2).square().sum()
            return (
                _DEPTH_STABILITY * self.stages.depth_stability * stability
                + _ACCELERATION * self.stages.acceleration * acceleration
            )

        groups = [assignment.parameter_group(), self._pose_group(gaussians, [*joints.parameters, nudges])]
        render = self._renderer(gaussians, posed)
        for step in self._trainer.descend([*gaussians.parameter_groups(), *groups], render, penalty, _KINEMATIC_STEPS):
            assignment.temperature = _LAST_TEMPERATURE ** (step / _KINEMATIC_STEPS)
        links = joints.fitted()
        return replace(
            mechanism,
            T_camera_base=twisted(mechanism.T_camera_base, (units * nudges).double().numpy(force=True)),
            links=links,
        )

    def finished(self, gaussians: Gaussians) -> Gaussians:
        joints = Joints(self.part_maps.mechanism.links, self.size_m, gaussians.means.device)
        with torch.no_grad():
            poses = {frame: joints.poses(frame) for frame in self.part_maps.views}

        def fitted(gaussians: Gaussians, round_: Round) -> Gaussians:
            render = self._renderer(gaussians, lambda frame: gaussians.posed(poses[frame]))
            return self._trainer.densifying(gaussians, [], render, lambda _: gaussians.means.new_zeros(()), round_)

        return reduce(fitted, _LAST_ROUNDS, gaussians)

    @cached_property
    def _trainer(self) -> Trainer:
        targets = [Target.of(frame, view) for frame, view in self.part_maps.of_object().items() if view.keep.any()]
        return Trainer(targets, self.size_m, self.rng)

    def _renderer(
        self, gaussians: Gaussians, posed: Callable[[int], tuple[Tensor, Tensor]]
    ) -> Callable[[Target], Tensor]:
        @cache
        def gains(frame: int) -> Tensor:
            return gaussians.gains(self.lighting, poses_in(self.part_maps.mechanism.links, frame))

        return lambda target: gaussians.render_at(*posed(target.state), target.view.camera, gains(target.state))

    def _pose_group(self, gaussians: Gaussians, parameters: list[Tensor]) -> dict[str, object]:
        return {"params": parameters, "lr": _POSE_RATE * gaussians.spacing_m / self.size_m}


def _misfit(mechanism: Mechanism, bodies: list[Surfels], frames: list[int], depths: DepthFrames) -> float:
    """A robust sum of how far the parts' surfels lie from the keyframes' depth."""
    scale, total = max(2 * depths.noise, 0.0005), 0.0
    for body, poses in zip(bodies, mechanism.poses, strict=True):
        spots = np.hstack([body.points, body.normals])[:: 1 + len(body) // 1000]
        total -= sum(np.sum(1 / (1 + (depths.maps[frame].gaps(spots, poses[frame]) / scale) ** 2)) for frame in frames)
    return total

"""Adapt the proposals in cycles until nothing merges, then refine on all states."""

import logging
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from kinetwin.captures.capture import Capture
from kinetwin.compute import one_torch_thread
from kinetwin.geometry.boxes import Box
from kinetwin.geometry.observation import AGREEING_COSINE, Observation
from kinetwin.kinematics.links import Link, poses_in
from kinetwin.scans.estimate import ScanEstimate
from kinetwin.scans.refinement.collisions import collision_weights, without_collisions
from kinetwin.scans.refinement.fields import Fields
from kinetwin.scans.refinement.merging import find_merge, merged
from kinetwin.scans.refinement.scene import Judge, Seeds, seeds_of, targets_of
from kinetwin.scans.settings import Stages
from kinetwin.splats.gaussians import Gaussians
from kinetwin.splats.joints import Joints
from kinetwin.splats.losses import Target
from kinetwin.splats.record import Splats
from kinetwin.splats.training import Round, Trainer
from kinetwin.surfaces.lighting import Lighting

log = logging.getLogger(__name__)

_CHAMFER, _COLLISION = 0.5, 0.02
_LOOSE_STEPS, _STRICT_STEPS = 30, 20  # of a cycle, before and after the joints are held to their types
_LAST_ROUNDS = Round(60, (1.0, 1.0)), Round(100, (1.0, 0.7)), Round(200, (0.7, 0.1), splits=False)
_JOINT_RATE = 0.01  # surfel spacings a step: the geometric start is already close


@one_torch_thread()
def refine(
    estimate: ScanEstimate,
    captures: list[Capture],
    states: list[Observation],
    lighting: Lighting,
    stages: Stages,
    device: torch.device,
    rng: np.random.Generator,
) -> tuple[ScanEstimate, Splats]:
    """The splats lie as in the first state."""
    size_m = float(np.ptp(states[0].surfels.points, axis=0).max())
    run = _Run(states, lighting, Trainer(targets_of(captures, states, estimate), size_m, rng), stages, device)
    while True:
        seeds = seeds_of(estimate, states, lighting)
        gaussians = Gaussians.on_surface(seeds.surfels, seeds.parts, states[0].spacing_m, device)
        if stages.adaptation:
            estimate, gaussians = run.adapted(estimate, seeds, gaussians)
        joints = Joints(estimate.links, size_m, device)
        pair = find_merge(gaussians, joints, run.trainer.targets, states[0].tolerance_m) if stages.merging else None
        if pair is None:
            break
        log.info("Merging two parts that move as one")
        estimate = merged(estimate, *pair)
    if stages.last_refinement:
        estimate, gaussians = run.finished(estimate, gaussians)
    return estimate, gaussians.splats()


@dataclass(frozen=True)
class _Run:
    states: list[Observation]
    lighting: Lighting
    trainer: Trainer
    stages: Stages
    device: torch.device

    def adapted(self, estimate: ScanEstimate, seeds: Seeds, gaussians: Gaussians) -> tuple[ScanEstimate, Gaussians]:
        """One cycle over Gaussians, probability fields and motions."""
        size_m, links = self.trainer.size_m, estimate.links
        fields, judge = (
            Fields(seeds, links, self.states, size_m, self.device),
            Judge(estimate, self.states, self.trainer.rng),
        )
        boxes = [Box.around(seeds.surfels[seeds.parts == part]) for part in range(1, len(links) + 1)]
        gains = self._gains(gaussians, links)

        def descend(joints: Joints, steps: int) -> list[Link]:
            def render(target: Target) -> Tensor:
                poses = joints.poses(target.state)
                return gaussians.render(poses, target.view.camera, gains[target.state], fields.shares())

            def penalty(target: Target) -> Tensor:
                return fields.loss(fields.shares()) + _CHAMFER * self._chamfer(seeds, gaussians, joints, target.state)

            groups = [*gaussians.parameter_groups(), *fields.parameter_groups(), self._joint_group(joints)]
            for _ in self.trainer.descend(groups, render, penalty, steps):
                pass
            return joints.fitted()

        for is_loose, steps in (True, _LOOSE_STEPS), (False, _STRICT_STEPS):
            if self.stages.collisions:
                links = judge.better(links, without_collisions(links, boxes, size_m))
            links = judge.better(links, descend(Joints(links, size_m, self.device, is_loose), steps))

        parts = seeds.parts.copy()
        parts[fields.members] = fields.shares().probabilities.argmax(1).numpy(force=True)
        if len(np.unique(parts)) <= len(links):  # whether a part exists is for merging to decide
            parts = seeds.parts
        labels = self._relabelled(estimate.labels, links, seeds, parts)
        return replace(estimate, links=links, labels=labels), Gaussians(
            gaussians.tensors, parts, gaussians.normals, gaussians.spacing_m
        )

    def finished(self, estimate: ScanEstimate, gaussians: Gaussians) -> tuple[ScanEstimate, Gaussians]:
        """Joints move in the first round only, so that the Gaussians end up fitted to the joints that are kept."""
        links, judge = estimate.links, Judge(estimate, self.states, self.trainer.rng)
        for index, round_ in enumerate(_LAST_ROUNDS):
            joints = Joints(links, self.trainer.size_m, self.device)
            gaussians = self._fit_appearance(gaussians, joints, round_, moves_joints=index == 0)
            if index == 0:
                links = judge.better(links, joints.fitted())
        return replace(estimate, links=links), gaussians

    def _fit_appearance(self, gaussians: Gaussians, joints: Joints, round_: Round, moves_joints: bool) -> Gaussians:
        weights = torch.zeros_like(gaussians.opacities)
        if self.stages.collisions:
            weights = weights.new_tensor(collision_weights(gaussians.splats(), joints.links, 0.7 * gaussians.spacing_m))
        for parameter in joints.parameters:
            parameter.requires_grad_(moves_joints)
        gains = self._gains(gaussians, joints.links)

        def render(target: Target) -> Tensor:
            return gaussians.render(joints.poses(target.state), target.view.camera, gains[target.state])

        def penalty(_: Target) -> Tensor:
            return _COLLISION * (weights @ gaussians.opacities)

        return self.trainer.densifying(gaussians, [self._joint_group(joints)], render, penalty, round_)

    def _gains(self, gaussians: Gaussians, links: list[Link]) -> list[Tensor]:
        return [gaussians.gains(self.lighting, poses_in(links, state)) for state in range(len(self.states))]

    def _joint_group(self, joints: Joints) -> dict[str, object]:
        return {"params": joints.parameters, "lr": _JOINT_RATE * self.states[0].spacing_m / self.trainer.size_m}

    def _chamfer(self, seeds: Seeds, gaussians: Gaussians, joints: Joints, state: int) -> Tensor:
        """One-sided, from moved centres to the state's surfels. Those with none near are hidden there."""
        some = np.sort(self.trainer.rng.choice(np.flatnonzero(seeds.parts > 0), 2000))
        moved, observed = gaussians.posed(joints.poses(state), some)[0], self.states[state]
        turns = np.array(poses_in(joints.links, state))[seeds.parts[some], :3, :3]
        normals = np.einsum("nij,nj->ni", turns, seeds.surfels.normals[some])
        points = moved.double().numpy(force=True)
        nearest = observed.index.nearest(points, normals, 2 * observed.spacing_m, AGREEING_COSINE)
        offsets = (moved - moved.new_tensor(observed.surfels.points[nearest]))[torch.as_tensor(nearest >= 0)]
        return (offsets / self.trainer.size_m).square().sum() / len(some)

    def _relabelled(
        self, labels: list[np.ndarray], links: list[Link], seeds: Seeds, parts: np.ndarray
    ) -> list[np.ndarray]:
        """A Gaussian that changed part takes its surfel along, and those that it lands on in the other states."""
        labels = [own.copy() for own in labels]
        for part in range(len(links) + 1):
            joined = np.flatnonzero((parts == part) & (seeds.parts != part))
            labels[0][seeds.origins[joined]] = part
            for state in range(1, len(labels)):
                placed = seeds.surfels[joined].moved(poses_in(links, state)[part])
                evidence = self.states[state].probe(placed.points, placed.normals)
                labels[state][evidence.target[evidence.matched]] = part
        return labels

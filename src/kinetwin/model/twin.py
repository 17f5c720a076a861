"""What every method returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from kinetwin.geometry.rigid import apply
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.tree import Joint, pose_parts
from kinetwin.model.frames import Frame
from kinetwin.model.settings import SimulationSettings
from kinetwin.splats.record import Splats
from kinetwin.surfaces.hull import Hull
from kinetwin.surfaces.lighting import EVEN_LIGHT, Lighting
from kinetwin.surfaces.mesh import Mesh


@dataclass(frozen=True)
class Twin:
    """An articulated object in metres, z up, with its origin under the base."""

    parts: dict[str, Mesh]  # the base first; each in the model's frame with all joints at zero
    joints: list[Joint]  # parents before children
    states: list[dict[str, float]] = field(default_factory=list)  # the joint values of each input, in order
    world_from_model: np.ndarray = field(default_factory=lambda: np.eye(4))  # into the first input's world
    is_metric: bool = True
    settings: dict[str, Any] = field(default_factory=dict)
    splats: Splats | None = None  # like the meshes, with all joints at zero
    lighting: Lighting = EVEN_LIGHT  # colours are as lit with all joints at zero
    hulls: dict[str, list[Hull]] = field(default_factory=dict)  # convex collision pieces per part, placed like its mesh
    simulation: SimulationSettings = field(default_factory=SimulationSettings)
    frames: list[Frame] = field(default_factory=list)  # a few of the input's, to hold the twin against
    first_camera: Camera | None = None  # of a video or photos: the lens of the first frame, at full size
    is_shape_assumed: bool = False  # boxes stand in for surface that the input could not measure
    refused: tuple[str, ...] = ()  # a sentence for each motion that was proposed, and is no joint

    @property
    def base(self) -> str:
        return next(iter(self.parts))

    @property
    def source(self) -> Literal["scan", "video", "photos"]:
        return "photos" if "prior" in self.settings else "video" if self.first_camera else "scan"

    @cached_property
    def size_m(self) -> float:
        """The longest side of its box, with all joints at zero."""
        return float(np.ptp(np.concatenate([mesh.vertices for mesh in self.parts.values()]), axis=0).max())

    @cached_property
    def origins(self) -> dict[str, np.ndarray]:
        """Per part, where its link's frame is. That has the model's axes, and sits on the part's joint."""
        return {self.base: np.zeros(3)} | {joint.child: np.array(joint.origin) for joint in self.joints}

    @property
    def assumed(self) -> list[str]:
        """What was neither measured nor given."""
        mass = ["mass"] * (self.simulation.mass is None and not self.simulation.part_masses)
        return [
            *["scale"] * (not self.is_metric),
            *["shape"] * self.is_shape_assumed,
            *mass,
            "inertia",
            "effort",
            "velocity",
            "damping",
            "friction",
            "unseen surface",
        ]

    def axis_segments(self, values: Mapping[str, float]) -> list[np.ndarray]:
        """Per joint, (2, 3) ends for drawing its axis: along a hinge's part, or from a slide's front outwards."""
        poses, segments = self.poses(values), []
        for joint in self.joints:
            heights = (self.parts[joint.child].vertices - joint.origin) @ joint.axis
            if joint.type == "revolute":
                ends = np.array([heights.min(), heights.max()]) + 0.08 * self.size_m * np.array([-1, 1])
            else:
                ends = heights.max() + np.array([joint.lower, joint.upper])
            segments.append(apply(poses[joint.parent], joint.origin + np.outer(ends, joint.axis)))
        return segments

    def seen_range(self, joint: Joint) -> tuple[float, float]:
        """The limits, where there are no states."""
        values = [state.get(joint.name, 0.0) for state in self.states] or [joint.lower, joint.upper]
        return min(values), max(values)

    def poses(self, values: Mapping[str, float]) -> dict[str, np.ndarray]:
        """Per part, the 4x4 transform that takes its mesh to where the joint values put it. Those left out are 0."""
        return pose_parts(self.base, self.joints, values)

    def posed(self, values: Mapping[str, float]) -> dict[str, Mesh]:
        poses = self.poses(values)
        return {name: mesh.moved(poses[name]) for name, mesh in self.parts.items()}

    def posed_splats(self, values: Mapping[str, float]) -> Splats:
        if self.splats is None:
            raise ValueError("This twin has no splats. They are made unless the run is fast")
        poses = self.poses(values)
        return self.splats.moved(np.array([poses[name] for name in self.parts]), self.lighting)

    def opened(self, share: float) -> dict[str, float]:
        """Joint values at a share of the way from each lower limit to the upper."""
        return {joint.name: joint.lower + share * (joint.upper - joint.lower) for joint in self.joints}

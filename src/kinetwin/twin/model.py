"""What every method returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kinetwin.kinematics.tree import Joint, pose_parts
from kinetwin.surfaces.lighting import EVEN_LIGHT, Lighting
from kinetwin.surfaces.mesh import Mesh
from kinetwin.twin.splats import Splats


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

    @property
    def base(self) -> str:
        return next(iter(self.parts))

    def poses(self, values: Mapping[str, float]) -> dict[str, np.ndarray]:
        """Per part, the 4x4 transform that takes its mesh to where the joint values put it. Those left out are 0."""
        return pose_parts(self.base, self.joints, values)

    def posed(self, values: Mapping[str, float]) -> dict[str, Mesh]:
        poses = self.poses(values)
        return {name: mesh.moved(poses[name]) for name, mesh in self.parts.items()}

    def posed_splats(self, values: Mapping[str, float]) -> Splats:
        if self.splats is None:
            raise ValueError("This twin has no splats. A scan makes them unless it is fast")
        poses = self.poses(values)
        return self.splats.moved(np.array([poses[name] for name in self.parts]), self.lighting)

    def opened(self, share: float) -> dict[str, float]:
        """Joint values at a share of the way from each lower limit to the upper."""
        return {joint.name: joint.lower + share * (joint.upper - joint.lower) for joint in self.joints}

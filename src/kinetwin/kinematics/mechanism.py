"""What the solver fits: joints, their values in each state, and where the camera then was against the base."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinetwin.geometry.trajectories import inverses
from kinetwin.kinematics.links import Link


@dataclass(frozen=True)
class Mechanism:
    T_camera_base: np.ndarray  # (T, 4, 4) per keyframe
    links: list[Link]  # with a travel per keyframe
    T_camera_room: np.ndarray | None = None  # where the object itself was moved. Otherwise the room is on the base
    zoom: float = 1.0  # where the focal length is unknown: its ratio to the usual one
    refused: tuple[str, ...] = ()  # why other motions are no joints

    @cached_property
    def poses(self) -> np.ndarray:
        """(parts, T, 4, 4): T_camera_part. A part's frame is the base's, carried along from the first keyframe."""
        poses = [self.T_camera_base]
        for link in self.links:
            poses.append(poses[link.parent] @ link.joint.at_each(link.travels))
        return np.array(poses)

    @cached_property
    def bodies(self) -> np.ndarray:
        """The parts' poses, and then the room's if that is not on the base."""
        return self.poses if self.T_camera_room is None else np.concatenate([self.poses, [self.T_camera_room]])

    @cached_property
    def T_base_part(self) -> np.ndarray:
        """(parts, T, 4, 4)."""
        return inverses(self.T_camera_base) @ self.poses

    @property
    def still(self) -> int:
        """The body that the room is on."""
        return 0 if self.T_camera_room is None else len(self.poses)

    def joints_under(self, body: int) -> list[int]:
        """Return the indices of the links that move a body, from its own to the one on the base."""
        return [body - 1, *self.joints_under(self.links[body - 1].parent)] if body else []

    def only(self, is_kept: np.ndarray) -> "Mechanism":
        """With some of the parts, which must include the parents of those."""
        numbers = (np.cumsum(is_kept) - 1).tolist()
        links = [link for link, kept in zip(self.links, is_kept[1:], strict=True) if kept]
        return replace(self, links=[link.on(numbers[link.parent]) for link in links])

    def with_link(self, link: Link) -> "Mechanism":
        return replace(self, links=[*self.links, link])

"""A mechanism as it was found: joints where they lay in the first state, and their travel from there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinetwin.kinematics.motion import JointMotion
from kinetwin.kinematics.tree import Support


@dataclass(frozen=True)
class Link:
    """Part k of a mechanism is its link k - 1. Part 0 is the base, and parents come before children."""

    parent: int
    joint: JointMotion  # its own travel is not used
    travels: np.ndarray  # (states,), 0 in the first
    support: Support
    rival: "Link | None" = None  # the same motion fitted as the other type of joint

    def at(self, travel: float) -> JointMotion:
        return replace(self.joint, travel=float(travel))

    def turned_round(self) -> "Link":
        """The same motions, with the axis reversed."""
        rival = self.rival and self.rival.turned_round()
        return replace(self, joint=replace(self.joint, axis=-self.joint.axis), travels=-self.travels, rival=rival)


def link_poses(links: Sequence[Link], travels: Sequence[float]) -> list[np.ndarray]:
    """Per part, the transform from where it was in the first state."""
    poses = [np.eye(4)]
    for link, travel in zip(links, travels, strict=True):
        poses.append(poses[link.parent] @ link.at(travel).T)
    return poses


def poses_in(links: Sequence[Link], state: int) -> list[np.ndarray]:
    return link_poses(links, [link.travels[state] for link in links])

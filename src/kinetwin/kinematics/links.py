"""A mechanism as it was found: joints where they lay in the first state, and their travel from there."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from kinetwin.geometry.rectangles import Rectangle
from kinetwin.kinematics.motion import JointMotion, JointType
from kinetwin.kinematics.tree import UNJUDGED, Support

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Link:
    """Part k of a mechanism is its link k - 1. Part 0 is the base, and parents come before children."""

    parent: int
    joint: JointMotion  # its own travel is not used
    travels: np.ndarray  # (states,), 0 in the first
    support: Support = UNJUDGED
    rival: "Link | None" = None  # the same motion fitted as the other type of joint
    face: Rectangle | None = None  # of its part at a travel of 0, where that was followed by its outline

    @property
    def outline(self) -> Rectangle:
        """Its face, where it is known to have one."""
        assert self.face
        return self.face

    def at(self, travel: float) -> JointMotion:
        return replace(self.joint, travel=float(travel))

    def moved(self, T_new_old: np.ndarray) -> "Link":
        rival, face = self.rival and self.rival.moved(T_new_old), self.face and self.face.moved(T_new_old)
        return replace(self, joint=self.joint.moved(T_new_old), rival=rival, face=face)

    def scaled(self, scale: float) -> "Link":
        """In a world that is so many times the size."""
        travels, joint = (
            self.travels * (scale if self.joint.type == "prismatic" else 1),
            replace(self.joint, pivot=scale * self.joint.pivot),
        )
        rival, face = self.rival and self.rival.scaled(scale), self.face and self.face.scaled(scale)
        return replace(self, joint=joint, travels=travels, support=self.support.scaled(scale), rival=rival, face=face)

    def with_deviations(self, axis_std_rad: float, pivot_std_m: float) -> "Link":
        is_hinge = self.joint.type == "revolute"
        return replace(self, support=self.support.with_deviations(axis_std_rad, pivot_std_m if is_hinge else None))

    def on(self, parent: int) -> "Link":
        return replace(self, parent=parent, rival=self.rival and self.rival.on(parent))

    def with_rival(self, joint: JointMotion, travels: np.ndarray) -> "Link":
        """From a fit of the other type, whose travels may have gaps and another zero. It then keeps time with this."""
        known = np.isfinite(travels)
        own = self.travels[known] - self.travels[known].mean()
        ratio = own @ travels[known] / (own @ own + 1e-30)
        return replace(self, rival=Link(self.parent, joint, ratio * self.travels, self.support.of_other_type()))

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


def from_first_state(links: Sequence[Link]) -> list[Link]:
    """The same motions, for links whose travels are no longer 0 in the first state."""
    firsts = poses_in(links, 0)

    def rebased(link: Link) -> Link:
        joint, rival = link.joint.moved(firsts[link.parent]), link.rival and rebased(link.rival)
        face = link.face and link.face.moved(firsts[link.parent] @ link.at(link.travels[0]).T)
        return replace(link, joint=joint, travels=link.travels - link.travels[0], rival=rival, face=face)

    return [rebased(link) for link in links]


def hinted(links: Sequence[Link], hint: Sequence[JointType]) -> list[Link]:
    """Some links as their rivals, so that the hinted types are shared out as fits best."""
    if hint and len(links) != len(hint):
        log.warning("The hint names %d joints, but the input shows %d", len(hint), len(links))
    if len(hint) < len(links):
        return list(links)
    order = linear_sum_assignment(
        [[link.support.type_margin * (one != link.joint.type) for one in hint] for link in links]
    )[1]
    return [
        replace(link.rival, rival=replace(link, rival=None)) if link.rival and link.joint.type != hint[i] else link
        for link, i in zip(links, order, strict=True)
    ]

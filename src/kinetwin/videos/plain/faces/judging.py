"""Whether a face that was followed is really there: its outline is on edges all along, and they move when it does."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.rectangles import CORNERS
from kinetwin.geometry.trajectories import paths
from kinetwin.kinematics.links import Link
from kinetwin.structure.priors import Doubt, Doubts, ramp
from kinetwin.videos.plain.faces.following import ROUGH_SLACK_PX, Contacts, Outlines, is_drawer
from kinetwin.videos.plain.motion.stirring import Stirring
from kinetwin.videos.plain.people import People

_RIM = np.linspace(CORNERS, np.roll(CORNERS, -1, axis=0), 13, axis=1)[:, 1::2].reshape(-1, 2)  # six on each side
# Shares of an outline, as by chance and plainly not: on any edges, and while it moves on edges that move.
_CLOSED, _FOLLOWED = (0.25, 0.55), (0.15, 0.37)
_NARROWEST = 12  # a face's length over its width. One that slides in its plane goes no further than it is wide
_END_FRAMES, _OTHER_COLOUR = 3, 12  # the second is a difference in a channel
_ASIDE = 0.3  # in half sides
_EXCUSED = 0.7  # of the outline behind a person


@dataclass(frozen=True)
class Judge:
    stirring: Stirring
    outlines: Outlines
    people: People | None = None

    def doubts(self, link: Link, met: Contacts) -> Doubts:
        shown_px = self._shown_px(link)
        closed = self._covered_px(met, met.lengths_px, shown_px).sum() / (shown_px.sum() + 1)
        stirring_px = shown_px * met.stirs
        followed = self._covered_px(met, met.lengths_px * met.moving, stirring_px).sum() / (stirring_px.sum() + 1)
        span, sides = np.nanmax(link.travels) - np.nanmin(link.travels), 2 * link.outline.half_sides
        is_hinge, width = link.joint.type == "revolute", np.abs(link.outline.axes[:2] @ link.joint.axis) @ sides
        is_flat = not is_hinge and not is_drawer(link.outline, link.joint)
        narrowness = max(sides.max() / sides.min() / _NARROWEST, span / width if is_flat else 0)
        return {
            Doubt.OPEN_OUTLINE: 1 - ramp(closed, *_CLOSED) ** 2,
            Doubt.STILL_EDGES: 1 - ramp(followed, *_FOLLOWED) ** 2,
            Doubt.LONG_TRAVEL: min(span * is_hinge / np.pi, 1) ** 2,
            Doubt.SLIVER: ramp(narrowness, 1, 1.5),
        }

    def framing(self, link: Link) -> float:
        """Return how much of a corner of its outline stays on edges at one end of its travel, while it is far away.

        That is its opening. What an outline a little aside finds by chance is taken off.
        """
        shares, face = [0.0], link.outline
        for end in link.travels.min(), link.travels.max():
            left = replace(link, travels=np.where(np.abs(link.travels - end) > np.ptp(link.travels) / 2, end, np.nan))
            if np.isfinite(left.travels).any():
                aside = [replace(left, face=replace(face, centre=face.at(_ASIDE * corner))) for corner in CORNERS]
                shares.append(self._cornered(left) - float(np.mean([self._cornered(one) for one in aside])))
        return max(shares)

    def uncovered(self, link: Link) -> float:
        """Return the share of its place, at either end of its travel, that looks other when it is at the far end."""
        order, clip = np.argsort(link.travels), self.stirring.clip
        frames, shares = np.array([order[:_END_FRAMES], order[-_END_FRAMES:]]), []
        for end in frames[:, 0]:
            points = rigid.apply(link.at(link.travels[end]).T, link.outline.grid(12, inset=0.1))
            pixels = self.outlines.pixels(points[None], frames.ravel()) + np.array(clip.pictures[0].shape[1::-1]) / 2
            colours = self.stirring.colours_at(frames.ravel(), pixels)
            if self.people:
                rays = clip.rays(pixels.reshape(-1, 2))
                colours[self.people.at(np.repeat(frames, len(points)), rays).reshape(pixels.shape[:2])] = np.nan
            gaps = np.abs(colours[:_END_FRAMES, None] - colours[_END_FRAMES:]).max(3)
            least = np.fmin.reduce(gaps.reshape(-1, len(points)))
            shares.append(np.sum(least > _OTHER_COLOUR) / (np.isfinite(least).sum() + 1))
        return float(max(shares))

    def _cornered(self, link: Link) -> float:
        met, shown_px = self._still.contacts(link, ROUGH_SLACK_PX), self._shown_px(link)
        of_sides = self._covered_px(met, met.lengths_px, shown_px).sum(0) / (shown_px.sum(0) + 1)
        return float(np.sqrt(of_sides.reshape(2, 2).max(0).prod()))

    def _shown_px(self, link: Link) -> np.ndarray:
        """Return (T, 4): the length of each side that is in the picture, less what is behind a person."""
        frames, clip = np.flatnonzero(np.isfinite(link.travels)), self.stirring.clip
        points = paths(link.joint.at_each(link.travels[frames]), link.outline.at(np.vstack([CORNERS, _RIM])))
        size = np.array(clip.pictures[0].shape[1::-1])
        corners, rim = np.split(self.outlines.pixels(points, frames) + size / 2, [4], axis=1)
        shown = np.all((rim > 0) & (rim < size), 2).ravel() * 1.0
        if self.people:
            shown *= 1 - _EXCUSED * self.people.at(np.repeat(frames, len(_RIM)), clip.rays(rim.reshape(-1, 2)))
        spans_px = rigid.length(corners - np.roll(corners, -1, axis=1))
        return np.minimum(spans_px * shown.reshape(len(frames), 4, -1).mean(2), rigid.length(size))

    def _covered_px(self, met: Contacts, lengths_px: np.ndarray, most_px: np.ndarray) -> np.ndarray:
        return np.minimum(np.bincount(4 * met.places + met.sides, lengths_px, most_px.size).reshape(-1, 4), most_px)

    @cached_property
    def _still(self) -> Outlines:
        return self.outlines.only(self.stirring.edges_moving < 0.5)

"""Other accounts of tracks that fit a joint: they are on a free body, they slipped, or they are on a shadow."""

import cv2
import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import inverses, paths
from kinetwin.geometry.views import spread_over
from kinetwin.solver.terms.reprojection import Projection, triangulated
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.motion.cameras import bundle_adjusted
from kinetwin.videos.plain.motion.groups import FEWEST_TRACKS, Group, moving_with, track_fits
from kinetwin.videos.plain.motion.stirring import MOVING_PX
from kinetwin.videos.plain.people import People

_ROUNDS, _TRACKS, _KEYFRAMES = 5, 100, 20
_PATCH_PX, _SHIFTS_PX = (2.0 * (np.indices((side, side)).reshape(2, -1).T - side // 2) for side in (7, 3))
_FOUND, _BETTER = 0.6, 0.15  # a likeness, and a lead in it
_APART_PX, _PARTNERS = 8, 4  # keyframes are compared in which a part has gone so far, the nearest in time
_LIT = 0.75  # the quantile of a place's colours that shows it unshaded
_SHADED, _SAME_LIGHT, _DARK = 0.15, 0.07, 15.0  # differences of logarithms, and what is first added to each colour


def free_gain(group: Group, pool: Tracks, weights: np.ndarray) -> float:
    """Return how many times as much of the pool a free body explains, if it grows from the group.

    A joint guides its part exactly, so that is about 1. A hand does not, and a joint fits a scrap of what it carries.
    """
    body, tracks = group.projection, group.tracks
    for _ in range(_ROUNDS):
        if len(tracks) >= FEWEST_TRACKS:
            body = bundle_adjusted(tracks.thinned(_TRACKS), body, 3)
            tracks = pool[moving_with(pool, body, group.parent_projection, MOVING_PX)]
    free, jointed = (weights @ track_fits(pool, one) for one in (body, group.projection))
    return float(free / (jointed + 1e-9))


class Patches:
    """The pictures around some of a group's tracks, each in the middle of its life, and elsewhere in the video."""

    def __init__(self, group: Group, people: People) -> None:
        self._group, self._people, self._tracks = group.held(), people, group.tracks.thinned(_TRACKS)
        clip, middles = people.clip, (self._tracks.starts[:-1] + self._tracks.starts[1:]) // 2
        self._sources, self._others = self._tracks.frames[middles], np.array(spread_over(len(clip), _KEYFRAMES))
        self._pictures = {
            one: cv2.GaussianBlur(clip.pictures[one], (0, 0), 1) for one in {*self._sources, *self._others}
        }
        self._pixels = clip.pixels(self._tracks.points[middles])[:, None] + _PATCH_PX
        self._own = np.vstack([self._colours(*one) for one in zip(self._sources, self._pixels[:, None], strict=True)])
        self._on_base = self._places(group.parent_projection)

    def staying_share(self) -> float:
        """Return how often they are found on the base, of the times that the pictures tell it from the part.

        Short tracks that creep along a grain can add up to a long motion, but what lies around them stays.
        """
        body, joint = self._group.projection, self._group.guess.joint
        # A door's face holds its hinge, and a drawer's is across its slide.
        points = triangulated(self._tracks, body).points
        normals = np.cross(joint.axis, points - joint.pivot) if joint.type == "revolute" else joint.axis + 0 * points
        on_part = self._places(body), self._places(body, normals)
        moved, stayed = np.fmax(*map(self._likenesses, on_part)), self._likenesses(self._on_base)
        is_apart = (rigid.length((on_part[0] - self._on_base).mean(2)) > _APART_PX) & np.isfinite(moved + stayed)
        waits = np.where(is_apart, np.abs(self._others[:, None] - self._sources), np.inf)
        is_asked = is_apart & (waits <= np.sort(waits, axis=0)[:_PARTNERS].max(0))
        for_part, for_base = (
            np.sum(is_asked & (a > _FOUND) & (a > b + _BETTER)) for a, b in ((moved, stayed), (stayed, moved))
        )
        return float(for_base / (for_base + for_part + 1))

    def shaded_share(self) -> float:
        """Return how many of them show what is usually there, with a part of it darker and of the same hue."""
        others = [self._colours(*one) for one in zip(self._others, self._on_base, strict=True)]
        usual = np.quantile(others, _LIT, axis=0)
        ratios = np.log((self._own + _DARK) / (usual + _DARK))
        darkest, lightest = np.quantile(ratios.mean(2), [0.1, 0.9], axis=1)
        tints = np.ptp(ratios, axis=2).mean(1)
        return float(np.mean((darkest < -_SHADED) & (np.abs(lightest) < _SAME_LIGHT) & (tints < _SAME_LIGHT)))

    def _places(self, body: Projection, normals: np.ndarray | None = None) -> np.ndarray:
        """Return (keyframes, tracks, K, 2) pixels, for patches on a body. Without `normals` they face their cameras."""
        clip, T_body_camera = self._people.clip, inverses(body.poses[self._sources])
        eyes, rays = (
            T_body_camera[:, :3, 3],
            body.directions(clip.rays(self._pixels)) @ T_body_camera[:, :3, :3].swapaxes(1, 2),
        )
        offsets = triangulated(self._tracks, body).points - eyes
        normals = offsets if normals is None else normals
        depths = rigid.dot(offsets, normals)[:, None] / (rigid.dot(rays, normals[:, None]) + 1e-30)
        seen = paths(body.poses[self._others], (eyes[:, None] + rays * depths[..., None]).reshape(-1, 3))
        return np.nan_to_num(clip.pixels(body.rays(seen))).clip(-1e4, 1e4).reshape(-1, *self._pixels.shape)

    def _likenesses(self, places: np.ndarray) -> np.ndarray:
        """Return (keyframes, tracks) up to 1, and NaN out of the picture or behind a person."""
        clip, own, found = self._people.clip, self._own - self._own.mean(1, keepdims=True), []
        for frame, pixels in zip(self._others, places, strict=True):
            theirs, middles = np.array([self._colours(frame, pixels + shift) for shift in _SHIFTS_PX]), pixels.mean(1)
            theirs -= theirs.mean(2, keepdims=True)
            best = np.max(2 * np.sum(own * theirs, (2, 3)) / (np.sum(own**2 + theirs**2, (2, 3)) + 1), axis=0)
            is_shown = np.all((middles > 0) & (middles < clip.pictures[0].shape[1::-1]), 1)
            found.append(
                np.where(is_shown & ~self._people.at(np.full(len(own), frame), clip.rays(middles)), best, np.nan)
            )
        return np.array(found)

    def _colours(self, frame: int, pixels: np.ndarray) -> np.ndarray:
        places = (pixels - 0.5).astype(np.float32)
        return cv2.remap(self._pictures[frame], places[..., 0], places[..., 1], cv2.INTER_LINEAR).astype(np.float32)

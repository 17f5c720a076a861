"""Each part's surface from all that the keyframes show of it. Every frame is a view of every part."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from kinetwin.captures.capture import Capture
from kinetwin.compute import parallel_map
from kinetwin.cutout.automatic import clutter, cut_out, within
from kinetwin.cutout.hints import Pick, Region
from kinetwin.cutout.scene import FEWEST_SURFELS, Scene, touching
from kinetwin.errors import NothingMovedError
from kinetwin.geometry import rigid
from kinetwin.geometry.sampling import Sampling
from kinetwin.geometry.surfels import Surfels, surfels_of
from kinetwin.geometry.views import View
from kinetwin.kinematics.track import Track
from kinetwin.registration.consensus import sides_of_edges
from kinetwin.registration.overlap import DepthMap
from kinetwin.surfaces.lighting import Lighting, fit_lighting
from kinetwin.videos.arms import without_hands
from kinetwin.videos.bounds import Bounds, without_ghosts
from kinetwin.videos.drawers import Drawers
from kinetwin.videos.evidence import EXACT_NOISE, Witnesses
from kinetwin.videos.labelling import NOTHING, STRAY, Labels, label_frames
from kinetwin.videos.mechanism import Mechanism
from kinetwin.videos.patches import spread_frames
from kinetwin.videos.rig import Rig

log = logging.getLogger(__name__)

_FUSED_FRAMES = 40
_LEAST_PIECE, _LEAST_FAR_PIECE = 0.03, 0.4  # of a part's largest


@dataclass(frozen=True)
class Sights:
    """Some keyframes, with the part that each pixel shows."""

    rig: Rig
    views: dict[int, View]  # by keyframe
    parts: dict[int, np.ndarray]  # likewise: (H, W), negative off the object

    def of_part(self, part: int) -> list[View]:
        """In that part's frame."""
        return [
            replace(view.at(rigid.invert(self.rig.poses[part, frame])), keep=self.parts[frame] == part)
            for frame, view in self.views.items()
        ]

    def of_object(self) -> dict[int, View]:
        """In the base's frame."""
        return {f: replace(view, keep=self.parts[f] >= 0) for f, view in zip(self.views, self.of_part(0), strict=True)}

    def bodies(self) -> tuple[list[Surfels], Sampling]:
        views = [self.of_part(part) for part in range(len(self.rig.poses))]
        sampling = Sampling.of_all(parallel_map(Sampling.of, [own for own in views if any(v.keep.any() for v in own)]))
        return parallel_map(
            lambda own: surfels_of(own, sampling.spacing_m, sampling.pixel_m, sampling.noise_m), views
        ), sampling

    def above(self, plane: np.ndarray, some: np.ndarray) -> "Sights":
        """Without what some parts have under a plane in the base's frame."""
        parts = {frame: own.copy() for frame, own in self.parts.items()}
        for own, view in zip(parts.values(), self.of_part(0), strict=True):
            is_theirs = np.isin(own, some)
            own[is_theirs] = np.where(
                replace(view, keep=is_theirs).points() @ plane[:3] + plane[3] > 0, own[is_theirs], NOTHING
            )
        return replace(self, parts=parts)

    def only(self, is_kept: np.ndarray) -> "Sights":
        """With some of the parts, and all that carry those."""
        is_kept = is_kept.copy()
        for part, link in reversed(list(enumerate(self.rig.links, 1))):
            is_kept[link.parent] |= is_kept[part]
        numbers = np.r_[np.where(is_kept, np.cumsum(is_kept) - 1, NOTHING), NOTHING, NOTHING].astype(np.int8)
        return Sights(self.rig.only(is_kept), self.views, {frame: numbers[own] for frame, own in self.parts.items()})


@dataclass(frozen=True)
class Surfaces:
    sights: Sights
    bodies: list[Surfels]  # per part, as in the first keyframe
    spacing_m: float


def sighted(capture: Capture, mechanism: Mechanism, witnesses: Witnesses) -> Sights:
    rig, frames = mechanism.rig, spread_frames(len(witnesses), _FUSED_FRAMES)
    grids = label_frames(
        witnesses,
        frames,
        mechanism.trusted(witnesses),
        1,
        rig.still,
        prices=mechanism.prices or _prices(mechanism),
    )
    labels = without_hands(dict(zip(frames, grids, strict=True)), mechanism.changes, witnesses.maps)

    def parts(frame: int) -> np.ndarray:
        own = _at_full_size(labels[frame], witnesses.maps[frame], capture.views[frame], witnesses.tolerance)
        if witnesses.noise > EXACT_NOISE:  # sensors smear depth across edges, most visibly around what is left out
            is_far, is_near = sides_of_edges(capture.views[frame].depth_m)
            is_beside = cv2.dilate((own == STRAY).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
            own[is_far | (is_near & is_beside)] = NOTHING
            is_wide = cv2.morphologyEx((own >= 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0
            own[is_beside & ~is_wide] = NOTHING
        return np.where(own < len(rig.poses), own, np.int8(NOTHING))

    return Sights(
        rig,
        {frame: capture.views[frame] for frame in frames},
        dict(zip(frames, parallel_map(parts, frames), strict=True)),
    )


def _prices(mechanism: Mechanism) -> Callable[[int, np.ndarray], np.ndarray]:
    """A part that turns stays near its patch, and one that slides may run on behind it."""
    rig, patches = mechanism.rig, dict(enumerate(mechanism.patches, 1))
    turning = [part for part, link in enumerate(rig.links, 1) if link.joint.type == "revolute"]
    bounds, drawers = (
        Bounds(rig, {part: patches[part].on(rig.poses[part])[:, :3] for part in turning}),
        Drawers(rig, mechanism.patches),
    )
    return lambda frame, spots: bounds.prices(frame, spots) + drawers.prices(frame, spots)


def cut_from_room(
    sights: Sights,
    capture: Capture,
    tolerance_m: float,
    pick: Pick | None,
    crop: Region | None,
    rng: np.random.Generator,
) -> tuple[Sights, Capture]:
    """The object alone, and the capture with the floor that it stands on."""
    log.info("Cutting the object from its surroundings")
    (base, *moving), sampling = sights.bodies()
    moved = [
        body.moved(rigid.invert(sights.rig.poses[0, frame]) @ sights.rig.poses[part, frame])
        for part, (body, link) in enumerate(zip(moving, sights.rig.links, strict=True), 1)
        for frame in (link.travels.argmin(), link.travels.argmax())
    ]
    surfels = Surfels.joined([base, *moved])
    scene = Scene(
        surfels, np.arange(len(surfels)) >= len(base), sampling.spacing_m, max(tolerance_m / 2, 3 * sampling.noise_m)
    )
    views = sights.of_part(0)
    room = replace(capture, views=views, witnesses=views)
    regions = ([pick.region([room], scene)] if pick else []) + ([crop] if crop else [])
    if cuts := cut_out([room], scene, regions, rng):
        # A floor fits any part that slides or turns along it. But a part may also be thin, and lie on it.
        if cuts[0].floor is not None:
            top = cuts[0].floor - [0, 0, 0, 3 * scene.tolerance_m]  # that plane is the underside of its noise
            stands_clear = [np.mean(body.points @ top[:3] + top[3] > 0) > 0.4 for body in moving]
            sights = sights.above(top, np.flatnonzero(stands_clear) + 1)
        parts = {
            frame: np.where((own == 0) & ~view.keep, np.int8(NOTHING), own)
            for (frame, own), view in zip(sights.parts.items(), cuts[0].views, strict=True)
        }
        sights, capture = replace(sights, parts=parts), replace(cuts[0], views=capture.views, witnesses=capture.views)
    return sights.only(np.array([True, *(within(regions, body.points).mean() > 0.3 for body in moving)])), capture


def fused(sights: Sights, is_cut_out: bool, ghost_m: float) -> Surfaces:
    """Without the specks that a few wrong pixels leave, and the clutter that only an arm had joined to the object."""
    bodies, sampling = sights.bodies()
    spacing_m = sampling.spacing_m
    if min(map(len, bodies)) < FEWEST_SURFELS or len(bodies) == 1:
        raise NothingMovedError("Nothing moved on a joint. Something moved, but only as a whole")

    def whole(part: int) -> Surfels:
        body, joint = bodies[part], sights.rig.links[part - 1].joint
        group = touching(body.points, 3 * spacing_m)
        sizes = np.bincount(group, body.weights)
        main = body.points[group == sizes.argmax()]
        is_near = rigid.length(body.points - main.mean(0)) < 1.2 * np.ptp(main, axis=0).max()
        least = np.where(np.bincount(group, is_near) > 0, _LEAST_PIECE, _LEAST_FAR_PIECE)
        is_kept = sizes > least * sizes.max()
        if joint.type == "prismatic":  # a drawer's front hides where its sides join it
            counts, is_behind = np.bincount(group), Track(joint, main, spacing_m).cells_away(body.points) < 2
            is_kept |= (np.bincount(group, is_behind) > 0.8 * counts) & (counts > FEWEST_SURFELS)
        return body[is_kept[group]]

    moving = parallel_map(whole, range(1, len(bodies)))
    base = without_ghosts(sights.rig, [bodies[0], *moving], ghost_m)
    return Surfaces(sights, [base if is_cut_out else base[~clutter(base, moving, spacing_m)], *moving], spacing_m)


def lighting_of(sights: Sights, witnesses: Witnesses) -> Lighting:
    """From how the colour of each part differs between keyframes."""
    frames, rig, sightings = list(sights.views)[:: 1 + len(sights.views) // 10], sights.rig, []
    for frame, other in zip(frames, frames[2:], strict=False):
        own, view = witnesses.maps[frame], sights.views[frame]
        columns, rows = view.at(np.eye(4)).camera.project(own.samples.points).astype(int).T
        before, after = [], []
        for part, poses in enumerate(rig.poses):
            T_other_own = poses[other] @ rigid.invert(poses[frame])
            landed = own.landing(witnesses.maps[other], T_other_own)
            is_same = (sights.parts[frame][rows, columns][landed.chosen] == part) & (
                np.abs(landed.gaps_m) < witnesses.tolerance_m
            )
            seen = own.samples[landed.chosen[is_same]]
            before.append(seen.moved(rigid.invert(rig.poses[0, frame])))
            after.append(
                replace(seen.moved(rigid.invert(rig.poses[0, other]) @ T_other_own), colours=landed.colours[is_same])
            )
        sightings.append((Surfels.joined(before), Surfels.joined(after)))
    return fit_lighting(sightings)


def _at_full_size(labels: Labels, surface: DepthMap, view: View, tolerance: float) -> np.ndarray:
    """Each pixel takes the label of that neighbour in the depth map which is nearest in depth."""
    step = round(view.camera.fx / surface.view.camera.fx)
    parts, least_m = np.full(view.keep.shape, NOTHING, np.int8), np.where(view.keep, 3 * tolerance * view.depth_m, 0)
    rows, columns = (np.arange(side) for side in view.keep.shape)
    for down, right in np.ndindex(2, 2):
        near = np.ix_(
            *(
                np.minimum((one + shift * (step - 1)) // step, side - 1)
                for one, shift, side in zip((rows, columns), (down, right), labels.grid.shape, strict=True)
            )
        )
        with np.errstate(invalid="ignore"):
            gaps_m = np.abs(surface.view.depth_m[near] - view.depth_m)
        is_nearer = (gaps_m < least_m) & (labels.grid[near] != NOTHING)
        parts[is_nearer], least_m[is_nearer] = labels.grid[near][is_nearer], gaps_m[is_nearer]
    return parts

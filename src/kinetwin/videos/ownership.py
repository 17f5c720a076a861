"""What each part alone explains, once all are known.

One that was found early has taken surface of others, since they all start shut and may end equally far out.
"""

from dataclasses import replace
from itertools import compress

import numpy as np

from kinetwin.errors import NothingMovedError
from kinetwin.kinematics.links import from_first_state
from kinetwin.videos.bases import moving_with
from kinetwin.videos.evidence import Witnesses
from kinetwin.videos.following import followed
from kinetwin.videos.labelling import Labels
from kinetwin.videos.parts import LEAST_MOTION, reach_m
from kinetwin.videos.patches import Patch, sampled_labels
from kinetwin.videos.rig import Rig
from kinetwin.videos.tracks import Tracks
from kinetwin.videos.tree import CLEARLY_BETTER

_LEAST_OWN_SHARE = 0.25  # of a part's surface
_PLAINLY_OWN_TRACKS, _FEWEST_SPOTS = 60, 60


def shared_out(
    rig: Rig,
    patches: list[Patch],
    witnesses: Witnesses,
    changes: list[Labels],
    tracks: Tracks,
    allowed: float,
    rng: np.random.Generator,
) -> tuple[Rig, list[Patch]]:
    """Without idle parts, and with only their own surface for the rest. Slides are followed again by that."""
    bodies = trusted_bodies(rig, patches, witnesses)
    is_kept = _needed(rig, patches, bodies, witnesses, tracks, allowed)
    rig, patches, bodies = rig.only(is_kept[: len(rig.poses)]), list(compress(patches, is_kept[1:])), bodies[is_kept]
    if not rig.links:
        raise NothingMovedError("Nothing moved far enough to show its joint. Open a part further")
    labels = sampled_labels(witnesses, bodies, rig.still, changes)
    for part, link in enumerate(rig.links, 1):
        if any(one.parent == part for one in rig.links):
            continue
        # While it moved, the hand may have hidden half of it.
        later = Patch.of_label(labels, part, witnesses.maps, 100, rng).gone_from(witnesses, rig.poses[link.parent])
        own = _own(Patch(later.spots | patches[part - 1].spots), witnesses, bodies[part], np.delete(bodies, part, 0))
        if len(own) < _FEWEST_SPOTS:
            continue
        if (
            link.joint.type == "prismatic"
            and len(rig.links) > 1
            and len(members := moving_with(tracks, rig.poses[part], list(np.delete(rig.poses, part, 0)), allowed))
        ):
            tracked = np.where(tracks[members].well_seen(link.travels), link.travels, np.nan)
            travels = followed(witnesses, changes, own.on(rig.poses[part]), link.joint, tracked, rig.poses[link.parent])
            rig = replace(rig, links=[replace(one, travels=travels) if one is link else one for one in rig.links])
        patches[part - 1], bodies[part] = own, own.trusted(witnesses, rig.poses[part])
    return replace(rig, links=from_first_state(rig.links)), patches


def _needed(
    rig: Rig, patches: list[Patch], bodies: np.ndarray, witnesses: Witnesses, tracks: Tracks, allowed: float
) -> np.ndarray:
    """A mask of the bodies, without the parts that hardly move, or whose surface and tracks others explain as well."""
    is_kept = np.ones(len(bodies), bool)
    for part in range(len(rig.links), 0, -1):  # the last were the least well seen
        if any(link.parent == part and is_kept[child] for child, link in enumerate(rig.links, 1)):
            continue
        patch, is_other = patches[part - 1], is_kept & (np.arange(len(bodies)) != part)
        is_needed = (
            len(_own(patch, witnesses, bodies[part], bodies[is_other])) > _LEAST_OWN_SHARE * len(patch)
            or len(moving_with(tracks, bodies[part], list(rig.bodies[is_other]), allowed)) >= _PLAINLY_OWN_TRACKS
        )
        moves = reach_m(rig.links[part - 1], patch.on(rig.poses[part])[:, :3]) > LEAST_MOTION * witnesses.tolerance_m
        is_kept[part] = moves and is_needed
    return is_kept


def trusted_bodies(rig: Rig, patches: list[Patch], witnesses: Witnesses) -> np.ndarray:
    """The rig's bodies, with NaN for the poses that are plainly wrong."""
    bodies = rig.bodies.copy()
    for part, patch in enumerate(patches, 1):
        bodies[part] = patch.trusted(witnesses, bodies[part])
    return bodies


def _own(patch: Patch, witnesses: Witnesses, poses: np.ndarray, others: np.ndarray) -> Patch:
    return patch.only(patch.costs(witnesses, poses[None]) < patch.costs(witnesses, others) - CLEARLY_BETTER)

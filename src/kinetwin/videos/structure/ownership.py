"""What each part alone explains, once all are known.

One that was found early has taken surface of others, since they all start shut and may end equally far out.
"""

from dataclasses import replace

import numpy as np

from kinetwin.kinematics.links import from_first_state
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.following import followed
from kinetwin.videos.labels.labelling import Labels
from kinetwin.videos.labels.patches import Patch, sampled_labels
from kinetwin.videos.proposals.bases import moving_with

CLEARLY_BETTER = 0.25  # in the cost of a spot
_FEWEST_SPOTS = 60


def shared_out(
    mechanism: Mechanism,
    patches: list[Patch],
    depths: DepthFrames,
    changes: list[Labels],
    tracks: Tracks,
    allowed: float,
    rng: np.random.Generator,
) -> tuple[Mechanism, list[Patch]]:
    """Return the parts with only their own surface. Slides are followed again by that."""
    bodies, patches = trusted_bodies(mechanism, patches, depths), list(patches)
    labels = sampled_labels(depths, bodies, mechanism.still, changes)
    for part, link in enumerate(mechanism.links, 1):
        if any(one.parent == part for one in mechanism.links):
            continue
        # While it moved, the hand may have hidden half of it.
        later = Patch.of_label(labels, part, depths.maps, 100, rng).gone_from(depths, mechanism.poses[link.parent])
        own = _own(Patch(later.spots | patches[part - 1].spots), depths, bodies[part], np.delete(bodies, part, 0))
        if len(own) < _FEWEST_SPOTS:
            continue
        if (
            link.joint.type == "prismatic"
            and len(mechanism.links) > 1
            and len(
                members := moving_with(
                    tracks, mechanism.poses[part], list(np.delete(mechanism.poses, part, 0)), allowed
                )
            )
        ):
            tracked = np.where(tracks[members].well_seen(link.travels), link.travels, np.nan)
            travels = followed(
                depths, changes, own.on(mechanism.poses[part]), link.joint, tracked, mechanism.poses[link.parent]
            )
            mechanism = replace(
                mechanism, links=[replace(one, travels=travels) if one is link else one for one in mechanism.links]
            )
        patches[part - 1], bodies[part] = own, own.trusted(depths, mechanism.poses[part])
    return replace(mechanism, links=from_first_state(mechanism.links)), patches


def trusted_bodies(mechanism: Mechanism, patches: list[Patch], depths: DepthFrames) -> np.ndarray:
    """The mechanism's bodies, with NaN for the poses that are plainly wrong."""
    bodies = mechanism.bodies.copy()
    for part, patch in enumerate(patches, 1):
        bodies[part] = patch.trusted(depths, bodies[part])
    return bodies


def _own(patch: Patch, depths: DepthFrames, poses: np.ndarray, others: np.ndarray) -> Patch:
    return patch.only(patch.costs(depths, poses[None]) < patch.costs(depths, others) - CLEARLY_BETTER)

"""Fitting a video's cameras, axes, pivots and values at once, to its depth, markings and tracks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinetwin.geometry.rigid import distance_to_line
from kinetwin.kinematics.links import from_first_state
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.equations import Term
from kinetwin.solver.parameters import Free
from kinetwin.solver.terms.depth import DepthTerm
from kinetwin.solver.terms.point_tracks import PointTrackTerm
from kinetwin.solver.terms.priors import GivenPoses, SteadySpeeds
from kinetwin.solver.uncertainty import with_uncertainty
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.labelling import Labels
from kinetwin.videos.settings import Stages

_BASE_SPOTS, _PART_SPOTS = 500, 200  # per keyframe
_POSE_TRUST, _STEADINESS = 0.3, 0.5  # in spots: of a camera's starting pose, and of a joint's keeping its speed
_TRACK_WORTH = 0.02  # in spots. A track's errors build up along it, so its sightings are far from independent
_DAMPING = 1e-5


def adjusted(
    mechanism: Mechanism,
    depths: DepthFrames,
    labels: list[Labels],
    tracks: Sequence[Tracks],
    scales: Sequence[float],
    stages: Stages,
    rng: np.random.Generator,
    *,
    is_last: bool,
) -> Mechanism:
    """Return it after a step at each of the depth terms' scales, with its uncertainty if this fit is the last."""
    parts, free = range(len(mechanism.poses)), Free(cameras=stages.cameras)
    spots = [
        [own.spots(surface, part, _PART_SPOTS if part else _BASE_SPOTS, rng) for part in parts]
        for own, surface in zip(labels, depths.maps, strict=True)
    ]
    surfaces = [DepthTerm(part, [own[part] for own in spots], depths.maps, scales[0]) for part in parts]
    points = [surface.points(mechanism) for surface in surfaces[1:]]
    levers_m = [
        distance_to_line(own, link.joint.pivot, link.joint.axis).mean()
        if link.joint.type == "revolute" and len(own)
        else 1
        for link, own in zip(mechanism.links, points, strict=True)
    ]
    steadiness = [_STEADINESS * (lever_m / depths.depth_m) ** 2 for lever_m in levers_m]
    priors: list[Term] = [
        GivenPoses(mechanism.T_camera_base, _POSE_TRUST, depths.depth_m),
        SteadySpeeds(steadiness, stages.acceleration),
    ]
    for scale in scales:
        terms: list[Term] = [*(replace(surface, scale=scale) for surface in surfaces), *priors]
        terms += [PointTrackTerm(part, tracks[part], _TRACK_WORTH * scale**2) for part in parts if len(tracks[part])]
        mechanism = adjust(mechanism, terms, free=free, damping=_DAMPING)
        mechanism = replace(mechanism, links=from_first_state(mechanism.links))
    centres = [own.mean(0) if len(own) else link.joint.pivot for link, own in zip(mechanism.links, points, strict=True)]
    return with_uncertainty(mechanism, terms, free, centres) if is_last else mechanism

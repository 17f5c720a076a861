"""Drawers in one carcass slide alike. So one that is seen well gives the axis of those that are hardly seen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import slide_alike
from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.labels.depth_frames import DepthFrames
from kinetwin.videos.labels.following import followed
from kinetwin.videos.labels.labelling import Labels
from kinetwin.videos.labels.patches import Patch
from kinetwin.videos.proposals.bases import Basis
from kinetwin.videos.proposals.blank import basis_under, largest_faces

_FRONT_COSINE, _LEAST_FOUND = 0.95, 0.25
_AS_WELL = 1.15  # times the misfit


def sibling_bases(
    labels: Mapping[int, Labels], changes: list[Labels], depths: DepthFrames, mechanism: Mechanism
) -> Iterator[Basis]:
    """For the stray faces that lie across a slide on the base, followed along it by depth."""
    slides = [link.joint for link in mechanism.links if link.joint.type == "prismatic" and link.parent == 0]
    for frame, spots in largest_faces(labels, depths) if slides else ():
        spots = Patch({frame: spots}).on(mechanism.T_camera_base)
        normal = rigid.unit(spots[:, 3:6].mean(0))
        if slide := next((one for one in slides if abs(one.axis @ normal) > _FRONT_COSINE), None):
            start = np.where(np.arange(len(depths)) == frame, 0, np.nan)
            travels = followed(depths, changes, spots, slide, start, mechanism.T_camera_base)
            poses = mechanism.T_camera_base @ slide.at_each(travels)
            is_seen = depths.sightings(spots, poses)
            is_seen &= is_seen.mean(1, keepdims=True) > _LEAST_FOUND
            yield from basis_under(spots, poses, is_seen, depths, mechanism.T_camera_base)


def with_slides_parallel(
    mechanism: Mechanism, tracks: Sequence[Tracks], misfit: Callable[[int, np.ndarray], float]
) -> Mechanism:
    """Each slide takes the median axis of those beside it, and their least deviation, unless its tracks then fit worse.

    `tracks` are per part, and `misfit` takes a part and its poses.
    """
    links, axes = list(mechanism.links), np.array([link.joint.axis for link in mechanism.links])
    sightings = np.array([1 + len(own.frames) for own in tracks[1:]])
    for part, link in enumerate(mechanism.links, 1):
        is_beside = [one.parent == link.parent and slide_alike(link.joint, one.joint) for one in links]
        if sum(is_beside) > 1:
            alike = np.sign(axes @ link.joint.axis)[:, None] * axes
            axis = np.quantile(alike, 0.5, axis=0, weights=sightings * is_beside, method="inverted_cdf")
            joint = replace(link.joint, axis=rigid.unit(axis))
            poses = mechanism.poses[link.parent] @ joint.at_each(link.travels)
            if misfit(part, poses) <= _AS_WELL * misfit(part, mechanism.poses[part]):
                known = [one.support.axis_std_deg for one in compress(mechanism.links, is_beside)]
                least = {"axis_std_deg": min(filter(None, known), default=None)}
                links[part - 1] = replace(link, joint=joint, support=link.support.model_copy(update=least))
    return replace(mechanism, links=links)

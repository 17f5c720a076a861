"""Drawers in one carcass slide alike. So one that is seen well gives the axis of those that are hardly seen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.videos.bases import Basis
from kinetwin.videos.blank import basis_under, largest_faces
from kinetwin.videos.evidence import Witnesses
from kinetwin.videos.following import followed
from kinetwin.videos.labelling import Labels
from kinetwin.videos.patches import Patch
from kinetwin.videos.plausibility import NEARLY_PARALLEL, slide_alike
from kinetwin.videos.rig import Rig
from kinetwin.videos.tracks import Tracks

_FRONT_COSINE, _LEAST_FOUND = 0.95, 0.25
_AS_WELL = 1.15  # times the misfit


def sibling_bases(
    labels: Mapping[int, Labels], changes: list[Labels], witnesses: Witnesses, rig: Rig
) -> Iterator[Basis]:
    """For the stray faces that lie across a slide on the base, followed along it by depth."""
    slides = [link.joint for link in rig.links if link.joint.type == "prismatic" and link.parent == 0]
    for frame, spots in largest_faces(labels, witnesses) if slides else ():
        spots = Patch({frame: spots}).on(rig.T_camera_base)
        normal = rigid.unit(spots[:, 3:6].mean(0))
        if slide := next((one for one in slides if abs(one.axis @ normal) > _FRONT_COSINE), None):
            start = np.where(np.arange(len(witnesses)) == frame, 0, np.nan)
            travels = followed(witnesses, changes, spots, slide, start, rig.T_camera_base)
            poses = rig.T_camera_base @ slide.at_each(travels)
            is_seen = witnesses.sightings(spots, poses)
            is_seen &= is_seen.mean(1, keepdims=True) > _LEAST_FOUND
            yield from basis_under(spots, poses, is_seen, witnesses, rig.T_camera_base)


def with_slides_parallel(rig: Rig, tracks: Sequence[Tracks], misfit: Callable[[int, np.ndarray], float]) -> Rig:
    """Each slide takes the median axis of those beside it, unless its tracks then fit worse.

    `tracks` are per part, and `misfit` takes a part and its poses.
    """
    links, axes = list(rig.links), np.array([link.joint.axis for link in rig.links])
    sightings = np.array([1 + len(own.frames) for own in tracks[1:]])
    for part, link in enumerate(rig.links, 1):
        is_beside = [one.parent == link.parent and slide_alike(link.joint, one.joint, NEARLY_PARALLEL) for one in links]
        if sum(is_beside) > 1:
            alike = np.sign(axes @ link.joint.axis)[:, None] * axes
            axis = np.quantile(alike, 0.5, axis=0, weights=sightings * is_beside, method="inverted_cdf")
            joint = replace(link.joint, axis=rigid.unit(axis))
            poses = rig.poses[link.parent] @ joint.at_each(link.travels)
            if misfit(part, poses) <= _AS_WELL * misfit(part, rig.poses[part]):
                links[part - 1] = replace(link, joint=joint)
    return replace(rig, links=links)

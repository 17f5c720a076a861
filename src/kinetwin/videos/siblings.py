"""Drawers in one carcass slide alike. So one that is seen well gives the axis of those that are hardly seen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.videos.bases import Basis
from kinetwin.videos.blank import basis_under, largest_faces
from kinetwin.videos.evidence import Witnesses
from kinetwin.videos.following import followed
from kinetwin.videos.joints import typical_misfit
from kinetwin.videos.labelling import Labels
from kinetwin.videos.patches import Patch
from kinetwin.videos.plausibility import slide_alike
from kinetwin.videos.rig import Rig
from kinetwin.videos.tracks import Tracks

_FRONT_COSINE, _LEAST_FOUND = 0.95, 0.25
_NEARLY_PARALLEL, _AS_WELL = np.cos(np.radians(6)), 1.15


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
            poses = rig.T_camera_base @ slide.at_each(
                followed(witnesses, changes, spots, slide, start, rig.T_camera_base)
            )
            is_seen = (
                np.array([one.gaps(spots, T) for one, T in zip(witnesses.maps, poses, strict=True)])
                < witnesses.tolerance
            )
            is_seen &= is_seen.mean(1, keepdims=True) > _LEAST_FOUND
            yield from basis_under(spots, poses, is_seen, witnesses, rig.T_camera_base)


def with_slides_parallel(rig: Rig, tracks: Sequence[Tracks]) -> Rig:
    """Each slide takes the mean axis of those beside it, unless its tracks then fit worse. `tracks` are per link."""
    links = list(rig.links)
    for index, (link, own) in enumerate(zip(rig.links, tracks, strict=True)):
        axes = [
            np.sign(other.joint.axis @ link.joint.axis) * other.joint.axis * len(theirs.frames)
            for other, theirs in zip(rig.links, tracks, strict=True)
            if len(theirs) and other.parent == link.parent and slide_alike(link.joint, other.joint, _NEARLY_PARALLEL)
        ]
        if axes:
            joint = replace(link.joint, axis=rigid.unit(np.sum(axes, 0)))
            poses = rig.poses[link.parent] @ joint.at_each(link.travels)
            if typical_misfit(own, poses) <= _AS_WELL * typical_misfit(own, rig.poses[index + 1]):
                links[index] = replace(link, joint=joint)
    return replace(rig, links=links)

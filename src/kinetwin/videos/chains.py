"""The inner link of a chain whose joints move one at a time.

While only the inner joint moves, the chain is one body, and its tracks all go to the outer link's basis. That basis
fits no single joint, but each stretch of its motion does, and the tracks nearest that hinge are the inner link's.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import label, uniform_filter1d

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import inverses, paths
from kinetwin.kinematics.motion import nearest_joint_motion
from kinetwin.videos.bases import FEWEST_TRACKS, Basis
from kinetwin.videos.rigidity import fixes, is_known, only_in
from kinetwin.videos.tracks import FEWEST_SIGHTINGS

_RESTING = 0.25  # of the top speed
_INNER_SHARE = 0.15


def inner_links(basis: Basis, T_camera_base: np.ndarray) -> Iterator[Basis]:
    known, T_base_body = np.flatnonzero(is_known(basis.poses)), inverses(T_camera_base) @ basis.poses
    moved = paths(T_base_body[known], fixes(basis.tracks.thinned(50), basis.poses).points)
    speeds = rigid.length(uniform_filter1d(np.diff(moved, axis=0), 1 + len(known) // 25, axis=0)).mean(1)
    stretches, count = label(speeds > _RESTING * speeds.max())
    for stretch in range(1, count + 1) if count > 1 else ():
        frames = known[1:][stretches == stretch]
        poses = only_in(np.isin(np.arange(len(basis.poses)), frames), basis.poses)
        found = fixes(basis.tracks, poses)
        seen = np.flatnonzero(found.counts >= FEWEST_SIGHTINGS)
        if _INNER_SHARE * len(seen) >= FEWEST_TRACKS:
            points = rigid.apply(T_base_body[frames[0]], found.points[seen])
            hinge = nearest_joint_motion(
                "revolute", T_base_body[frames[-1]] @ rigid.invert(T_base_body[frames[0]]), points.mean(0)
            )
            radii_m = rigid.distance_to_line(points, hinge.pivot, hinge.axis)
            yield Basis(basis.tracks[seen[radii_m <= np.quantile(radii_m, _INNER_SHARE)]], poses)

"""The inner link of a chain whose joints move one at a time.

While only the inner joint moves, the chain is one body, and its tracks all go to the outer link's basis. That basis
fits no single joint, but each bout of its motion does, and the tracks nearest that hinge are the inner link's.
"""

from collections.abc import Iterator

import numpy as np
from scipy.ndimage import distance_transform_edt

from kinetwin.geometry import rigid
from kinetwin.geometry.trajectories import inverses
from kinetwin.kinematics.motion import nearest_joint_motion
from kinetwin.solver.terms.point_tracks import landmarks, only_in
from kinetwin.tracking.tracks import FEWEST_SIGHTINGS
from kinetwin.videos.proposals.bases import FEWEST_TRACKS, Basis
from kinetwin.videos.proposals.bouts import bouts_of

_INNER_SHARE = 0.15


def inner_links(basis: Basis, T_camera_base: np.ndarray) -> Iterator[Basis]:
    bouts, T_base_body = bouts_of(basis, T_camera_base), inverses(T_camera_base) @ basis.poses
    if len(bouts) < 2:
        return
    nearest = np.argmin([distance_transform_edt(~bout) for bout in bouts], axis=0)
    for number, bout in enumerate(bouts):
        frames, poses = np.flatnonzero(bout), only_in(nearest == number, basis.poses)  # on into the rests
        found = landmarks(basis.tracks, poses)
        seen = np.flatnonzero(found.counts >= FEWEST_SIGHTINGS)
        if _INNER_SHARE * len(seen) >= FEWEST_TRACKS:
            points = rigid.apply(T_base_body[frames[0]], found.points[seen])
            hinge = nearest_joint_motion(
                "revolute", T_base_body[frames[-1]] @ rigid.invert(T_base_body[frames[0]]), points.mean(0)
            )
            radii_m = rigid.distance_to_line(points, hinge.pivot, hinge.axis)
            yield Basis(basis.tracks[seen[radii_m <= np.quantile(radii_m, _INNER_SHARE)]], poses)

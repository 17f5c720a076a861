"""The bouts in which a basis moves, with rests between them."""

import numpy as np
from scipy.ndimage import label, median_filter

from kinetwin.geometry.rigid import length
from kinetwin.geometry.trajectories import inverses, paths
from kinetwin.solver.terms.point_tracks import is_known, landmarks, only_in
from kinetwin.tracking.tracks import FEWEST_SIGHTINGS
from kinetwin.videos.proposals.bases import FEWEST_TRACKS, Basis

RESTING = 0.25  # of the top speed
FEWEST_LINKS = 4  # tracks, to join two stretches of a video


def bouts_of(basis: Basis, T_camera_base: np.ndarray) -> list[np.ndarray]:
    """Each as a mask of the keyframes."""
    known, T_base_body = np.flatnonzero(is_known(basis.poses)), inverses(T_camera_base) @ basis.poses
    moved = paths(T_base_body[known], landmarks(basis.tracks.thinned(50), basis.poses).points)
    speeds = length(median_filter(np.diff(moved, axis=0), 5 + 2 * (len(known) // 50), axes=0)).mean(1)
    numbers = np.zeros(len(basis.poses), int)
    numbers[known[1:]], count = label(speeds > RESTING * speeds.max())
    return [numbers == number for number in range(1, count + 1)]


def split_at_rests(basis: Basis, T_camera_base: np.ndarray) -> list[Basis]:
    """Two parts that move in turn fit one basis, since both rest in between. Only tracks that move twice join bouts."""
    tracks, bouts = basis.tracks, np.array(bouts_of(basis, T_camera_base))
    is_in = np.array([np.bincount(tracks.owners, bout[tracks.frames]) >= FEWEST_SIGHTINGS for bout in bouts])
    cuts = [cut for cut in range(1, len(bouts)) if np.sum(is_in[:cut].any(0) & is_in[cut:].any(0)) < FEWEST_LINKS]
    pieces = []
    for own in np.split(np.arange(len(bouts)), cuts) if cuts else ():
        if len(members := np.flatnonzero(is_in[own].any(0))) >= FEWEST_TRACKS:
            stretches = label(~np.delete(bouts, own, 0).any(0))[0]
            pieces.append(Basis(tracks[members], only_in(stretches == stretches[bouts[own[0]].argmax()], basis.poses)))
    return pieces if len(pieces) > 1 else [basis]

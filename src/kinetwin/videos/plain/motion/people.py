"""Which groups of tracks are on a person."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.tracking.tracks import Tracks
from kinetwin.videos.plain.clip import Clip
from kinetwin.videos.plain.motion.groups import FEWEST_TRACKS, Group
from kinetwin.videos.plain.skin import on_skin

_BORDER, _BORDER_SHARE = 0.05, 0.35  # of the picture, and of the sightings
_PLAINLY_RIGID_PX, _LONG_LIFE = 0.55, 20  # the second is in keyframes


@dataclass(frozen=True)
class People:
    clip: Clip

    def on_skin(self, tracks: Tracks) -> np.ndarray:
        return on_skin(tracks, self.clip.pictures, self.clip.camera(1, np.eye(4)))

    def judged(self, group: Group) -> tuple[bool, Group]:
        """Return whether it is on a person, and the group without the hand that moves it.

        An object may have the colour of skin, but is far more rigid.
        """
        is_skin = self.on_skin(group.tracks)
        if is_skin.mean() > 0.5 or np.sum(~is_skin) < FEWEST_TRACKS:
            is_rigid = group.misfit_px < _PLAINLY_RIGID_PX and group.sightings > _LONG_LIFE * len(group.tracks)
            return not is_rigid or self._is_at_border(group), group
        group = replace(group, tracks=group.tracks[np.flatnonzero(~is_skin)])
        return self._is_at_border(group), group

    def _is_at_border(self, group: Group) -> bool:
        """A sleeve or a head is."""
        camera = self.clip.camera(1, np.eye(4))
        pixels, size = camera.project(group.tracks.points), np.array([camera.width, camera.height])
        return bool(np.mean(np.minimum(pixels, size - pixels).min(1) < _BORDER * size.max()) > _BORDER_SHARE)

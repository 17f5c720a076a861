"""What every reader returns."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry.rigid import rotate
from kinetwin.geometry.views import View

UP_MEASURED_RAD, UP_OF_A_CAMERA_RAD, UP_UNKNOWN_RAD = 0.1, 0.4, 1.5


@dataclass(frozen=True)
class Capture:
    """One state of the object."""

    name: str  # the path, for messages
    views: list[View]  # of the surface
    witnesses: list[View]  # those that a sensor really had, or may have had: they tell what is empty
    is_cut_out: bool  # masks already tell the object from its surroundings
    up: np.ndarray  # (3,) the best guess at the direction against gravity
    up_slack_rad: float  # how far off that may well be
    point_spacing_m: float = 0.0  # of the cloud that the views were drawn from, if they were

    def moved(self, T_new_world: np.ndarray) -> "Capture":
        views = [view.moved(T_new_world) for view in self.views]
        witnesses = views if self.witnesses is self.views else [view.moved(T_new_world) for view in self.witnesses]
        return replace(self, views=views, witnesses=witnesses, up=rotate(T_new_world, self.up))

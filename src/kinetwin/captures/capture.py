"""What every reader returns."""

from dataclasses import dataclass, replace

import numpy as np

from kinetwin.geometry.rigid import invert, rotate, scaled
from kinetwin.geometry.views import View
from kinetwin.registration.pipeline import Agreement

UP_MEASURED_RAD, UP_OF_A_CAMERA_RAD, UP_UNKNOWN_RAD = 0.1, 0.4, 1.5


@dataclass(frozen=True)
class Source:
    """What was read. A cloud or a mesh has only a format."""

    format: str
    frames: int = 0
    image_size: tuple[int, int] | None = None  # of the first frame's colour
    depth_unit_m: float | None = None
    has_poses: bool = True
    agreement: Agreement | None = None
    world_unit_m: float = 1.0  # of the file's own world


@dataclass(frozen=True)
class Capture:
    """One state of the object."""

    name: str  # the path, for messages
    views: list[View]  # of the surface
    sensor_views: list[View]  # those that a sensor really had, or may have had: they tell what is empty
    is_cut_out: bool  # masks already tell the object from its surroundings
    up: np.ndarray  # (3,) the best guess at the direction against gravity
    up_slack_rad: float  # how far off that may well be
    source: Source
    point_spacing_m: float = 0.0  # of the cloud that the views were drawn from, if they were
    is_metric: bool = True
    floor: np.ndarray | None = None  # (4,) the plane that the object stands on, once that is known
    stereo_error_m: float = 0.0  # the usual one, if its depth was measured by stereo

    @property
    def hole_m(self) -> float:
        """How wide a gap its depth may leave within one thing. A stereo window that spans an edge matches nothing."""
        return 30 * self.stereo_error_m

    def scaled(self, scale: float) -> "Capture":
        views = [
            replace(view.at(scaled(view.camera.T_world_camera, scale)), depth_m=view.depth_m * np.float32(scale))
            for view in self.views
        ]
        return replace(
            self,
            views=views,
            sensor_views=views,
            stereo_error_m=scale * self.stereo_error_m,
            source=replace(self.source, world_unit_m=scale * self.source.world_unit_m),
        )

    def moved(self, T_new_world: np.ndarray) -> "Capture":
        views = [view.moved(T_new_world) for view in self.views]
        sensor_views = (
            views if self.sensor_views is self.views else [view.moved(T_new_world) for view in self.sensor_views]
        )
        floor = None if self.floor is None else self.floor @ invert(T_new_world)
        return replace(self, views=views, sensor_views=sensor_views, up=rotate(T_new_world, self.up), floor=floor)

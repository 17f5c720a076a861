"""Where the cameras stand: all round an object, on a walk past its front, or at one corner."""

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.views import Camera
from kinetwin.model.twin import Twin

_SWEEP_RAD = np.radians(80)


def bounding_sphere(twin: Twin) -> tuple[np.ndarray, float]:
    """The centre and radius of all its states."""
    states = twin.states[:: 1 + len(twin.states) // 20]
    points = np.concatenate([mesh.vertices for state in states for mesh in twin.posed(state).values()])
    centre = (points.min(0) + points.max(0)) / 2
    return centre, float(rigid.length(points - centre).max())


def cameras_around(
    centre: np.ndarray, radius_m: float, count: int, side_px: int, heading_rad: float, lowest_z: float = -0.1
) -> list[Camera]:
    """With no heading, the first is at the object's front."""
    directions = rigid.sphere_directions(count, lowest_z, 0.9)
    heading_rad -= np.arctan2(directions[0, 1], directions[0, 0]) + 0.5
    return _facing(centre, radius_m, directions @ rigid.rotation([0, 0, heading_rad]).T, side_px, 24)


def cameras_passing(
    centre: np.ndarray, radius_m: float, count: int, side_px: int, pitch_rad: float = 0.45
) -> list[Camera]:
    times = np.linspace(-0.5, 0.5, count)
    heading, pitch = _SWEEP_RAD * times, pitch_rad + 0.15 * np.sin(2 * np.pi * times)
    directions = np.column_stack([np.cos(heading) * np.cos(pitch), np.sin(heading) * np.cos(pitch), np.sin(pitch)])
    return _facing(centre, radius_m, directions, side_px, 28)


def camera_at_corner(centre: np.ndarray, radius_m: float, side_px: int) -> Camera:
    return _facing(centre, 1.04 * radius_m, rigid.unit(np.array([[0.75, -0.5, 0.45]])), side_px, 24.5)[0]


def _facing(
    centre: np.ndarray, radius_m: float, directions: np.ndarray, side_px: int, half_field_deg: float
) -> list[Camera]:
    """Square views that the sphere just fills."""
    half_field_rad = np.radians(half_field_deg)
    eyes, focal = centre + radius_m / np.sin(half_field_rad) * directions, side_px / 2 / np.tan(half_field_rad)
    return [
        Camera(side_px, side_px, focal, focal, side_px / 2, side_px / 2, rigid.look_at(eye, centre)) for eye in eyes
    ]

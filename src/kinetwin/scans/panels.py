"""A door that shows its front in one state and only its back in the other.

Its one match lays front on back, which turns it about a hinge in the air. The same panel turned over
is on its real hinge, though little or no surface is then seen twice.
"""

from collections.abc import Iterator

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.motion import JointMotion, nearest_joint_motion

_THICKNESSES = 3, 7  # surfel spacings. Where neither its rim nor its handle is seen twice, the pivot has their error
_FACING_COSINE, _LEAST_FACE_SHARE = 0.9, 0.5
_ACROSS_COSINE = 0.1


def turned_over(motion: JointMotion, body: Surfels, spacing_m: float) -> Iterator[JointMotion]:
    """Yield hinges of the panel turned over, if the body is mostly one face, which lies along the hinge."""
    front = box_axes(body)[0]
    front = front * np.sign(np.sum(body.normals @ front))
    face = body.points[body.normals @ front > _FACING_COSINE]
    if (
        motion.type != "revolute"
        or abs(front @ motion.axis) > _ACROSS_COSINE
        or len(face) < _LEAST_FACE_SHARE * len(body)
    ):
        return
    frame = np.array([rigid.unit(np.cross(front, motion.axis)), motion.axis, front])
    middle = np.quantile(face @ frame.T, [0.01, 0.99], axis=0).mean(0)
    for thickness in _THICKNESSES:
        centre = np.linalg.solve(frame, [*middle[:2], np.median(face @ front) - thickness * spacing_m / 2])
        yield nearest_joint_motion("revolute", motion.T @ rigid.turn_about(centre, np.pi * motion.axis), centre)

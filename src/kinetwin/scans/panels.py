"""A door that shows its front in one state and only its back in the other.

Its one match lays front on back, which turns it about a hinge in the air. The same panel turned over
is on its real hinge, though little or no surface is then seen twice.
"""

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes
from kinetwin.kinematics.fitting import SurfacePair, fit, misfit, narrowing
from kinetwin.kinematics.motion import JointMotion, nearest_joint_motion
from kinetwin.kinematics.mount import Mount

_THICKNESS = 3  # surfel spacings. It is assumed, and the pivot is off by about its error
_LEAST_SEEN_TWICE = 0.1


def turned_over(motion: JointMotion, terms: list[SurfacePair], mount: Mount) -> JointMotion | None:
    """The hinge of the panel turned over, if it sits far better on the parent and free space allows it."""
    body, axes = terms[0].source, box_axes(terms[0].source)
    front = axes[0] * np.sign(np.sum(body.normals @ axes[0]))
    face = body.points[body.normals @ front > 0.9]
    if motion.type != "revolute" or abs(front @ motion.axis) > 0.1 or len(face) < 0.5 * len(body):
        return None
    frame = np.array([rigid.unit(np.cross(front, motion.axis)), motion.axis, front])
    middle = np.quantile(face @ frame.T, [0.01, 0.99], axis=0).mean(0)
    state = terms[0].target

    def flipped(thickness: float) -> JointMotion:
        centre = np.linalg.solve(frame, [*middle[:2], np.median(face @ front) - thickness * state.spacing_m / 2])
        return nearest_joint_motion("revolute", motion.T @ rigid.turn_about(centre, np.pi * motion.axis), centre)

    # Its rim or handle may be seen in both states, and then says how thick it is.
    scales_m = narrowing(state.spacing_m, state.finest_m, 8)
    fits = [fit(flipped(thickness), terms, scales_m) for thickness in (1, 3, 5, 7)]
    other = min(fits, key=lambda one: misfit(one, terms, state.tolerance_m))
    if min(term.target.probe(*term.placed(other.T)).matched.mean() for term in terms) < _LEAST_SEEN_TWICE:
        other = flipped(_THICKNESS)
    contradicted = max(
        term.target.probe(*term.placed(other.T), term.target.spacing_m).contradicted.mean() for term in terms
    )
    is_better = mount.placement(other, body, axes) > mount.placement(motion, body, axes) + 0.25
    return other if is_better and contradicted < 0.3 else None

"""Revolute or prismatic: fit both, and keep the better."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.kinematics.fitting import SurfacePair, fit, misfit, narrowing, slid_by_pattern
from kinetwin.kinematics.motion import OTHER_TYPE, FreeMotion, JointMotion, JointType, nearest_joint_motion

# A hinge far enough away imitates any slide, so it must stay near and earn its two extra parameters.
_HINGE_HANDICAP = 0.02
_FARTHEST_HINGE = 4  # in radii of the part


@dataclass(frozen=True)
class JointFits:
    motions: dict[JointType, JointMotion]
    costs: dict[JointType, float]  # `misfit`, with the hinge's handicap

    @property
    def best(self) -> JointType:
        return min(self.costs, key=lambda joint_type: self.costs[joint_type])

    def margin(self, joint_type: JointType) -> float:
        """How much better than the other this type fits."""
        return sum(self.costs.values()) - 2 * self.costs[joint_type]


def fit_both_types(start: JointMotion, terms: Sequence[SurfacePair], edges: np.ndarray) -> JointFits:
    state = terms[0].target
    body = np.concatenate([term.placed(start.T)[0] if term.backward else term.source.points for term in terms])
    centre = body.mean(0)
    scales_m = [*narrowing(0.7 * state.spacing_m, state.finest_m, 8), *[state.finest_m] * 4]
    fitted = fit(start.beside(centre), terms, scales_m, edges)
    fitted = slid_by_pattern(fitted, [term.thinned(600, np.random.default_rng(0)) for term in terms])
    free = fit(FreeMotion(fitted.T, centre), terms, scales_m[:8:2])  # finds the turn that a slide cannot show
    other = fit(nearest_joint_motion(OTHER_TYPE[start.type], free.T, centre), terms, scales_m[::2])
    motions = {motion.type: motion for motion in (fitted, other)}
    farthest_m = _FARTHEST_HINGE * np.linalg.norm(body - centre, axis=1).max()
    motions["revolute"] = _brought_within(motions["revolute"].beside(centre), centre, farthest_m)
    costs = {joint_type: misfit(motion, terms, state.tolerance_m) for joint_type, motion in motions.items()}
    costs["revolute"] += _HINGE_HANDICAP
    return JointFits(motions, costs)


def _brought_within(hinge: JointMotion, centre: np.ndarray, farthest_m: float) -> JointMotion:
    """A hinge that takes `centre` to the same place, and is about `farthest_m` from it at most."""
    shift = rigid.apply(hinge.T, centre) - centre
    least_angle = 2 * np.arcsin(min(np.linalg.norm(shift) / (2 * farthest_m), 1))
    if abs(hinge.travel) >= least_angle:
        return hinge
    turn = rigid.turn_about(centre, hinge.axis * np.copysign(least_angle, hinge.travel))
    return nearest_joint_motion("revolute", rigid.transform(translation=shift) @ turn, centre)

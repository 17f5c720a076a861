"""Fitting a joint of each type to a part's surface."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.surfels import Surfels
from kinetwin.kinematics.fitting import SurfacePair, fit, misfit, narrowing, shaken, slid_by_pattern
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.mechanism import Mechanism
from kinetwin.kinematics.motion import OTHER_TYPE, FreeMotion, JointMotion, nearest_joint_motion
from kinetwin.solver.adjustment import adjust
from kinetwin.solver.equations import Term
from kinetwin.solver.terms.priors import AlongEdges
from kinetwin.solver.terms.surfels import SurfelTerm
from kinetwin.structure.mount import Mount
from kinetwin.structure.priors import plausibility

Pairs = Sequence[Sequence[SurfacePair]]  # per state: a part's surface in the first and in that one, if it moved

_ROUGH_SURFELS, _FINE_SURFELS = 300, 1000  # per state
_ROUGH_RIM, _FINE_RIM = 4, 2  # surfel spacings. A motion that is a little off does not explain a part's edges
_STEPS, _DAMPING = 6, 1e-4
_INDEPENDENT_SURFELS = 100  # of a part. A sensor's errors are smooth
_PLACE_WORTH = 0.3  # of a plausible start, in `misfit`
_FARTHEST_HINGE = 4  # in radii of the part
_SAME_AXIS_COSINE, _SAME_HINGE = 0.98, 8  # the second is in surfel spacings


def both_types(
    link: Link,
    poses: np.ndarray,
    T_first_parent: np.ndarray,
    second: Observation,
    surface: Callable[[np.ndarray, int], tuple[Pairs, Surfels]],
    mount: Mount,
    rng: np.random.Generator,
) -> tuple[list[Link], Surfels]:
    """Return a part's joint as each type, and its surface.

    `second` is the state of its furthest travel, with its parent moved back to rest. `surface` takes poses and a rim.
    """
    state = int(np.abs(link.travels).argmax())
    pairs, body = surface(poses, _ROUGH_RIM)
    own, theirs = (pair.thinned(_ROUGH_SURFELS, rng) for pair in pairs[state])
    back = rigid.invert(T_first_parent[state])
    rough = [replace(own, target=second), replace(theirs, source=theirs.source.moved(back))]
    start, T, centre = link.at(link.travels[state]), back @ poses[state], body.points.mean(0)
    scales_m = narrowing(second.spacing_m, second.finest_m, _STEPS)

    def freed(T: np.ndarray) -> np.ndarray:
        """It finds the turn that a slide cannot show."""
        return fit(FreeMotion(T, centre), rough, scales_m).T

    if not np.allclose(start.T, T, rtol=0, atol=1e-9):  # it was found on another parent
        T = freed(T)
        starts = [nearest_joint_motion(joint_type, T, centre) for joint_type in OTHER_TYPE]
        start = min(starts, key=lambda one: misfit(one, rough, second.spacing_m))
    motion = _settled(start.beside(centre), rough, body, mount, scales_m)
    other = fit(nearest_joint_motion(OTHER_TYPE[motion.type], freed(motion.T), centre), rough, scales_m)

    links = [Link(0, one, link.travels * one.travel / link.travels[state]) for one in (motion, other)]
    pairs, fine_body = surface(Mechanism(T_first_parent, links).poses[1], _FINE_RIM)
    pairs = [[pair.thinned(_FINE_SURFELS, rng) for pair in both] for both in pairs]
    scales_m = narrowing(second.tolerance_m, second.finest_m, _STEPS)
    links = [adjusted(Mechanism(T_first_parent, [one]), [pairs], [mount.edges], scales_m)[0] for one in links]
    return [_brought_near(one, body.points) for one in links], fine_body if len(fine_body) > 3 else body


def adjusted(
    mechanism: Mechanism, surfaces: Sequence[Pairs], edges: Sequence[np.ndarray | None], scales_m: Sequence[float]
) -> list[Link]:
    """Return the links after a step at each scale. Each has its part's surface, and its parent's edges."""
    counts = [sum(len(pair.source) for both in pairs for pair in both) for pairs in surfaces]
    prior = AlongEdges(edges, [count / 2 / _INDEPENDENT_SURFELS * scales_m[-1] ** 2 for count in counts])
    for scale_m in scales_m:
        terms: list[Term] = [SurfelTerm(part, pairs, scale_m) for part, pairs in enumerate(surfaces, 1)]
        moved = adjust(mechanism, [*terms, prior], damping=_DAMPING).links
        links = zip(mechanism.links, moved, strict=True)  # a joint that was not seen to move has not
        mechanism = replace(
            mechanism, links=[replace(new, travels=new.travels * (old.travels != 0)) for old, new in links]
        )
    return mechanism.links


def shared_axis(link: Link, other: Link, spacing_m: float) -> Link | None:
    """Return one link with the travels of both, if their joints lie alike."""
    own, theirs = link.joint, other.joint
    apart_m = rigid.distance_to_line(theirs.pivot, own.pivot, own.axis) if own.type == "revolute" else 0
    if own.type != theirs.type or abs(own.axis @ theirs.axis) < _SAME_AXIS_COSINE or apart_m > _SAME_HINGE * spacing_m:
        return None
    return replace(link, travels=link.travels + np.sign(own.axis @ theirs.axis) * other.travels)


def _settled(
    start: JointMotion, terms: list[SurfacePair], body: Surfels, mount: Mount, scales_m: list[float]
) -> JointMotion:
    """Return the best of the fits from a few starts nearby. A panel can lock one rib off, or askew."""
    axes, starts = box_axes(body), [start]
    if mount.edges is not None:
        cosines = mount.edges @ start.axis
        edge = int(np.abs(cosines).argmax())
        straight = replace(start, axis=mount.edges[edge] * np.sign(cosines[edge]))
        starts = [shaken(start, terms, axes[1:]), straight.scaled(abs(cosines[edge]) ** (start.type == "prismatic"))]

    def cost(one: JointMotion) -> float:
        place = plausibility(mount.doubts(one, body.points, axes))
        return misfit(one, terms, terms[0].target.tolerance_m) - _PLACE_WORTH * place

    return slid_by_pattern(min((fit(one, terms, scales_m) for one in starts), key=cost), terms)


def _brought_near(link: Link, points: np.ndarray) -> Link:
    """Return a hinge that is near enough to be one, and takes the part's middle to the same place."""
    centre, furthest = points.mean(0), link.travels[np.abs(link.travels).argmax()]
    joint = link.at(furthest).beside(centre)
    shift = rigid.apply(joint.T, centre) - centre
    farthest_m = _FARTHEST_HINGE * rigid.length(points - centre).max()
    least_rad = 2 * np.arcsin(min(np.linalg.norm(shift) / (2 * farthest_m), 1))
    if joint.type == "revolute" and abs(furthest) < least_rad:
        turn = rigid.turn_about(centre, joint.axis * np.copysign(least_rad, furthest))
        joint = nearest_joint_motion("revolute", rigid.transform(translation=shift) @ turn, centre)
    return replace(link, joint=joint, travels=link.travels * joint.travel / furthest)

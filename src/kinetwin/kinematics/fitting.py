"""Gauss-Newton fitting of a motion to the surfaces and free space of two states."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from kinetwin.compute import kernel
from kinetwin.geometry.boxes import box_axes, commonest_direction
from kinetwin.geometry.observation import AGREEING_COSINE, THICKEST_PANEL, Observation, Probe
from kinetwin.geometry.rigid import apply, correlation, dot, invert, rotate, transform, unit
from kinetwin.geometry.surfels import FEWEST_SURFELS, Surfels
from kinetwin.kinematics.motion import JointMotion, Motion, nearest_joint_motion

AnyMotion = TypeVar("AnyMotion", bound=Motion)

_OUTLINE_WEIGHT = 0.3
_THINNESS = 0.003  # the weight of a panel's having no thickness, against its faces' being parallel
_CLEAR_GAIN, _FAINTEST_MARK = 0.1, 0.01  # in correlation, and in brightness
_FACE_COSINE = 0.95
_FEWEST_MARKED = 100  # surfels


@dataclass(frozen=True)
class SurfacePair:
    """Surface of one state that the motion, or its inverse if `backward`, should lay onto another."""

    source: Surfels
    target: Observation
    backward: bool = False
    is_one_sided: bool = False  # the other state shows the other face of its panel

    def thinned(self, count: int, rng: np.random.Generator) -> "SurfacePair":
        return replace(self, source=self.source[self.source.sample(count, rng)])

    def placed(self, T: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        T = invert(T) if self.backward else T
        return apply(T, self.source.points), rotate(T, self.source.normals)

    def likeness(self, evidence: Probe) -> np.ndarray:
        """Per surfel: 0 without a match, else up to 1 by colour. Brightness counts less, as light shifts on a part."""
        own, theirs = np.log(self.source.colours + 0.1), np.log(self.target.surfels.colours[evidence.target] + 0.1)
        difference = own - theirs
        difference -= 0.7 * difference.mean(1, keepdims=True)
        return evidence.matched * (0.5 + 0.5 * np.exp(-dot(difference, difference) / 0.3**2))


def narrowing(start_m: float, end_m: float, steps: int) -> list[float]:
    """Scales for `fit` that tighten from a rough start to the noise."""
    return list(np.geomspace(max(start_m, end_m), end_m, steps))


def fit(motion: AnyMotion, terms: Sequence[SurfacePair], scales_m: Sequence[float]) -> AnyMotion:
    """Return a proposal after a step at each scale. Surface further from its match than the scale counts for little."""
    for scale_m in scales_m:
        motion = motion.stepped(_step(*normal_equations(motion, terms, scale_m)))
    return motion


def _step(hessian: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    damping = 1e-4 * hessian.diagonal() + 1e-9 * hessian.trace() + 1e-30
    return np.linalg.solve(hessian + np.diag(damping), -gradient)


def misfit(motion: Motion, terms: Sequence[SurfacePair], scale_m: float) -> float:
    """A robust cost per surfel: 0 on the other state's surface, 1 where that hides it, 2 in its free space."""
    costs = []
    for term in terms:
        points, normals = term.placed(motion.T)
        gaps_m = term.target.gaps_m(points, normals, 1.2 * term.target.spacing_m + scale_m)[1]
        cost = 1 - 1 / (1 + (gaps_m / scale_m) ** 2)
        apart = gaps_m > term.target.tolerance_m
        cost[apart] += term.target.is_empty_at(points[apart], normals[apart])
        costs.append(cost)
    return float(np.concatenate(costs).mean())


def shaken(motion: JointMotion, terms: Sequence[SurfacePair], directions: np.ndarray) -> JointMotion:
    """The best of the motion and its shifts along some directions. A framed or ribbed panel can lock one rib off."""
    state, centre = terms[0].target, motion.pivot
    shifts = [np.zeros(3)] + [d * n * state.spacing_m for d in directions for n in (-7, -5, -3, -1.5, 1.5, 3, 5, 7)]
    trials = [nearest_joint_motion(motion.type, motion.T @ transform(translation=shift), centre) for shift in shifts]
    return min(trials, key=lambda trial: misfit(trial, terms, 0.5 * state.spacing_m))


def slid_by_pattern(motion: JointMotion, terms: Sequence[SurfacePair]) -> JointMotion:
    """A panel shifted in its plane to where its markings agree, if they clearly do there and its shape allows it."""
    if not len(terms[0].source):
        return motion
    state, (across, *directions) = terms[0].target, box_axes(terms[0].source)
    # Faces differ in shade and handles in colour, so a blank panel would seem marked if they counted.
    normals = [term.placed(motion.T)[1] if term.backward else term.source.normals for term in terms]
    faces = [
        replace(one, source=one.source[np.abs(own @ across) > _FACE_COSINE])
        for one, own in zip(terms, normals, strict=True)
    ]

    def agreement(trial: JointMotion) -> float:
        pairs = []
        for term in faces:
            evidence = term.target.probe(*term.placed(trial.T))
            own, theirs = (
                term.source.colours[evidence.matched],
                term.target.surfels.colours[evidence.target[evidence.matched]],
            )
            pairs.append(np.array([theirs, own] if term.backward else [own, theirs]).mean(2))
        both = np.hstack(pairs)
        if both.shape[1] < _FEWEST_MARKED:
            return 0.0
        is_marked = np.ptp(np.quantile(both, [0.1, 0.9], axis=1), axis=0).min() > _FAINTEST_MARK
        return correlation(*(both - both.mean(1, keepdims=True))) if is_marked else 0.0

    for direction in directions:
        if (now := agreement(motion)) > 1 - _CLEAR_GAIN:
            break
        reach_m = 0.4 * np.ptp(terms[0].source.points @ direction)
        half = np.linspace(0, reach_m, int(np.clip(1.5 * reach_m / state.spacing_m, 2, 30)))[1:]
        shifts = np.outer([*half, *-half], direction)
        trials = [nearest_joint_motion(motion.type, motion.T @ transform(translation=s), motion.pivot) for s in shifts]
        score, best = max(zip(map(agreement, trials), trials, strict=True), key=lambda entry: entry[0])
        worsening = misfit(best, terms, state.tolerance_m) - misfit(motion, terms, state.tolerance_m)
        if score > max(now + _CLEAR_GAIN, 0.75) and worsening < 0.3 * (score - now):
            motion = best
    return motion


def normal_equations(motion: Motion, terms: Sequence[SurfacePair], scale_m: float) -> tuple[np.ndarray, np.ndarray]:
    """JᵀWJ and JᵀWr over the motion's parameters, with residuals in metres."""
    twists = motion.twists()
    system = np.zeros((twists.shape[1] + 1,) * 2)
    rows = [(term, _residuals(term, motion.T, scale_m)) for term in terms]
    rows += [(term, _back_to_back(term, motion.T, scale_m)) for term in terms if term.is_one_sided]
    for term, (points, directions, residuals, weights) in rows:
        if term.backward:  # the twists act in the frame that the motion leads to, where it is the target that moves
            points, directions = apply(motion.T, points), -rotate(motion.T, directions)
        _accumulate(system, np.ascontiguousarray(twists), points, directions, residuals, weights)
    return system[:-1, :-1], system[:-1, -1]


def _residuals(term: SurfacePair, T: np.ndarray, scale_m: float) -> tuple[np.ndarray, ...]:
    """Rows of point, direction, distance along it and weight: for planes, then for outlines."""
    target, spacing_m = term.target, term.target.spacing_m
    points, normals = term.placed(T)
    nearest = target.index.nearest(points, normals, 3 * (spacing_m + scale_m), AGREEING_COSINE)
    found = nearest >= 0
    points, normals, nearest = points[found], normals[found], nearest[found]
    offsets, between = points - target.surfels.points[nearest], unit(normals + target.surfels.normals[nearest])
    gaps = dot(offsets, between)
    along = offsets - gaps[:, None] * between
    weights = 1 / (1 + (gaps / scale_m) ** 2) ** 2
    plane_weights = weights / (1 + (_overhang_m(along, spacing_m) / (0.5 * spacing_m + scale_m)) ** 2) ** 2
    rows = (points, between, gaps, plane_weights), _outline(target, points, normals, along, weights, scale_m)
    return tuple(map(np.concatenate, zip(*rows, strict=True)))


def _back_to_back(term: SurfacePair, T: np.ndarray, scale_m: float) -> tuple[np.ndarray, ...]:
    """Return rows likewise, for a panel whose other face the target shows. They have one outline, and are parallel."""
    target, spacing_m = term.target, term.target.spacing_m
    points, normals = term.placed(T)
    across = commonest_direction(normals)[0] if len(normals) else np.zeros(3)
    across *= np.sign(np.sum(normals @ across))
    nearest = target.index.nearest(points, -normals, THICKEST_PANEL * spacing_m, AGREEING_COSINE)
    found = (nearest >= 0) & (normals @ across > _FACE_COSINE)
    points, normals, offsets = points[found], normals[found], points[found] - target.surfels.points[nearest[found]]
    if len(points) < FEWEST_SURFELS:
        return points[:0], normals[:0], np.empty(0), np.empty(0)
    directions, gaps = np.tile(across, (len(points), 1)), offsets @ across
    weights = 1 / (1 + ((gaps - np.median(gaps)) / (spacing_m + scale_m)) ** 2) ** 2
    # Taking off the mean row eliminates the thickness, which is not known.
    mean = [np.average(own, axis=0, weights=weights)[None] for own in (points, directions, gaps)]
    rows = (
        (points, directions, gaps, weights),
        (*mean, (_THINNESS - 1) * weights.sum(keepdims=True)),
        _outline(target, points, normals, offsets - gaps[:, None] * across, weights, scale_m),
    )
    return tuple(map(np.concatenate, zip(*rows, strict=True)))


def _outline(
    target: Observation, points: np.ndarray, normals: np.ndarray, along: np.ndarray, weights: np.ndarray, scale_m: float
) -> tuple[np.ndarray, ...]:
    """Return rows that pull back what sticks out past the target's outline, since a panel can slide in its plane.

    That outline must border free space. Elsewhere it is just the end of what was seen.
    """
    overhang = _overhang_m(along, target.spacing_m)
    out = np.flatnonzero((overhang > 0) & (weights > 0.2))
    out = out[target.is_empty_at(points[out] + target.spacing_m * unit(along[out]), normals[out])]
    weights = _OUTLINE_WEIGHT * weights[out] / (1 + (overhang[out] / (target.spacing_m + scale_m)) ** 2)
    return points[out], unit(along[out]), overhang[out], weights


def _overhang_m(along: np.ndarray, spacing_m: float) -> np.ndarray:
    return np.asarray(np.maximum(np.sqrt(dot(along, along)) - 0.6 * spacing_m, 0))


@kernel
def _accumulate(
    system: np.ndarray,
    twists: np.ndarray,
    points: np.ndarray,
    directions: np.ndarray,
    residuals: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Add [J r]ᵀ W [J r] to `system`."""
    size = len(system)
    row = np.empty(size)
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        u, v, w = directions[i, 0], directions[i, 1], directions[i, 2]
        for k in range(size - 1):
            turning = (y * w - z * v) * twists[0, k] + (z * u - x * w) * twists[1, k] + (x * v - y * u) * twists[2, k]
            row[k] = turning + u * twists[3, k] + v * twists[4, k] + w * twists[5, k]
        row[size - 1] = residuals[i]
        for j in range(size):
            for k in range(size):
                system[j, k] += weights[i] * row[j] * row[k]

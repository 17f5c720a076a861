"""Bringing the states into one frame, on the surface that stayed still."""

import logging
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter

from kinetwin.captures.capture import Capture
from kinetwin.compute import parallel_map
from kinetwin.errors import InputError
from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import box_axes
from kinetwin.geometry.observation import Observation
from kinetwin.geometry.pair_features import propose_transforms
from kinetwin.kinematics.fitting import SurfacePair, fit, misfit, narrowing
from kinetwin.kinematics.motion import FreeMotion
from kinetwin.scans.change import compare
from kinetwin.scans.discovery import discover
from kinetwin.scans.sampling import calibrate, observe
from kinetwin.scans.settings import Stages
from kinetwin.structure.priors import OF_THE_MOUNT, Doubt, plausibility

log = logging.getLogger(__name__)

Prior = Callable[[np.ndarray], float]

_GUESSES, _POLISHED, _RIVALS = 60, 10, 4
_VOTING_POINTS, _COARSE_SURFELS = 1000, 12_000
_LEAST_OVERLAP = 0.12
_TELLING = *OF_THE_MOUNT, Doubt.LONG_TRAVEL  # the others need finer surface than alignments are judged on


def in_one_frame(
    captures: list[Capture], rng: np.random.Generator, is_roughly_aligned: bool = False
) -> tuple[list[Capture], list[Observation]]:
    """The captures in the first one's world, and what each observed there."""
    first, *others = observe(captures)
    aligned, states = [captures[0]], [first]
    for capture, state in zip(captures[1:], others, strict=True):
        terms = _terms(first, state, 3000, rng)
        T = _nudged(terms)
        if not is_roughly_aligned and not _is_plainly_right(T, terms):
            T = _search([captures[0], capture], first, state, T, rng)
        is_moved = not np.array_equal(T, np.eye(4))
        aligned.append(capture.moved(T) if is_moved else capture)
        states.append(state.moved(T) if is_moved else state)
    calibrate(states, captures)
    return aligned, states


def _nudged(terms: list[SurfacePair]) -> np.ndarray:
    """The identity, or a slight correction of it if that fits clearly better."""
    state = terms[0].target
    given = FreeMotion(np.eye(4), state.surfels.points.mean(0))
    nudged = _polished(given, terms)
    gain = misfit(given, terms, state.tolerance_m) - misfit(nudged, terms, state.tolerance_m)
    shift_m = rigid.length(rigid.apply(nudged.T - given.T, terms[0].source.points)).mean()
    is_slight = shift_m < 2 * state.spacing_m and _lost(given.T, nudged.T, terms) < 0.02
    return nudged.T if gain > 0.02 and is_slight else given.T


def _is_plainly_right(T: np.ndarray, terms: list[SurfacePair]) -> bool:
    """Whether much surface matches, facing all ways. A floor alone matches in any level frame."""
    normals, matched = terms[0].source.normals, _matched(T, terms)
    common = normals[matched[0]]
    spread = np.linalg.eigvalsh(common.T @ common)[0] / np.linalg.eigvalsh(normals.T @ normals + np.eye(3))[0]
    return bool(max(one.mean() for one in matched) > 0.3 and spread > 0.15)


def _search(
    captures: list[Capture], first: Observation, second: Observation, T_given: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """T_first_second with no start."""
    spacing_m = first.spacing_m * np.sqrt(
        max(len(first.surfels), len(second.surfels), _COARSE_SURFELS) / _COARSE_SURFELS
    )
    coarse = first.coarser(spacing_m), second.coarser(spacing_m)
    terms = _terms(*coarse, 1500, rng)
    slack_rad = captures[0].up_slack_rad + captures[1].up_slack_rad

    def upright(T: np.ndarray) -> float:
        tilt_rad = np.arccos(np.clip(captures[0].up @ rigid.rotate(T, captures[1].up), -1, 1))
        return float(0.5 + 0.5 * np.exp(-((tilt_rad / slack_rad) ** 2)))

    ranked = _ranked_guesses(*coarse, terms, upright, rng)
    best, given_overlap = ranked[0][1], _overlap(T_given, terms)
    # A shared frame is believed even if a large part overlaps more, since it says which side is the base.
    # But matches that the best guess keeps as well, such as a floor's, are no sign of one.
    is_own = _lost(T_given, best, terms) > max(0.4 * given_overlap, 0.05)
    if given_overlap > _LEAST_OVERLAP and (is_own or _overlap(best, terms) < given_overlap + 0.1):
        return T_given
    if _overlap(best, terms) < _LEAST_OVERLAP:
        raise InputError(
            f"{captures[0].name} and {captures[1].name} do not overlap: at best {_overlap(best, terms):.0%} of their"
            " surface matches. Scan the same side of the same object in both states"
        )

    log.info("Aligning the states")
    rivals: list[np.ndarray] = []
    for score, T in ranked:
        is_distinct = all(rigid.angle_of(other.T @ T) > 0.4 for other in rivals)
        if is_distinct and score / upright(T) >= 0.55 * ranked[0][0] and len(rivals) < _RIVALS:
            rivals.append(T)
    if len(rivals) == 1:
        return _best_nearby(rivals[0], [], first, second, rng)
    # A shut box fits itself many ways, but only one of them lets the moved surface fit too.
    T, *of_parts = max((_explained(*coarse, rival, upright, rng) for rival in rivals), key=lambda one: one[0])[1]
    return _best_nearby(T, of_parts, first, second, rng)


def _best_nearby(
    T: np.ndarray, of_parts: list[np.ndarray], first: Observation, second: Observation, rng: np.random.Generator
) -> np.ndarray:
    """Flat faces slide on each other and catch at every step in the surface, so try along each of their axes."""
    many = _terms(first, second, 3000, rng)
    for T_part in of_parts:  # or a lid that is nearly shut would be laid onto the base
        elsewhere = zip(many, _matched(T_part, many), _matched(T, many), strict=True)
        many = [replace(term, source=term.source[still | ~moving]) for term, moving, still in elsewhere]
    few = [term.thinned(500, rng) for term in many]
    centre = first.surfels.points.mean(0)
    T = _polished(FreeMotion(T, centre), few).T
    shifts_m = np.linspace(-0.5, 0.5, 41) * rigid.length(first.surfels.points - centre).max()
    starts = []
    for axis in box_axes(first.surfels):
        line = [rigid.transform(translation=shift_m * axis) @ T for shift_m in shifts_m]
        scores = np.array([_score([one], few, slack_m=0.5 * (shifts_m[1] - shifts_m[0])) for one in line])
        starts += [(scores[i], line[i]) for i in np.flatnonzero(scores == maximum_filter(scores, 3)) if shifts_m[i]]
    best = [T, *(start for _, start in sorted(starts, key=lambda start: -start[0])[:3])]
    polished = parallel_map(lambda start: _polished(FreeMotion(start, centre), many).T, best)
    return max(polished, key=lambda one: _score([one], many))


def _ranked_guesses(
    first: Observation, second: Observation, terms: list[SurfacePair], upright: Prior, rng: np.random.Generator
) -> list[tuple[float, np.ndarray]]:
    """Distinct transforms with their scores, best first."""
    spacing_m, centre = first.spacing_m, first.surfels.points.mean(0)
    step_m = spacing_m * np.sqrt(max(len(first.surfels), len(second.surfels), _VOTING_POINTS) / _VOTING_POINTS)
    source, target = (state.surfels.merged(step_m) for state in (second, first))
    source, target = (surfels[surfels.sample(_VOTING_POINTS, rng)] for surfels in (source, target))

    def settled(guesses: list[np.ndarray], some: list[SurfacePair], start_m: float) -> list[tuple[float, np.ndarray]]:
        scales_m = narrowing(start_m, 0.4 * start_m, 8)
        fitted = parallel_map(lambda T: fit(FreeMotion(T, centre), some, scales_m).T, guesses)
        kept: list[tuple[float, np.ndarray]] = []
        for entry in sorted(((_score([T], some) * upright(T), T) for T in fitted), key=lambda e: -e[0]):
            if all(
                np.linalg.norm(rigid.apply(entry[1] - T, source.points), axis=1).max() > 2 * step_m for _, T in kept
            ):
                kept.append(entry)
        return kept

    guesses = propose_transforms(source, target, step_m, _GUESSES, upright)
    rough = settled(guesses, [term.thinned(200, rng) for term in terms], step_m)
    return settled([T for _, T in rough[:_POLISHED]], terms, spacing_m)


def _explained(
    first: Observation, second: Observation, T: np.ndarray, upright: Prior, rng: np.random.Generator
) -> tuple[float, list[np.ndarray]]:
    """An alignment's score once parts may move, at a price each; and one on each part, the likeliest base first."""
    second = second.moved(T)
    found = discover([compare(first, second)], Stages(), None, rng, rounds=1).parts
    terms, motions = _terms(second, first, 3000, rng), [np.eye(4), *(part.poses[1] for part in found)]
    prices = np.cumsum(
        [
            0,
            *(
                0.02 + 0.15 * (1 - plausibility({doubt: part.doubts.get(doubt, 0) for doubt in _TELLING}))
                for part in found
            ),
        ]
    )
    scores = [_score(motions[: count + 1], terms) - price for count, price in enumerate(prices)]
    # The base is the side of a joint that stays upright or, failing that, the one that shows more.
    bases = [(rigid.invert(motion) @ T, _score([motion], terms)) for motion in motions[: np.argmax(scores) + 1]]
    bases.sort(key=lambda base: -upright(base[0]) - 0.2 * base[1])
    T, share = bases[0]
    return upright(T) * (max(scores) + 0.1 * share), [base[0] for base in bases]


def _terms(first: Observation, second: Observation, count: int, rng: np.random.Generator) -> list[SurfacePair]:
    return [
        SurfacePair(second.surfels, first).thinned(count, rng),
        SurfacePair(first.surfels, second, True).thinned(count, rng),
    ]


def _polished(motion: FreeMotion, terms: list[SurfacePair]) -> FreeMotion:
    state = terms[0].target
    return fit(motion, terms, narrowing(state.spacing_m, 0.5 * state.tolerance_m, 10))


def _matched(T: np.ndarray, terms: list[SurfacePair]) -> list[np.ndarray]:
    return [term.target.probe(*term.placed(T)).matched for term in terms]


def _overlap(T: np.ndarray, terms: list[SurfacePair]) -> float:
    """The greater share of either state that lies on the other."""
    return float(max(matched.mean() for matched in _matched(T, terms)))


def _lost(T_before: np.ndarray, T_after: np.ndarray, terms: list[SurfacePair]) -> float:
    """The share of surface that matched before, and lies in free space after."""
    after = [term.target.probe(*term.placed(T_after)).contradicted for term in terms]
    return float(max(np.mean(was & now) for was, now in zip(_matched(T_before, terms), after, strict=True)))


def _score(transforms: list[np.ndarray], terms: list[SurfacePair], slack_m: float = 0.0) -> float:
    """0 to 1: matches of like colour count for, and free space against. Each surfel takes its best transform."""
    scores = []
    for term in terms:
        evidence = [term.target.probe(*term.placed(T), slack_m) for T in transforms]
        scores.append(np.max([term.likeness(one) - 0.3 * one.contradicted for one in evidence], axis=0).mean())
    return float(max(np.mean(scores) + 0.1, 0.0) / 1.1)

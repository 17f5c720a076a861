"""The moving part: every hinge and slide on every visible face is tried, and the one that explains most is taken."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from kinetwin.compute import parallel_map
from kinetwin.geometry import rigid
from kinetwin.geometry.boxes import Box
from kinetwin.geometry.views import Camera
from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import JointMotion, JointType
from kinetwin.photosets.boxes.annealing import HINGE, MOST_TURN_RAD, THICKNESS, VALUES, annealed, corners
from kinetwin.photosets.boxes.changes import Changes
from kinetwin.structure.candidates import Candidate, Evidence
from kinetwin.structure.search import Search
from kinetwin.structure.verdict import judged_links

log = logging.getLogger(__name__)

DISTANCE_M = 1.5  # assumed, from the camera to the part
_SEARCHED_PHOTOS = 6
_ROUNDS = (3, 3000, 10, 0.01), (2, 6000, 5, 0.004), (1, 10_000, 2, 0.001)  # tries, steps, those kept, first heat
_LEAST_LEFT, _SHUT_WORTH = 0.1, 0.03  # as shares of all the change
_CHANCE_GAIN, _SECOND_GAIN = 0.1, 0.3  # as shares of what is left of it
_CHANGE_WEIGHT = 100.0  # in blocks
_LEAST_CHANGE = 0.004  # of the object's pixels


@dataclass(frozen=True)
class BoxPart:
    """In the camera's frame, and shut."""

    type: JointType
    face: np.ndarray  # (4, 4) T_camera_face, which may mirror
    shape: np.ndarray  # as `annealing` has it
    gain: float = 0.0  # the share of the change that it explains

    @property
    def values(self) -> np.ndarray:
        return self.shape[VALUES:]

    @property
    def box(self) -> Box:
        return Box(np.eye(3), np.array([*self.shape[:4], 0, self.shape[THICKNESS]]).reshape(3, 2).T).moved(self.face)

    @property
    def joint(self) -> JointMotion:
        outward, _, normal = self.face[:3, :3].T
        hinge = np.array([self.shape[0], self.shape[2:4].mean(), self.shape[HINGE] * self.shape[THICKNESS]])
        return JointMotion(
            self.type,
            np.cross(outward, normal) if self.type == "revolute" else normal,
            rigid.apply(self.face, hinge),
            0,
        )

    def covered(self, camera: Camera) -> np.ndarray:
        """(K, H, W) bool."""
        masks, points = np.zeros((len(self.values), camera.height, camera.width), np.uint8), np.empty((8, 3))
        for mask, value in zip(masks, self.values, strict=True):
            corners(self.shape, value, self.type == "revolute", points)
            pixels = np.nan_to_num(camera.project(rigid.apply(self.face, points))) - 0.5
            cv2.fillConvexPoly(mask, cv2.convexHull((16 * pixels).astype(np.int32)), 1, shift=4)
        return masks > 0


@dataclass(frozen=True, eq=False, kw_only=True)
class _BoxCandidate(Candidate):
    part: BoxPart

    @staticmethod
    def of(part: BoxPart, origin: object, rival: "_BoxCandidate | None" = None) -> "_BoxCandidate":
        link, poses = Link(0, part.joint, part.values), part.joint.at_each(part.values)
        return _BoxCandidate(link=link, poses=poses, is_fitted=True, rival=rival, origin=origin, part=part)


class _BoxEvidence(Evidence[_BoxCandidate]):
    """All that changes between the photos is one block, since a box pays for covering what stays as well."""

    weights, base_fits = np.array([_CHANGE_WEIGHT]), np.array([_CHANCE_GAIN])

    def fits(self, candidate: _BoxCandidate) -> np.ndarray:
        return np.array([candidate.part.gain])


def find_part(changes: Changes, axes: np.ndarray, rng: np.random.Generator) -> tuple[BoxPart, Link] | None:
    """Return the part, and its joint as it was judged."""
    photos = changes.most_unlike(_SEARCHED_PHOTOS)
    annealer = _Annealer(changes.camera, changes.table(photos), rng)
    if annealer.whole < _LEAST_CHANGE * changes.masks[0].sum():
        return None
    both = [_in_every_photo(one, changes, photos, rng) for one in annealer.best_of_each_type(axes)]
    search, of, origin = Search(_BoxEvidence(), 1), _BoxCandidate.of, object()
    if not search.offer(of(one, origin, of(other, origin)) for one, other in (both, both[::-1])):
        return None
    (link,), part = judged_links(search), search.parts[0].part
    rest = _Annealer(changes.camera, changes.table(photos, part.covered(changes.camera)), rng)
    if rest.whole >= _LEAST_LEFT * annealer.whole and rest.best_of_each_type(axes)[0].gain >= _SECOND_GAIN:
        log.warning("Something else seems to move too, and boxes are fitted to one part. Move one, or film the object")
        link = replace(link, support=link.support.weakened("something else seems to move too"))
    return part, link


def settled(part: BoxPart, changes: Changes, rng: np.random.Generator) -> BoxPart:
    """On the face that it shuts on. In doubt, the least open photo shows it shut."""
    photos = sorted({*changes.most_unlike(_SEARCHED_PHOTOS), int(part.values.argmin())})
    annealer = _Annealer(changes.camera, changes.table(photos), rng)
    values, heats = part.values[photos].clip(0, MOST_TURN_RAD - 0.01), np.geomspace(0.001, 5e-5, 6000)
    ajar, shut = (
        replace(part, shape=np.r_[part.shape[:VALUES], own]) for own in (values, values * (values > values.min()))
    )
    free = [index for index in range(len(shut.shape)) if index != VALUES + values.argmin()]
    ajar, shut = annealer.annealed(ajar, rng, heats), annealer.annealed(shut, rng, heats, free)
    best = ajar if ajar.gain > shut.gain + _SHUT_WORTH else shut
    return replace(_in_every_photo(best, changes, photos, rng), gain=part.gain)


@dataclass(frozen=True)
class _Annealer:
    camera: Camera
    table: np.ndarray
    rng: np.random.Generator

    @cached_property
    def whole(self) -> float:
        """The cost with no part."""
        return float(self.table[..., 0].sum()) + 1e-9

    @property
    def size_m(self) -> float:
        return DISTANCE_M * max(self.camera.width / self.camera.fx, self.camera.height / self.camera.fy)

    def best_of_each_type(self, axes: np.ndarray) -> list[BoxPart]:
        """The better first."""
        changed = self.table[..., 0].ravel().astype(float)
        rows, columns = np.divmod(self.rng.choice(len(changed), 500, p=changed / changed.sum()), self.camera.width)
        rays = self.camera.unproject(rows, columns, np.ones(len(rows)))
        centre = DISTANCE_M * np.median(rays, axis=0)
        parts = []
        for a, b, normal in (np.roll(axes * -np.sign(axes @ centre)[:, None], turn, axis=0) for turn in range(3)):
            for index, plane in enumerate([(a, b), (a, b), (-a, b), (b, a), (-b, a)]):  # a slide, and four hinges
                kind: JointType = "revolute" if index else "prismatic"
                face = rigid.transform(np.column_stack([*plane, normal]), centre)
                parts += [self._drawn(kind, face, rays) for _ in range(_ROUNDS[0][0])]
        for index, (tries, steps, kept, heat) in enumerate(_ROUNDS):
            parts = parts * (tries if index else 1)
            runs = zip(parts, self.rng.spawn(len(parts)), strict=True)
            parts = parallel_map(lambda run: self.annealed(*run, np.geomspace(heat, 5e-5, steps)), runs)  # noqa: B023
            parts.sort(key=lambda one: -one.gain)
            other = next(one for one in parts if one.type != parts[0].type)
            parts = [*[one for one in parts if one is not other][: kept - 1], other]
        return parts

    def annealed(
        self, part: BoxPart, rng: np.random.Generator, heats: np.ndarray, free: list[int] | None = None
    ) -> BoxPart:
        lens = self.camera
        P = np.array([[lens.fx, 0, lens.cx], [0, lens.fy, lens.cy], [0, 0, 1]]) @ part.face[:3]
        is_hinged, which = part.type == "revolute", np.array(free or range(len(part.shape)))
        shape, gain = annealed(self.table, P, part.shape, is_hinged, self.size_m, which, heats * self.whole, rng)
        return replace(part, shape=shape, gain=gain / self.whole)

    def _drawn(self, kind: JointType, face: np.ndarray, rays: np.ndarray) -> BoxPart:
        """At random, about where the change is on the face."""
        facing = np.minimum(rays @ face[:3, 2], -0.05)
        places = (rays * (face[:3, 3] @ face[:3, 2] / facing)[:, None] - face[:3, 3]) @ face[:3, :2]
        shares = np.add(self.rng.uniform(0, 0.4, (2, 2)), [0, 0.6])
        ends = [
            np.quantile(own, some).clip(-self.size_m / 2, self.size_m / 2)
            for own, some in zip(places.T, shares, strict=True)
        ]
        ends = np.add(ends, 0.02 * self.size_m * np.array([-1, 1])).ravel()
        count = int(self.table.shape[2]).bit_length() - 1
        values = self.rng.uniform(0, 1.5 if kind == "revolute" else 0.2 * self.size_m, count)
        return BoxPart(kind, face, np.array([*ends, 0.015 * self.size_m, 0.5, *values]))


def _in_every_photo(part: BoxPart, changes: Changes, photos: list[int], rng: np.random.Generator) -> BoxPart:
    """Each photo that was not searched is held against those that were."""
    values = dict(zip(photos, part.values, strict=True))
    for photo in sorted(set(range(len(changes.masks))) - set(photos)):
        table = changes.table([*photos, photo])
        start, last = replace(part, shape=np.r_[part.shape, part.values.mean()]), len(part.shape)
        annealer = _Annealer(changes.camera, table, rng)
        values[photo] = annealer.annealed(start, rng, np.geomspace(0.05, 5e-5, 1000), [last]).values[-1]
    return replace(part, shape=np.r_[part.shape[:VALUES], [values[photo] for photo in sorted(values)]])

"""The search and the support, on blocks whose fits are given."""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinetwin.kinematics.links import Link
from kinetwin.kinematics.motion import JointMotion
from kinetwin.structure.candidates import Candidate, Evidence
from kinetwin.structure.priors import Doubt
from kinetwin.structure.search import Search
from kinetwin.structure.verdict import judged_links, refusals


@dataclass(frozen=True, eq=False, kw_only=True)
class Given(Candidate):
    fits: np.ndarray


class Blocks(Evidence):
    weights, base_fits = np.full(4, 100.0), np.zeros(4)

    def fits(self, candidate):
        return candidate.fits

    def hung(self, candidate):
        return None


def part(*fits, kind="revolute", axis=(0, 0, 1), **more):
    link = Link(0, JointMotion(kind, np.array(axis, float), np.zeros(3), 0), np.array([0.0, 1]))
    return Given(link=link, poses=link.joint.at_each(link.travels), is_fitted=True, fits=np.array(fits), **more)


def searched(*candidates, most=None):
    search = Search(Blocks(), most)
    search.offer(candidates)
    return search


def test_a_second_fit_to_the_same_evidence_is_refused_though_it_fits_some_of_it_better():
    door, copy = part(0.9, 0.8, 0, 0), part(0.7, 0.9, 0, 0, axis=(1, 0, 0))
    assert searched(copy, door).parts == [door]


def test_a_motion_that_lays_parts_on_each_other_gives_way_to_their_own():
    both, one, other = part(0.7, 0.7, 0.7, 0.7), part(1, 1, 0, 0), part(0, 0, 1, 1)
    assert set(searched(both, one, other).parts) == {one, other}


def test_one_part_replaces_two_that_it_explains_as_well():
    search = searched(part(1, 0, 0, 0), part(0, 1, 0, 0))
    assert search.offer([whole := part(1, 1, 0, 0)])
    assert search.parts == [whole]


def test_a_doubt_decides_between_readings_but_is_no_veto():
    flipped = part(1, 1, 0, 0, axis=(1, 0, 0), doubts={Doubt.HINGE_IN_THE_AIR: 1})
    search = searched(flipped, door := part(0.6, 0.6, 0, 0))
    assert search.parts == [door]
    assert refusals(search) == ["A turn of 57°: its hinge is not where the part meets its parent."]
    (alone,) = judged_links(searched(flipped))
    assert alone.support.is_weak and Doubt.HINGE_IN_THE_AIR.reason in alone.support.doubts


@pytest.mark.parametrize(("slide_fit", "is_weak"), [(0.5, False), (0.88, True)])
def test_a_joint_is_weak_if_the_other_type_scores_nearly_as_well(slide_fit, is_weak):
    slide = part(slide_fit, slide_fit, 0, 0, kind="prismatic")
    (link,) = judged_links(searched(slide, part(0.9, 0.9, 0, 0, rival=slide)))
    assert (link.joint.type, link.rival.joint.type, link.support.is_weak) == ("revolute", "prismatic", is_weak)
    assert link.support.type_margin > 0 and link.rival.support.is_weak


def test_a_small_slide_is_believed_beside_a_parallel_one_only():
    drawer, small = part(1, 1, 1, 0, kind="prismatic"), part(0, 0, 0, 0.025, kind="prismatic")
    assert len(searched(drawer, small).parts) == 2
    assert searched(drawer, part(*small.fits, kind="prismatic", axis=(1, 0, 0))).parts == [drawer]


def test_a_child_brings_its_parent_and_stays_on_a_better_fit_of_it():
    inner = part(0.5, 0, 0, 0)
    search = searched(part(0, 1, 1, 0, parent=inner))
    search.offer([better := replace(inner, fits=np.array([1.0, 0, 0, 0]))])
    assert [link.parent for link in judged_links(search)] == [0, 1]
    assert search.parts[1].parent is better


@given(st.integers(0, 2**32 - 1), st.integers(1, 3))
def test_the_search_keeps_to_its_limit_and_no_added_or_swapped_part_would_score_better(seed, most):
    rng = np.random.default_rng(seed)
    candidates = [part(*fits) for fits in rng.random((6, 4)) ** 3]
    search = searched(*candidates, most=most)
    assert len(search.parts) <= most
    for kept in search.parts, *combinations(search.parts, max(len(search.parts) - 1, 0)):
        for one in set(candidates) - set(search.parts) if len(kept) < most else ():
            assert search.score([*kept, one]) > search.score(search.parts) - 0.01


@pytest.mark.parametrize(("leeway", "count"), [(0, 0), (3.5, 1)])
def test_a_rough_candidate_that_is_just_short_of_paying_is_fitted_if_it_has_leeway(leeway, count):
    class Growing(Blocks):
        def fitted(self, candidate, others, is_open):
            return [replace(candidate, fits=np.array([fit, 0, 0, 0])) for fit in (0.9, 0.1)]

    search = Search(Growing())
    search.offer([replace(part(0.04, 0, 0, 0), is_fitted=False)], leeway)
    assert len(search.parts) == count


def test_a_parent_that_does_not_pay_goes_when_its_child_does():
    search = searched(child := part(0.6, 0, 0, 0, parent=(idle := part(0, 0, 0, 0))))
    assert search.parts == [idle, child]
    search.parts = [idle]
    search.candidates.remove(child)
    assert search.offer([]) and not search.parts

"""What a finished search says: each joint's support, and why other candidates were refused."""

from dataclasses import replace
from typing import cast

import numpy as np

from kinetwin.kinematics.links import Link
from kinetwin.kinematics.tree import Support
from kinetwin.structure.candidates import Candidate, Part
from kinetwin.structure.priors import Doubt, plausibility
from kinetwin.structure.search import Search

_NEARLY_AS_WELL = 0.025  # of a part's gain
_LEAST_WORTH = 1.75  # times its price
_LEAST_BELIEF = 0.4  # its blocks' mean fit, times its plausibility
_SAME_AXIS_COSINE, _SAME_TRAVEL = np.cos(np.radians(10)), 0.15  # the second is a share of the travel
_WORTH_TELLING, _MOST_REFUSALS = 0.15, 5  # the first is a share of the evidence that a doubt takes


def judged_links(search: Search[Part]) -> list[Link]:
    """Return the parts' links, numbered as in a mechanism, with their support and their rivals."""
    links = []
    for part in search.parts:
        parent = 1 + search.parts.index(part.ancestors[-1]) if part.parent else 0
        link = replace(part.link, support=_support(search, part), rival=None).on(parent)
        links.append(link.with_rival(part.rival.link.joint, part.rival.link.travels) if part.rival else link)
    return links


def refusals(search: Search[Part]) -> list[str]:
    """Return a sentence for each of the strongest motions that were proposed, and are no joint."""
    score, parts, told, sentences = search.score, search.parts, list(search.parts), list[str]()
    held, base = score.held(parts), search.evidence.base_fits
    for one in sorted(search.candidates, key=lambda one: (not one.is_fitted, -score.gain(score.fits[one], base))):
        price, alone = score.price(one, parts), score.gain(score.fits[one], base)
        if alone < price or any(other.origin is one.origin or _are_alike(one, other) for other in told):
            continue
        if score.gain(score.fits[one], held) < price:
            reason = "the joints above explain its evidence as well"
        elif score.gain(score.believed(one, parts), held) < price:
            reason = next(iter(_reasons(score.doubts(one, parts))), "it explains too little")
        elif len(parts) == search.most_joints:
            reason = "no more joints are allowed"
        else:
            reason = "another reading of it scores better" if one.is_fitted else "no joint that fits it pays its price"
        told.append(one)
        sentences.append(f"{_described(one.link)}: {reason}.")
    return list(dict.fromkeys(sentences))[:_MOST_REFUSALS]


def _support(search: Search[Part], part: Part) -> Support:
    score, others = search.score, [one for one in search.parts if one is not part]
    now, price, doubts = score(search.parts), score.price(part, search.parts), score.doubts(part, search.parts)
    without = [one for one in others if part not in one.ancestors]  # what it carries speaks for it too
    gain = max(score(without) - now + price, np.finfo(float).eps)
    other_type = cast("Part | None", part.rival)
    score.measure(filter(None, [other_type]))

    def shortfall(rival: Part | None) -> float:
        return (score([*without, rival]) - now) / gain if rival else 1

    rivals = [one for one in search.candidates if one.is_fitted and not _are_alike(one, part) and one not in others]
    owned = search.evidence.weights * np.maximum(score.believed(part, search.parts) - score.held(others), 0)
    share = float(owned @ score.fits[part] / owned.sum()) if owned.any() else 0.0
    weaknesses = {
        "another reading scores nearly as well": min(map(shortfall, [other_type, *rivals])) < _NEARLY_AS_WELL,
        "little speaks for it": gain < _LEAST_WORTH * price,
        "it fits loosely": share * plausibility(doubts) < _LEAST_BELIEF,
    }
    return Support(
        matched_share=round(share, 3),
        type_margin=round(float(np.clip(2 * shortfall(other_type), -2, 2)), 3),
        is_weak=any(weaknesses.values()),
        worth=float(f"{gain / price:.2g}"),
        doubts=(*_reasons(doubts), *(reason for reason, holds in weaknesses.items() if holds)),
    )


def _are_alike(one: Candidate, other: Candidate) -> bool:
    own, theirs = one.link, other.link
    spans = [np.nanmax(link.travels) - np.nanmin(link.travels) for link in (own, theirs)]
    return bool(
        own.joint.type == theirs.joint.type
        and (one.parent and one.parent.origin) is (other.parent and other.parent.origin)
        and abs(own.joint.axis @ theirs.joint.axis) > _SAME_AXIS_COSINE
        and np.ptp(spans) <= _SAME_TRAVEL * max(spans)
    )


def _reasons(doubts: dict[Doubt, float]) -> list[str]:
    """Return those that matter, the gravest first."""
    shares = {doubt.reason: doubt.share * degree for doubt, degree in doubts.items()}
    return sorted((reason for reason in shares if shares[reason] > _WORTH_TELLING), key=lambda one: -shares[one])


def _described(link: Link) -> str:
    """Lengths are left out, since the twin may yet be scaled."""
    turn_deg = np.degrees(np.nanmax(link.travels) - np.nanmin(link.travels))
    return f"A turn of {turn_deg:.0f}°" if link.joint.type == "revolute" else "A slide"

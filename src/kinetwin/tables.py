"""The tables that end a command."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from kinetwin.kinematics.tree import Support
from kinetwin.model.twin import Twin
from kinetwin.units import amount, deviations

if TYPE_CHECKING:
    from kinetwin.batches.jobs import Outcome
    from kinetwin.checking import Check, JointCheck
    from kinetwin.evaluation.joints import JointError
    from kinetwin.evaluation.pipeline import Evaluation
    from kinetwin.inspection import Inspection

_AGAIN = {
    "video": "The video hardly determines a WEAK joint. Film again from the side, and open that part slowly and fully.",
    "photos": "A WEAK joint fits the photos poorly. Check the report, and take them again from a corner, or film it.",
}


def print_joints(twin: Twin) -> None:
    rows = [
        [
            joint.name,
            joint.type,
            joint.parent,
            " ".join(f"{round(value, 2) + 0:5.2f}" for value in joint.axis),
            amount(joint.type, joint.upper - joint.lower, 1),
            deviations(joint.support),
            _support(joint.support),
        ]
        for joint in twin.joints
    ]
    _print(["joint", "type", "parent", "axis", "range", "std", "support"], rows)
    if not twin.is_metric:
        print("The scale is assumed. Set the real one with `kinetwin edit TWIN --size METRES`.")
    if twin.is_shape_assumed:
        print("The shape is assumed. To have it measured, film a walk past the object while it is opened.")
    if twin.source in _AGAIN and any(joint.support and joint.support.is_weak for joint in twin.joints):
        print(_AGAIN[twin.source])


def print_errors(errors: "list[JointError]") -> None:
    rows = [
        [
            error.true or "",
            error.found or "",
            f"{error.axis_deg:.3f}°",
            "" if error.pivot_m is None else f"{1000 * error.pivot_m:.2f} mm",
            amount(error.type, error.travel, 3),
            (error.fault or "").upper(),
        ]
        for error in errors
    ]
    _print(["true joint", "found as", "axis error", "pivot error", "travel error", ""], rows)
    found, true = sum(bool(error.found) for error in errors), sum(bool(error.true) for error in errors)
    print(f"Found {found} joints; the truth has {true}.")


def print_evaluation(evaluation: "Evaluation") -> None:
    print_errors(evaluation.joints)
    rows = [
        ["" if index else paper, name, f"{value:.4g}"]
        for paper, table in evaluation.papers.items()
        for index, (name, value) in enumerate(table.items())
    ]
    _print(["as in", "measure", "value"], rows)
    if evaluation.is_aligned:
        print("The twin was first laid on the truth, with a free scale.")


def print_outcomes(outcomes: "list[Outcome]") -> None:
    if failed := [[outcome.name, outcome.message] for outcome in outcomes if outcome.status == "failed"]:
        _print(["failed", "because"], failed)
    counts = Counter(outcome.status for outcome in outcomes)
    print(f"{counts['made']} made, {counts['kept']} kept from before, {counts['failed']} failed.")


def print_check(check: "Check") -> None:
    def verdict(joint: "JointCheck") -> str:
        faults = ["DRIFTS"] * joint.drifts + [f"JAMS on {joint.obstacle or 'its own friction'}"] * joint.jams
        return ", ".join(faults) or (f"ok once {joint.obstacle} is open" if joint.needs_others_open else "ok")

    rows = [
        [
            one.name,
            amount(one.type, one.drift, 2),
            f"{one.reach:.0%}",
            f"{1000 * one.penetration_m:.1f} mm",
            verdict(one),
        ]
        for one in check.joints
    ]
    _print(["joint", "drift in 2 s", "driven through", "penetration", ""], rows)
    print(f"At rest the parts penetrate by {1000 * check.penetration_m:.1f} mm.")


def print_inspection(inspection: "Inspection") -> None:
    def text(value: object) -> str:
        return ", ".join(map(str, value)) if isinstance(value, tuple) else str(value)

    facts = {
        key: value
        for key, value in vars(inspection).items()
        if value not in (None, ()) and key not in ("path", "advice")
    }
    _print(["", inspection.path], [[key, text(value)] for key, value in facts.items()])
    print("\n".join(inspection.advice) or "Nothing needs recording again.")


def _support(support: Support | None) -> str:
    return "" if support is None else f"{support.matched_share:.0%}" + (" WEAK" if support.is_weak else "")


def _print(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(
        *(Column(Text(heading), overflow="fold") for heading in headings),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 1, 0, 0),
    )
    for row in rows:
        table.add_row(*map(Text, row))  # names are text, not markup
    Console().print(Padding(table, (1, 0), expand=False))

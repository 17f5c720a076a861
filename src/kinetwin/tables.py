"""The tables that end a command."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from kinetwin.evaluation import JointError
from kinetwin.kinematics.tree import Support
from kinetwin.twin.model import Twin
from kinetwin.units import amount

if TYPE_CHECKING:
    from kinetwin.inspection import Inspection
    from kinetwin.physics.checking import Check, JointCheck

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
            _support(joint.support),
        ]
        for joint in twin.joints
    ]
    _print(["joint", "type", "parent", "axis", "range", "support"], rows)
    if not twin.is_metric:
        print("The scale is assumed. Set the real one with `kinetwin edit TWIN --size METRES`.")
    if twin.is_shape_assumed:
        print("The shape is assumed. To have it measured, film a walk past the object while it is opened.")
    if twin.source in _AGAIN and any(joint.support and joint.support.is_weak for joint in twin.joints):
        print(_AGAIN[twin.source])


def print_errors(errors: dict[str, JointError | None], found: int) -> None:
    rows = [
        [name, "not found"]
        if error is None
        else [
            name,
            error.found,
            f"{error.axis_deg:.3f}°",
            "" if error.pivot_m is None else f"{1000 * error.pivot_m:.2f} mm",
            amount(error.type, error.travel, 3),
        ]
        for name, error in errors.items()
    ]
    _print(["true joint", "found as", "axis error", "pivot error", "travel error"], rows)
    print(f"Found {found} joints; the truth has {len(errors)}.")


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
        key: value for key, value in vars(inspection).items() if value is not None and key not in ("path", "advice")
    }
    _print(["", inspection.path], [[key, text(value)] for key, value in facts.items()])
    print("\n".join(inspection.advice) or "Nothing needs recording again.")


def _support(support: Support | None) -> str:
    return "" if support is None else f"{support.matched_share:.0%}" + (" WEAK" if support.is_weak else "")


def _print(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*(Column(Text(heading)) for heading in headings), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        table.add_row(*map(Text, row))  # names are text, not markup
    Console().print(table)

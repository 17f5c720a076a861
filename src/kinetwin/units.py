"""Joint values as people read and write them."""

import math
import re

from kinetwin.errors import InputError
from kinetwin.kinematics.motion import JointType
from kinetwin.kinematics.tree import Support

_UNITS = {
    "revolute": {"deg": math.radians(1), "°": math.radians(1), "rad": 1.0},
    "prismatic": {"mm": 0.001, "cm": 0.01, "m": 1.0},
}


def amount(joint_type: JointType, value: float, digits: int = 1) -> str:
    return f"{math.degrees(value):.{digits}f}°" if joint_type == "revolute" else f"{1000 * value:.{digits}f} mm"


def deviations(support: Support | None) -> str:
    """Return the standard deviations of an axis's direction and of a hinge's place, where they are known."""
    if support is None or support.axis_std_deg is None:
        return ""

    def rough(value: float, least: float) -> str:
        return f"{float(f'{max(value, least):.1g}'):g}"

    place = "" if support.pivot_std_m is None else f" {rough(1000 * support.pivot_std_m, 0.1)} mm"
    return f"{rough(support.axis_std_deg, 0.01)}°{place}"


def parse_amount(joint_type: JointType, text: str) -> float:
    """Radians or metres, from such as `90deg` or `250 mm`. Only 0 needs no unit."""
    units = _UNITS[joint_type]
    match = re.fullmatch(r"\s*([-+]?(?:\d+\.?\d*|\.\d+))\s*(\S*)\s*", text.lower())
    if not match or not (match[2] in units or (not match[2] and float(match[1]) == 0)):
        raise InputError(
            f"A {joint_type} joint's limit is a number with one of {', '.join(units)} after it, not {text!r}"
        )
    return float(match[1]) * units.get(match[2], 0.0)

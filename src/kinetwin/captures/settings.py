"""What a capture's files may leave unsaid."""

from dataclasses import dataclass

from kinetwin.errors import InputError


@dataclass(frozen=True)
class ReadSettings:
    depth_unit_m: float | None = None
    """Metres per unit of the depth images, if not the format's own."""
    intrinsics: str = ""
    """FX,FY,CX,CY in pixels, for a format that holds none, such as TUM."""

    def __post_init__(self) -> None:
        if self.depth_unit_m is not None and not 0 < self.depth_unit_m <= 1000:
            raise InputError(f"--depth-unit-m must be a positive number of metres, not {self.depth_unit_m}")
        listed_numbers("--intrinsics", self.intrinsics, "FX,FY,CX,CY")


def listed_numbers(option: str, text: str, form: str) -> list[float]:
    """As many as `form` names, or none for no text."""
    try:
        values = [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        values = []
    if text and (len(values) != len(form.split(",")) or not all(abs(value) < 1e9 for value in values)):
        raise InputError(f"{option} takes the numbers {form}, not {text!r}")
    return values

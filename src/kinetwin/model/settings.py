"""What a simulator needs to know that no capture shows."""

from dataclasses import dataclass, field

from kinetwin.errors import InputError


@dataclass(frozen=True)
class SimulationSettings:
    mass: float | None = None
    """Of the whole object, in kg. It overrules the density."""
    density: float = 500.0
    """In kg/m³."""
    free_base: bool = False
    """Whether the base can move, or is fixed to the world."""
    pieces: int = 32
    """The most convex collision pieces for a part. The base gets twice as many."""
    part_masses: dict[str, float] = field(default_factory=dict)
    """In kg, by part. They overrule the density, and `mass` scales them."""

    def __post_init__(self) -> None:
        for option, value, low, high in (
            ("--mass", self.mass, 0.001, 100_000),
            ("--density", self.density, 1, 25_000),
            ("--pieces", self.pieces, 1, 256),
        ):
            if value is not None and not low <= value <= high:
                raise InputError(f"{option} must be from {low} to {high}, not {value}")


def require_size(size_m: float) -> None:
    if not 0.005 <= size_m <= 50:
        raise InputError(f"--size is the longest side in metres, from 0.005 to 50, not {size_m}")

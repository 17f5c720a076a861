"""The options of a rendering, saved with its truth."""

from dataclasses import dataclass

from kinetwin.errors import InputError


@dataclass(frozen=True)
class SynthSettings:
    seed: int = 0
    """Chooses the object's proportions, its states and the world's frame."""
    views: int = 40
    """Per state, 1 to 1000."""
    size: int = 400
    """The side of an image in pixels, 32 to 2048."""
    clutter: bool = False
    """Stand the object on a floor among other things, with no masks."""
    unaligned: bool = False
    """Give each state a world of its own."""
    noise_mm: float = 0.0
    """The standard deviation of depth noise, 0 to 100."""
    frames: int = 0
    """Render one video of so many frames, up to 10,000, instead of two states."""
    photos: int = 0
    """Render so many cut-outs, up to 21, from one corner instead. Only the last joint moves."""
    blank: bool = False
    """Leave a video's surfaces plain, with no markings to follow. Those of scans and photos always are."""
    shadows: bool = False
    """Let the light cast shadows, in scans or a video."""
    arm: bool = False
    """Let an arm in a sleeve hold the part that moves, in a video with --clutter."""

    def __post_init__(self) -> None:
        for option, value, low, high in (
            ("--seed", self.seed, 0, 2**63),
            ("--views", self.views, 1, 1000),
            ("--size", self.size, 32, 2048),
            ("--noise-mm", self.noise_mm, 0, 100),
            ("--frames", self.frames, 0, 10_000),
            ("--photos", self.photos, 0, 21),
        ):
            if not low <= value <= high:
                raise InputError(f"{option} must be from {low} to {high}, not {value}")
        if self.photos and (self.frames or self.clutter or self.unaligned or self.noise_mm or self.shadows):
            raise InputError(
                "--photos renders cut-outs, so --frames, --clutter, --unaligned, --noise-mm and --shadows do not apply"
            )
        if self.arm and not (self.frames and self.clutter):
            raise InputError("--arm needs --frames and --clutter, since a mask would take it for the object")

"""A twin's collision shapes."""

from kinetwin.compute import parallel_map
from kinetwin.physics.clearance import cleared
from kinetwin.physics.decomposition import convex_pieces
from kinetwin.surfaces.hull import Hull
from kinetwin.twin.model import Twin

_CELL_SHARE = 0.007  # of the object's size: fine enough to leave the gap behind a handle open


def collision_pieces(twin: Twin, most: int) -> dict[str, list[Hull]]:
    """Up to `most` for each part, and twice that for the base."""

    def pieces(name: str) -> list[Hull]:
        return convex_pieces(twin.parts[name], _CELL_SHARE * twin.size_m, most * (2 if name == twin.base else 1))

    return cleared(dict(zip(twin.parts, parallel_map(pieces, twin.parts), strict=True)), twin)

"""A twin's collision shapes."""

from dataclasses import replace

from kinetwin.compute import parallel_map
from kinetwin.model.twin import Twin
from kinetwin.physics.clearance import cleared
from kinetwin.physics.decomposition import convex_pieces
from kinetwin.surfaces.hull import Hull

_CELL_SHARE = 0.007  # of the object's size: fine enough to leave the gap behind a handle open


def with_collision_pieces(twin: Twin) -> Twin:
    """Return the twin with pieces cut from its meshes, as many as its simulation settings allow."""
    most = twin.simulation.pieces

    def pieces(name: str) -> list[Hull]:
        return convex_pieces(twin.parts[name], _CELL_SHARE * twin.size_m, most * (2 if name == twin.base else 1))

    hulls = cleared(dict(zip(twin.parts, parallel_map(pieces, twin.parts), strict=True)), twin)
    return replace(twin, hulls={name: [hull.simplified() for hull in own] for name, own in hulls.items()})

"""The commands that work on a finished twin."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from kinetwin.cli.app import OtherOutput, TwinFolder, app
from kinetwin.errors import InputError, KinetwinError

if TYPE_CHECKING:
    from kinetwin.model.twin import Twin

command = app.command(group=Group("Use a twin", sort_key=1))


@command
def view(twin: TwinFolder, /, *, host: str = "127.0.0.1", port: int = 8080) -> None:
    """Show a twin in the browser, with a slider per joint, until Ctrl-C.

    Parameters
    ----------
    host
        The address to listen on. Anyone who can reach it sees the twin and its frames.
    port
        If it is taken, the next free one is used.
    """
    from kinetwin.storage.loading import load_twin
    from kinetwin.viewer import serving

    with serving(load_twin(twin), host, port) as viewer, suppress(KeyboardInterrupt):
        print(f"Open {viewer.url}", flush=True)
        viewer.server.sleep_forever()


@command
def check(twin: TwinFolder, /, *, urdf: bool = False) -> None:
    """Load a twin in MuJoCo, let it rest, and drive each joint through its range.

    Parameters
    ----------
    urdf
        Check model.urdf instead of model.xml.
    """
    import kinetwin
    from kinetwin.tables import print_check

    result = kinetwin.check(twin, "model.urdf" if urdf else "model.xml")
    print_check(result)
    if not result.passes:
        raise KinetwinError(f"{twin} does not pass. `kinetwin view` shows its collision shapes")


@command
def edit(
    twin: TwinFolder,
    /,
    *,
    merge: Annotated[tuple[tuple[str, str], ...], Parameter(show_default=False)] = (),
    drop: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    type: Annotated[tuple[tuple[str, str], ...], Parameter(show_default=False)] = (),
    size: float | None = None,
    limits: Annotated[tuple[tuple[str, str, str], ...], Parameter(show_default=False, allow_leading_hyphen=True)] = (),
    mass: float | None = None,
    rename: Annotated[tuple[tuple[str, str], ...], Parameter(show_default=False)] = (),
    output: OtherOutput = None,
    overwrite: bool = False,
) -> None:
    """Correct a twin, and write every export again. Options may repeat, and apply in the order listed here.

    Parameters
    ----------
    merge
        PART INTO: fix a part to another, as they lie when shut.
    drop
        PART: remove it, and all that it carries.
    type
        JOINT revolute|prismatic: take the best fit of that type.
    size
        The real length of the longest side when shut, in metres.
    limits
        JOINT LOWER UPPER, with units: 0 110deg, or 0 250mm.
    mass
        Of the whole object, in kg.
    rename
        OLD NEW, for a part or a joint.
    overwrite
        Replace a twin that is already at the output.
    """
    from kinetwin.storage.saving import update_twin
    from kinetwin.tables import print_joints
    from kinetwin.twin import editing
    from kinetwin.units import parse_amount

    if not (merge or drop or type or limits or rename) and size is None and mass is None:
        raise InputError("Name something to change. See --help")

    def edited(model: "Twin") -> "Twin":
        if merge or drop or type or size:  # saving then cuts the pieces once, instead of each step
            model = replace(model, hulls={})
        for part, into in merge:
            model = editing.merged(model, part, into)
        for part in drop:
            model = editing.dropped(model, part)
        for joint, joint_type in type:
            model = editing.with_type(model, joint, joint_type.lower())
        if size is not None:
            model = editing.resized(model, size)
        for joint, *ends in limits:
            model = editing.with_limits(
                model, joint, *(parse_amount(editing.joint_named(model, joint).type, end) for end in ends)
            )
        model = editing.with_simulation(model, mass=mass)
        for old, new in rename:
            model = editing.renamed(model, old, new)
        return model

    print_joints(update_twin(twin, edited, output, overwrite))


@command
def export(
    twin: TwinFolder,
    /,
    *,
    free_base: Annotated[bool | None, Parameter(negative="--fixed-base")] = None,
    mass: float | None = None,
    density: float | None = None,
    pieces: int | None = None,
    output: OtherOutput = None,
    overwrite: bool = False,
) -> None:
    """Write a twin's URDF, MJCF, USDZ, GLB and report again. Options that are left out stay as they were.

    Parameters
    ----------
    free_base
        Let the base move, or fix it to the world.
    mass
        Of the whole object, in kg.
    density
        In kg/m³, instead of a mass.
    pieces
        The most convex collision pieces for a part. The base gets twice as many.
    overwrite
        Replace a twin that is already at the output.
    """
    from kinetwin.storage.saving import update_twin
    from kinetwin.twin.editing import with_simulation

    change = partial(with_simulation, mass=mass, density=density, free_base=free_base, pieces=pieces)
    update_twin(twin, change, output, overwrite)
    print(f"Wrote {output or twin}")

"""The command line. Each command imports what it needs when it runs."""

import logging
import signal
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import App, CycloptsError, Parameter

from kinetwin.captures.settings import ReadSettings
from kinetwin.errors import InputError, KinetwinError
from kinetwin.photosets.settings import PhotoSettings
from kinetwin.scans.settings import ScanSettings
from kinetwin.synthetic.settings import SynthSettings
from kinetwin.videos.settings import VideoSettings

if TYPE_CHECKING:
    from kinetwin.twin.model import Twin

app = App(
    name="kinetwin",
    help="Turn captures of an articulated object into a twin with parts, meshes and joints.",
    default_parameter=Parameter(negative=()),
)

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
OtherOutput = Annotated[Path | None, Parameter(name=["--output", "-o"], help="Write there, and leave TWIN as it is.")]
TwinFolder = Annotated[Path, Parameter(name="TWIN", help="The twin's folder.")]


@app.command
def scan(
    *states: Annotated[Path, Parameter(name="STATE")],
    output: Output,
    overwrite: bool = False,
    settings: Annotated[ScanSettings, Parameter(name="*")] = ScanSettings(),  # noqa: B008
) -> None:
    """Make a twin from a scan of each of two or more states, such as shut and open.

    Parameters
    ----------
    states
        For each: a scanning app's export, a point cloud, a mesh, a walk-around movie or a folder of photos.
    output
        The twin folder to write.
    overwrite
        Replace a twin that is already there.
    """
    import kinetwin

    _make(lambda: kinetwin.scan(*states, settings=settings), output, overwrite)


@app.command
def video(
    recording: Path,
    /,
    *,
    output: Output,
    overwrite: bool = False,
    settings: Annotated[VideoSettings, Parameter(name="*")] = VideoSettings(),  # noqa: B008
) -> None:
    """Make a twin from one video in which someone opens the object.

    Parameters
    ----------
    recording
        A scanning app's export with depth, a movie, or a folder of frames.
    output
        The twin folder to write.
    overwrite
        Replace a twin that is already there.
    """
    import kinetwin

    _make(lambda: kinetwin.video(recording, settings), output, overwrite)


@app.command
def photos(
    *images: Annotated[Path, Parameter(name="IMAGE")],
    output: Output,
    overwrite: bool = False,
    settings: Annotated[PhotoSettings, Parameter(name="*")] = PhotoSettings(),  # noqa: B008
) -> None:
    """Make a twin from 2 to 21 photos of the object at different openings.

    Parameters
    ----------
    images
        JPEG, PNG or HEIC files in any order, or a folder of them.
    output
        The twin folder to write.
    overwrite
        Replace a twin that is already there.
    """
    import kinetwin

    _make(lambda: kinetwin.photos(*images, settings=settings), output, overwrite)


def _make(reconstruct: Callable[[], "Twin"], output: Path, overwrite: bool) -> None:
    from kinetwin.tables import print_joints
    from kinetwin.twin.store import check_twin_output, save_twin

    check_twin_output(output, overwrite)
    twin = reconstruct()
    save_twin(twin, output, overwrite=overwrite)
    print_joints(twin)


@app.command
def inspect(
    capture: Path,
    /,
    *,
    json: bool = False,
    settings: Annotated[ReadSettings, Parameter(name="*")] = ReadSettings(),  # noqa: B008
) -> None:
    """Say what a capture holds, how well its frames agree, and what to record again.

    Parameters
    ----------
    capture
        One state, in any format that scan takes.
    json
        Print JSON instead of a table.
    """
    from dataclasses import asdict
    from json import dumps

    import kinetwin
    from kinetwin.tables import print_inspection

    result = kinetwin.inspect(capture, settings)
    if json:
        print(dumps(asdict(result), indent=2))
    else:
        print_inspection(result)


@app.command
def view(twin: TwinFolder, /, *, host: str = "127.0.0.1", port: int = 8080) -> None:
    """Show a twin in the browser, with a slider per joint, until Ctrl-C.

    Parameters
    ----------
    host
        The address to listen on. Anyone who can reach it sees the twin and its frames.
    port
        If it is taken, the next free one is used.
    """
    from kinetwin.twin.store import load_twin
    from kinetwin.viewer import serving

    with serving(load_twin(twin), host, port) as viewer, suppress(KeyboardInterrupt):
        print(f"Open {viewer.url}", flush=True)
        viewer.server.sleep_forever()


@app.command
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


@app.command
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
    from kinetwin.tables import print_joints
    from kinetwin.twin import editing
    from kinetwin.twin.store import load_twin, save_twin
    from kinetwin.units import parse_amount

    if not (merge or drop or type or limits or rename) and size is None and mass is None:
        raise InputError("Name something to change. See --help")
    model = load_twin(twin)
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
    save_twin(model, output or twin, overwrite=overwrite or output is None)
    print_joints(model)


@app.command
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
    from kinetwin.twin.editing import with_simulation
    from kinetwin.twin.store import load_twin, save_twin

    model = with_simulation(load_twin(twin), mass=mass, density=density, free_base=free_base, pieces=pieces)
    save_twin(model, output or twin, overwrite=overwrite or output is None)
    print(f"Wrote {output or twin}")


@app.command
def synth(
    model: str,
    /,
    *,
    output: Output,
    overwrite: bool = False,
    settings: Annotated[SynthSettings, Parameter(name="*")] = SynthSettings(),  # noqa: B008
) -> None:
    """Render two states of an object, or a video of it, and save its truth as a twin.

    Parameters
    ----------
    model
        cabinet, chest, laptop, lamp, or the path of a URDF.
    output
        The folder to write: state0 and state1, or video, and truth.
    overwrite
        Replace an earlier rendering.
    """
    from kinetwin.synthetic.recording import synthesise
    from kinetwin.tables import print_joints

    print_joints(synthesise(model, output, settings, overwrite))


@app.command
def demo(*, output: Output = Path("kinetwin-demo"), seed: int = 0, overwrite: bool = False) -> None:
    """Render a cabinet, reconstruct it, print the errors and draw it opening.

    Parameters
    ----------
    output
        The folder to write: the scans, their truth, the twin and opening.png.
    seed
        Chooses the cabinet and how far it is opened.
    overwrite
        Replace an earlier demo.
    """
    from kinetwin.demo import run_demo
    from kinetwin.tables import print_errors, print_joints

    twin, errors = run_demo(output, seed, overwrite)
    print_joints(twin)
    print_errors(errors, len(twin.joints))
    print(f"The twin is in {output / 'twin'}, and {output / 'opening.png'} shows it opening.")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    log, progress = logging.getLogger("kinetwin"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(progress)
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        command(*bound.args, **bound.kwargs)
    except CycloptsError as error:
        return _fail(f"{error} See --help.", 2)
    except KinetwinError as error:
        return _fail(str(error), error.exit_status)
    except OSError as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt:
        return _fail("Interrupted", 1)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        log.removeHandler(progress)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"kinetwin: {message}", file=sys.stderr)
    return status

"""The command line. Each command imports what it needs when it runs."""

import logging
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import App, CycloptsError, Parameter

from kinetwin.errors import KinetwinError
from kinetwin.scans.settings import ScanSettings
from kinetwin.synthetic.settings import SynthSettings

app = App(
    name="kinetwin",
    help="Turn captures of an articulated object into a twin with parts, meshes and joints.",
    default_parameter=Parameter(negative=()),
)

Output = Annotated[Path, Parameter(name=["--output", "-o"])]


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
        Nerfstudio folders with depth, PLY point clouds, or one ArtGS folder. A ZIP of a folder works too.
    output
        The twin folder to write.
    overwrite
        Replace a twin that is already there.
    """
    import kinetwin
    from kinetwin.tables import print_joints
    from kinetwin.twin.store import check_twin_output

    check_twin_output(output, overwrite)
    twin = kinetwin.scan(*states, settings=settings)
    kinetwin.save_twin(twin, output, overwrite=overwrite)
    print_joints(twin)


@app.command
def synth(
    model: str,
    /,
    *,
    output: Output,
    overwrite: bool = False,
    settings: Annotated[SynthSettings, Parameter(name="*")] = SynthSettings(),  # noqa: B008
) -> None:
    """Render two states of an object, and save its truth as a twin beside them.

    Parameters
    ----------
    model
        cabinet, chest, laptop, lamp, or the path of a URDF.
    output
        The folder to write: state0, state1 and truth.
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

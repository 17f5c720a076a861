"""The commands that turn captures into twins."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Group, Parameter

from kinetwin.captures.settings import ReadSettings
from kinetwin.cli.app import Output, app
from kinetwin.errors import KinetwinError
from kinetwin.photosets.settings import PhotoSettings
from kinetwin.scans.settings import ScanSettings
from kinetwin.videos.settings import VideoSettings

if TYPE_CHECKING:
    from kinetwin.model.twin import Twin

command = app.command(group=Group("Make twins", sort_key=0))


@command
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


@command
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


@command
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


@command
def batch(
    manifest: Path, /, *, output: Output, workers: int | None = None, scheduler: str = "", overwrite: bool = False
) -> None:
    """Make a twin for each row of a CSV file. A rerun skips what is done.

    Parameters
    ----------
    manifest
        With the columns name, method and input, more input columns as needed, and any of the methods' options.
    output
        The folder for the twins, results.csv and index.html.
    workers
        How many jobs run at once on this machine. The default is one for every two cores.
    scheduler
        The address of a Dask scheduler, whose workers then run the jobs.
    overwrite
        Replace the twins whose row or input has changed.
    """
    import kinetwin
    from kinetwin.tables import print_outcomes

    outcomes = kinetwin.batch(manifest, output, workers=workers, scheduler=scheduler, overwrite=overwrite)
    print_outcomes(outcomes)
    print(f"Open {output / 'index.html'}")
    if any(outcome.status == "failed" for outcome in outcomes):
        raise KinetwinError("Some jobs failed. The same command tries those again")


@command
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
        One state, in any format that scan takes, or a video.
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


def _make(reconstruct: Callable[[], "Twin"], output: Path, overwrite: bool) -> None:
    from kinetwin.cli.bars import progress_bars
    from kinetwin.storage.saving import check_twin_output, save_or_rescue
    from kinetwin.tables import print_joints

    check_twin_output(output, overwrite)
    with progress_bars():
        twin = reconstruct()
    save_or_rescue(twin, output, overwrite)
    print_joints(twin)

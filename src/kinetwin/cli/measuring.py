"""The commands that work with objects whose truth is known."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from kinetwin.cli.app import Output, TwinFolder, app
from kinetwin.synthetic.settings import SynthSettings

command = app.command(group=Group("Try and measure", sort_key=2))


@command
def synth(
    model: str,
    /,
    *,
    output: Output,
    overwrite: bool = False,
    settings: Annotated[SynthSettings, Parameter(name="*")] = SynthSettings(),  # noqa: B008
) -> None:
    """Render two states, a video or photos of an object, and save its truth as a twin.

    Parameters
    ----------
    model
        cabinet, chest, laptop or lamp; door, sliding-doors, box, stack, sideboard or chain; or the path of a URDF.
    output
        The folder to write: truth, and state0 and state1, video or photos.
    overwrite
        Replace an earlier rendering.
    """
    from kinetwin.synthetic.recording import synthesise
    from kinetwin.tables import print_joints

    print_joints(synthesise(model, output, settings, overwrite))


@command
def eval(
    twin: TwinFolder, truth: Path, /, *, align: bool = False, lpips: str = "", clip: str = "", json: bool = False
) -> None:
    """Measure a twin against the truth, in the units of ArtPro, Articulat3D and FreeArt3D.

    Parameters
    ----------
    truth
        What `kinetwin synth` wrote, or the gt folder of an object of the ArtGS or PARIS sets.
    align
        Lay the twin on the truth first, if their worlds differ. A twin with no scale always is.
    lpips
        A safetensors file with the weights of LPIPS.
    clip
        A CLIP model, by name or as a folder, such as openai/clip-vit-large-patch14-336.
    json
        Print JSON instead of tables.
    """
    from dataclasses import asdict
    from json import dumps

    import kinetwin
    from kinetwin.tables import print_evaluation

    result = kinetwin.evaluate(twin, truth, align=align, lpips=lpips, clip=clip)
    if json:
        print(dumps(asdict(result) | {"has_right_joints": result.has_right_joints, "papers": result.papers}, indent=2))
    else:
        print_evaluation(result)


@command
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
    print_errors(errors)
    print(f"The twin is in {output / 'twin'}, and {output / 'opening.png'} shows it opening.")

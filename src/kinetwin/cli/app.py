"""What the commands share. Each imports what it needs when it runs, so that help is quick."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

app = App(
    name="kinetwin",
    help="Turn captures of an articulated object into a twin with parts, meshes and joints.",
    default_parameter=Parameter(negative=()),
)

Output = Annotated[Path, Parameter(name=["--output", "-o"])]
OtherOutput = Annotated[Path | None, Parameter(name=["--output", "-o"], help="Write there, and leave TWIN as it is.")]
TwinFolder = Annotated[Path, Parameter(name="TWIN", help="The twin's folder.")]

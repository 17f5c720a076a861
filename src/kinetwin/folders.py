"""Output folders that appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from kinetwin.errors import InputError


def check_output(folder: Path, overwrite: bool, kind: str, is_that_kind: bool) -> None:
    """Refuse a place where a `kind` of folder cannot, or must not, be written."""
    real = Path(os.path.realpath(folder))
    nearest = next(path for path in (real.parent, *real.parents) if os.path.lexists(path))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{folder}: cannot be written, since {nearest} is not a writable folder")
    if real.exists() and (not real.is_dir() or any(real.iterdir())):
        if not is_that_kind:
            raise InputError(f"{folder}: exists and is not a {kind}, so it is never replaced. Choose another output")
        if not overwrite:
            raise InputError(f"{folder}: a {kind} is already there. Add --overwrite to replace it")
    if Path.cwd().is_relative_to(real):
        raise InputError(f"{folder}: the output cannot be the folder that you are in. Name a new folder")


@contextmanager
def staged(folder: Path, outdated: Collection[str] = ()) -> Iterator[Path]:
    """An empty folder to fill, which then takes `folder`'s place.

    Whatever else the old folder holds besides the `outdated` paths is the user's, and is carried over.
    """
    folder = Path(os.path.realpath(folder))
    folder.parent.mkdir(parents=True, exist_ok=True)
    workshop = Path(tempfile.mkdtemp(prefix=".kinetwin-", dir=folder.parent))
    new, old = workshop / "new", workshop / "old"

    def dropped(parent: str, names: list[str]) -> list[str]:
        paths = {name: Path(parent, name).relative_to(folder) for name in names}
        return [name for name, path in paths.items() if path.as_posix() in outdated or (new / path).is_file()]

    try:
        new.mkdir()
        yield new
        if folder.exists():
            shutil.copytree(folder, new, symlinks=True, ignore=dropped, dirs_exist_ok=True)
            folder.rename(old)
        new.rename(folder)
    finally:
        if old.exists() and not folder.exists():
            old.rename(folder)
        shutil.rmtree(workshop, ignore_errors=True)

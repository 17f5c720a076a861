"""Output that appears whole or not at all."""

import ctypes
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from kinetwin.errors import InputError

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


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
    new = workshop / "new"

    def dropped(parent: str, names: list[str]) -> list[str]:
        paths = {name: Path(parent, name).relative_to(folder) for name in names}
        return [name for name, path in paths.items() if path.as_posix() in outdated or (new / path).is_file()]

    try:
        new.mkdir()
        yield new
        if folder.exists():
            shutil.copytree(folder, new, symlinks=True, ignore=dropped, dirs_exist_ok=True)
        for file in (path for path in new.rglob("*") if path.is_file() and not path.is_symlink()):
            _flush(file)
        _replace(folder, new)
    finally:
        shutil.rmtree(workshop, ignore_errors=True)


def write_whole(file: Path, data: bytes) -> None:
    draft = file.with_name(f".kinetwin-{uuid.uuid4().hex}")
    try:
        draft.write_bytes(data)
        _flush(draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _flush(file: Path) -> None:
    """A network disk may report that it is full only now."""
    with file.open("rb") as opened:
        os.fsync(opened.fileno())


def _replace(folder: Path, new: Path) -> None:
    """Leaves the old folder beside `new`."""
    if not folder.exists():
        new.rename(folder)
    elif not _exchanged(folder, new):
        # In plain sight, in case the process is killed between the two steps.
        aside = folder.rename(folder.with_name(f"{folder.name[:40]}.old-{uuid.uuid4().hex[:6]}"))
        try:
            new.rename(folder)
        finally:
            aside.rename(new if folder.exists() else folder)


def _exchanged(first: Path, second: Path) -> bool:
    """In one step, which Linux can do on local disks."""
    if sys.platform != "linux" or not hasattr(libc := ctypes.CDLL(None), "renameat2"):
        return False
    return not libc.renameat2(_AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE)

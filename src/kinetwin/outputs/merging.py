"""Moving new files into a folder. An old one is deleted only if it is as Kinetwin wrote it."""

import os
import shutil
from contextlib import suppress
from itertools import count
from pathlib import Path

from kinetwin.outputs.ledger import LEDGER, digest, is_direct, read_ledger


def merge(new: Path, folder: Path) -> list[Path]:
    """Empty a sealed folder into another, and return where in that the user's displaced files now are.

    After an interruption, the same call goes on from where it stopped.
    """
    written = read_ledger(folder)
    coming = read_ledger(new) or written  # the ledger moves last, so without one all is done
    waiting = [path for path in coming if is_direct(new, path) and (new / path).is_file()]
    backup = next(name for n in count(1) if not os.path.lexists(folder / (name := f"backup-{n}")))
    displaced = []

    def clear(path: str) -> None:
        if (
            not is_direct(folder, Path(path).parent)
            or Path(path).name in ("", "..")
            or not os.path.lexists(folder / path)
        ):
            return
        if (found := digest(folder / path)) and found in (written.get(path), coming.get(path)):
            (folder / path).unlink()
        else:
            displaced.append(Path(backup, path))
            _move(folder / path, folder / backup / path)

    for path in (outdated := sorted(written.keys() - coming.keys())):
        clear(path)
    for path in waiting:
        for parent in reversed(Path(path).parents[:-1]):
            if (folder / parent).is_symlink() or not (folder / parent).is_dir():
                clear(parent.as_posix())
        clear(path)
    for path in waiting:
        _move(new / path, folder / path)
    for parent in sorted({parent for path in outdated for parent in Path(path).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it is not empty
            if is_direct(folder, parent):
                (folder / parent).rmdir()
    if (new / LEDGER).exists():
        _move(new / LEDGER, folder / LEDGER)
    shutil.rmtree(new)
    return displaced


def _move(file: Path, to: Path) -> None:
    to.parent.mkdir(parents=True, exist_ok=True)
    file.replace(to)

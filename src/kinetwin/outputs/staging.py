"""Checking an output folder, taking turns at it, and replacing what it holds in one step."""

import ctypes
import logging
import os
import shutil
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from kinetwin.errors import InputError
from kinetwin.outputs.ledger import LOCK, RECORDS, Ledger, is_direct, read_ledger, seal, write_ledger
from kinetwin.outputs.merging import merge

log = logging.getLogger(__name__)

_DRAFT, _READY = f"{RECORDS}/draft", f"{RECORDS}/ready"
_LITTER = RECORDS, "lost+found", ".DS_Store", "Thumbs.db", "desktop.ini"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def check_output(folder: Path, overwrite: bool, kind: str, is_that_kind: bool) -> None:
    """Refuse a place where a `kind` of folder cannot, or must not, be written."""
    real = Path(os.path.realpath(folder))
    if os.path.lexists(real) and (not real.is_dir() or any(not one.name.startswith(_LITTER) for one in real.iterdir())):
        if not is_that_kind:
            raise InputError(f"{folder}: exists and is not a {kind}, so it is never replaced. Choose another output")
        if not overwrite:
            raise InputError(f"{folder}: a {kind} is already there. Add --overwrite to replace it")
    nearest = next(path for path in (real, *real.parents) if os.path.lexists(path))
    try:
        with tempfile.TemporaryDirectory(prefix=f"{RECORDS}-", dir=nearest) as trial:
            Path(trial, real.relative_to(nearest)).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be written in {nearest} ({error.strerror})") from None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for any other command that is changing the folder, and finish what a killed one left. It may be nested."""
    if not folder.is_dir() or not os.access(folder, os.W_OK):  # then there is nothing to lose
        yield
        return
    if not all(is_direct(folder, path) for path in (LOCK, _DRAFT, _READY)):
        raise InputError(f"{folder / RECORDS}: is or holds a link. Delete it")
    lock = FileLock(os.path.realpath(folder / LOCK), is_singleton=True)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another command to finish with %s", folder)
        lock.acquire()
    try:
        _finish(folder)
        yield
    finally:
        lock.release()


def settle(folder: Path) -> None:
    """Make a folder whole before it is read, if its files are being moved in."""
    if os.path.lexists(folder / _READY):
        with locked(folder):
            pass


@contextmanager
def staged(folder: Path, presumed: Ledger | None = None, *, is_shared: bool = False) -> Iterator[Path]:
    """Yield an empty folder to fill, whose files then replace those that Kinetwin wrote in `folder`.

    `presumed` stands in for a missing ledger. In a folder that `is_shared`, other processes may be at work.
    """
    folder = Path(os.path.realpath(folder))
    is_new = not folder.exists()
    draft = folder.with_name(f"{RECORDS}-{uuid.uuid4().hex}") if is_new else folder / _DRAFT
    with locked(folder):
        try:
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir(parents=True)
            yield draft
            seal(draft)
            for file in filter(Path.is_file, draft.rglob("*")):
                _flush(file)
            if is_new:
                draft.rename(folder)
                return
            if presumed and not read_ledger(folder):
                write_ledger(folder, presumed)
            if is_shared or not _merged_in_one_step(folder):
                try:
                    draft.rename(folder / _READY)
                    _finish(folder)
                finally:  # Ctrl-C must not leave half of each
                    _finish(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def write_whole(file: Path, data: bytes) -> None:
    draft = file.with_name(f"{RECORDS}-{uuid.uuid4().hex}")
    try:
        draft.write_bytes(data)
        _flush(draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _flush(file: Path) -> None:
    """A network disk may report that it is full only now."""
    with file.open("r+b") as opened:  # Windows flushes only what is open for writing
        os.fsync(opened.fileno())


def _finish(folder: Path) -> None:
    if (folder / _READY).exists():
        _tell(folder, merge(folder / _READY, folder))


def _merged_in_one_step(folder: Path) -> bool:
    """A copy made of hard links stands in while the draft is merged. That takes Linux, and no mount point."""
    if sys.platform != "linux":
        return False
    with ExitStack() as stack:
        aside = folder.with_name(f"{RECORDS}-{uuid.uuid4().hex}")
        stack.callback(shutil.rmtree, aside, ignore_errors=True)
        try:
            shutil.copytree(folder, aside, symlinks=True, copy_function=os.link)
            _exchange(folder, aside)
        except OSError:
            return False
        displaced = merge(aside / _DRAFT, aside)
        _exchange(folder, aside)
    _tell(folder, displaced)
    return True


def _exchange(first: Path, second: Path) -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    if not hasattr(libc, "renameat2") or libc.renameat2(
        _AT_FDCWD, bytes(first), _AT_FDCWD, bytes(second), _RENAME_EXCHANGE
    ):
        raise OSError(ctypes.get_errno(), "Cannot exchange folders", str(first))


def _tell(folder: Path, displaced: list[Path]) -> None:
    if displaced:
        names = sorted((Path(*path.parts[1:]).as_posix() for path in displaced), key=lambda name: name.count("/"))
        log.warning(
            "Kept a copy in %s of what may have been made or changed by hand: %s",
            folder / displaced[0].parts[0],
            ", ".join(names[:6]) + f" and {len(names) - 6} more" * (len(names) > 6),
        )

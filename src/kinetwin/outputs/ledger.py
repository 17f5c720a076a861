"""The record of which files in a folder Kinetwin wrote, and as it wrote them."""

import hashlib
import os
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

RECORDS = ".kinetwin"
LEDGER, LOCK = f"{RECORDS}/files.json", f"{RECORDS}/lock"

Ledger = dict[str, str]  # the SHA-256 of each file, by its path in the folder
_LEDGER = TypeAdapter(Ledger)


def read_ledger(folder: Path) -> Ledger:
    """A folder with no sound ledger has an empty one, so that all it holds counts as the user's."""
    try:
        return _LEDGER.validate_json((folder / LEDGER).read_bytes())
    except (OSError, ValidationError):
        return {}


def write_ledger(folder: Path, ledger: Ledger) -> None:
    (folder / RECORDS).mkdir(exist_ok=True)
    (folder / LEDGER).unlink(missing_ok=True)  # it may be a link
    (folder / LEDGER).write_bytes(_LEDGER.dump_json(ledger, indent=1))


def seal(folder: Path) -> None:
    """Record everything in a folder that has just been written."""
    paths = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    write_ledger(folder, {path: sha for path in paths if path not in (LEDGER, LOCK) and (sha := digest(folder / path))})
    (folder / LOCK).touch()


def digest(file: Path) -> str | None:
    """Return the SHA-256 of a plain file, and None for anything else."""
    if file.is_symlink() or not file.is_file():
        return None
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def is_direct(folder: Path, path: str | Path) -> bool:
    """Return whether a path stays inside the folder, with no link on its way."""
    place = Path(os.path.realpath(folder), path)
    return not Path(path).anchor and Path(os.path.realpath(place)) == place

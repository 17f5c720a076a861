"""Finding and reading a capture's files, in a folder or a ZIP, as any system may have saved them."""

import re
import threading
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import cast

from kinetwin.errors import InputError

Location = Path | zipfile.Path

MOST_FILE_BYTES, MOST_UNPACKED_BYTES, MOST_ENTRIES = 2**30, 64 * 2**30, 500_000
_ARCHIVES, _MODELS = (".zip", ".r3d"), (".ply", ".obj", ".glb")
_zip_lock = threading.Lock()
_listings: dict[str, dict[str, list[Location]]] = {}  # or every miss would list its folder again


def open_location(path: Path) -> Location:
    """The file or folder that a user named. A path may lead into a ZIP, as in `scans.zip/shut`."""
    _listings.clear()
    archive = next((p for p in (path, *path.parents) if p.suffix.lower() in _ARCHIVES and p.is_file()), None)
    if archive is None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        return path
    try:
        root = zipfile.Path(archive)
    except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError) as error:
        raise InputError(f"{archive}: not a whole ZIP file ({error})") from None
    entries = root.root.infolist()
    if len(entries) > MOST_ENTRIES or sum(entry.file_size for entry in entries) > MOST_UNPACKED_BYTES:
        raise InputError(f"{archive}: unpacks to more than the limit of 64 GiB or {MOST_ENTRIES:,} files")
    inner = str(path.relative_to(archive))
    return (
        find(root, inner)
        or next(filter(None, (find(one, inner) for one in wrappings(root))), None)
        or require(root, inner)
    )


def folder_of(file: Location) -> Location:
    return cast(Location, file.parent)


def contents(folder: Location) -> list[Location]:
    """What a folder holds, without the files that operating systems leave in it."""
    strays = "__macosx", "thumbs.db", "desktop.ini"
    return [item for item in folder.iterdir() if not item.name.startswith(".") and item.name.lower() not in strays]


def wrappings(location: Location) -> Iterator[Location]:
    """It, and then inwards while a folder holds one model, or one other folder and only notes beside it."""
    for _ in range(5):
        yield location
        items = contents(location) if location.is_dir() else []
        inner = [item for item in items if item.name.lower().endswith(_MODELS)] or [
            item for item in items if item.is_dir()
        ]
        if len(inner) != 1:
            return
        location = inner[0]


def numbered(folder: Location | None, pattern: str) -> dict[int, Location]:
    """The files whose whole names match, by the number in the pattern's group. Copies such as `12(3).jpg` do not."""
    items = sorted(contents(folder), key=lambda item: item.name) if folder and folder.is_dir() else []
    return {int(match[1]): item for item in items if (match := re.fullmatch(pattern, item.name[:200], re.IGNORECASE))}


def find(folder: Location, relative: str) -> Location | None:
    """A path below `folder`, with either separator, in any letter case."""
    if isinstance(folder, Path) and Path(relative).is_absolute():
        return Path(relative) if Path(relative).exists() else None
    found = folder
    for name in PureWindowsPath(relative).parts:
        if not found.is_dir():
            return None
        if name == ".." and isinstance(found, zipfile.Path):
            found = folder_of(found)
        elif (found / name).exists():
            found = found / name
        else:
            alike = _by_folded_name(found).get(_folded(name), [])
            if len(alike) > 1:
                raise InputError(f"{found}: several files differ from {name!r} only in letter case")
            if not alike:
                return None
            found = alike[0]
    return found


def find_any(folder: Location, *relatives: str) -> Location | None:
    return next(filter(None, (find(folder, one) for one in relatives)), None)


def find_listed(folder: Location, listed: str, extensions: Sequence[str]) -> Location | None:
    """Return the file that a list names, though its extension is left out or has changed, or its capture has moved."""
    path = PureWindowsPath(listed)
    names = [listed, *(["/".join(path.parts[-2:])] if path.root else [])]
    stems = (stem for name in names for stem in dict.fromkeys([name, name.removesuffix(path.suffix)]))
    candidates = (find(folder, name) for name in chain(names, (stem + end for stem in stems for end in extensions)))
    return next((one for one in candidates if one and one.is_file()), None)


def require(folder: Location, relative: str) -> Location:
    found = find(folder, relative)
    if found is None:
        raise InputError(f"{folder / relative}: the file is missing")
    return found


def read_bytes(file: Location, most: int = -1) -> bytes:
    try:
        if not file.is_file():
            raise InputError(f"{file}: expected a file")
        size = file.stat().st_size if isinstance(file, Path) else file.root.getinfo(file.at).file_size
        if size > MOST_FILE_BYTES:
            raise InputError(f"{file}: {size / 2**30:.1f} GiB is more than the limit of 1 GiB a file")
        with _zip_lock, file.open("rb") as data:
            return data.read(most)
    except (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{file}: cannot be read ({error})") from None


def _by_folded_name(folder: Location) -> dict[str, list[Location]]:
    if (listing := _listings.get(str(folder))) is None:
        listing = {}
        for item in folder.iterdir():
            listing.setdefault(_folded(item.name), []).append(item)
        _listings[str(folder)] = listing
    return listing


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()

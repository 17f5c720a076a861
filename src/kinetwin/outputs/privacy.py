"""Keeping this machine's paths, which name its users and their projects, out of what is passed on."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path, PureWindowsPath
from typing import Any

_FOLDERS = re.compile(r"""(?<![^\s'"(=])(?:[A-Za-z]:|\\)?[\\/]+(?:[^\s\\/'"]+[\\/]+)+""")


def is_absolute(value: object) -> bool:
    """Return whether it is the text of an absolute path, on any system."""
    return isinstance(value, str) and bool(PureWindowsPath(value).root)


def fingerprint(path: Path) -> str:
    """Return text that tells one path from another, and shows neither."""
    return hashlib.sha256(os.fsencode(path.as_posix())).hexdigest()[:16]


def portable(value: Any) -> Any:
    """Return settings with each absolute path cut to its last name."""
    if isinstance(value, dict):
        return {key: portable(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [portable(one) for one in value]
    return PureWindowsPath(value).name if is_absolute(value) else value


def portable_text(text: str, folders: Iterable[Path]) -> str:
    """Return a message whose paths start from one of the folders, or else are cut to their last name."""
    for folder in sorted((str(one) for one in folders if one != one.parent), key=len, reverse=True):
        text = re.sub(rf"""(?<![^\s'"(=]){re.escape(folder)}(?:[\\/]|(?![\w.-]))""", "", text)
    return _FOLDERS.sub("", text)

"""Failures that a user can act on, each with its exit status."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class KinetwinError(Exception):
    exit_status = 1


class InputError(KinetwinError):
    """A capture, option or output path cannot be used. The message names it and the cause."""

    exit_status = 2


class NothingMovedError(KinetwinError):
    """The states show no part that moved on a joint."""

    exit_status = 3


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of an optional dependency."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"This needs {error.name}, from the extra `{extra}`. Run: {install_command(extra)}") from None


def install_command(extra: str) -> str:
    """It names the extra's packages, so it holds however Kinetwin was installed, and from any folder."""
    from importlib.metadata import requires

    marked = [line.partition(";") for line in requires("kinetwin") or []]
    packages = [package.strip() for package, _, marker in marked if extra in shlex.split(marker)[2:]]
    return shlex.join([sys.executable, "-m", "pip", "install", *packages])

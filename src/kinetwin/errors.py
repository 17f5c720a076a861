"""Failures that a user can act on, each with its exit status."""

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
        raise InputError(f"This needs {error.name}. In Kinetwin's folder, run: pip install '.[{extra}]'") from None

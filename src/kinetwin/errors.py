"""Failures that a user can act on, each with its exit status."""


class KinetwinError(Exception):
    exit_status = 1


class InputError(KinetwinError):
    """A capture, option or output path cannot be used. The message names it and the cause."""

    exit_status = 2


class NothingMovedError(KinetwinError):
    """The states show no part that moved on a joint."""

    exit_status = 3

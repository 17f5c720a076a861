"""The command line."""

import logging
import signal
import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from kinetwin.cli import making, measuring, using  # noqa: F401 (each adds its commands)
from kinetwin.cli.app import app
from kinetwin.errors import KinetwinError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    log, progress = logging.getLogger("kinetwin"), logging.StreamHandler()
    log.setLevel(logging.INFO)
    log.addHandler(progress)
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as after Ctrl-C
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        command(*bound.args, **bound.kwargs)
    except CycloptsError as error:
        return _fail(f"{error} See --help.", 2)
    except KinetwinError as error:
        return _fail(str(error), error.exit_status)
    except OSError as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt:
        return _fail("Interrupted", 1)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        log.removeHandler(progress)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"kinetwin: {message}", file=sys.stderr)
    return status

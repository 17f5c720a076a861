"""The process that makes one twin of a batch. Its order is JSON on stdin, and its last words say what went wrong."""

import json
import logging
import signal
import sys
import threading
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

import kinetwin
from kinetwin.batches.jobs import METHODS
from kinetwin.errors import KinetwinError
from kinetwin.storage.saving import save_or_rescue


def main() -> None:
    order = json.load(sys.stdin)
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("kinetwin").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_end_with_the_parent, args=[order["lifeline"]], daemon=True).start()
    origin = order["origin"]
    try:
        settings = METHODS[origin["method"]](**order["options"])
        twin = getattr(kinetwin, origin["method"])(*order["inputs"], settings=settings)
        save_or_rescue(replace(twin, settings=twin.settings | {"batch": origin}), Path(order["folder"]), True)
    except (KinetwinError, OSError) as error:
        sys.exit(" ".join(str(error).splitlines()))
    except KeyboardInterrupt:
        sys.exit("Interrupted")


def _end_with_the_parent(lifeline: str) -> None:
    """The parent's lock is freed however it ends. The job may go to another worker then, so this one must stop."""
    with FileLock(lifeline):
        signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    main()

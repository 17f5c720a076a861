"""The process that makes one twin of a batch. Its order is a line on stdin, and its last words say what went wrong."""

import json
import logging
import os
import signal
import sys
import threading
from dataclasses import replace

import kinetwin
from kinetwin.batches.jobs import METHODS
from kinetwin.errors import KinetwinError


def main() -> None:
    order = json.loads(sys.stdin.readline())
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("kinetwin").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_end_with_the_parent, daemon=True).start()
    origin = order["origin"]
    try:
        settings = METHODS[origin["method"]](**origin["options"])
        twin = getattr(kinetwin, origin["method"])(*order["inputs"], settings=settings)
        kinetwin.save_twin(replace(twin, settings=twin.settings | {"batch": origin}), order["folder"], overwrite=True)
    except (KinetwinError, OSError) as error:
        sys.exit(" ".join(str(error).splitlines()))
    except KeyboardInterrupt:
        sys.exit("Interrupted")


def _end_with_the_parent() -> None:
    """Stdin closes however the parent ends. The job may be given to another worker then, so this one must not go on."""
    os.read(0, 1)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    main()

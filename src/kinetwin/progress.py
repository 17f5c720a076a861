"""How far a stage has come. A stage begins with a line in the log, and the command line draws a bar for it."""

import logging
from collections.abc import Collection, Iterator
from typing import TypeVar

Item = TypeVar("Item")

log = logging.getLogger(__name__)


def counted(items: Collection[Item]) -> Iterator[Item]:
    """Yield the items, and log the share that is done after each."""
    for count, item in enumerate(items, 1):
        yield item
        log.debug("%d of %d", count, len(items), extra={"share": count / len(items)})

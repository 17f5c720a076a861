"""The log as progress bars, on a terminal."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn


class _Bars(logging.Handler):
    """A stage's line starts a bar, and ends the one before. It pulses until the stage tells its share."""

    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.INFO:
            self._progress.console.out(record.getMessage(), highlight=False)
        elif record.levelno == logging.INFO:
            self.finish()
            self._progress.add_task(record.getMessage(), total=None)
        elif (share := getattr(record, "share", None)) and self._progress.task_ids:
            self._progress.update(self._progress.task_ids[-1], total=1, completed=0.99 * share)

    def finish(self) -> None:
        for task in self._progress.task_ids[-1:]:
            self._progress.update(task, total=1, completed=1)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Draw bars in place of the log's plain lines, if those go to a terminal."""
    if not sys.stderr.isatty():
        yield
        return
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    log = logging.getLogger("kinetwin")
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        plain, level, bars = log.handlers, log.level, _Bars(progress)
        log.handlers = [bars]
        log.setLevel(logging.DEBUG)
        try:
            yield
            bars.finish()
        finally:
            log.handlers = plain
            log.setLevel(level)

"""Jobs on the workers of a Dask scheduler, which hands a job on when its worker dies."""

import logging
import threading
from collections.abc import Iterator
from pathlib import Path

from kinetwin.batches.jobs import Job, Outcome
from kinetwin.batches.running import run_job
from kinetwin.compute import THREADS
from kinetwin.errors import InputError, needs_extra

with needs_extra("dask"):
    from distributed import Client, as_completed, get_worker

log = logging.getLogger(__name__)


def connected(address: str) -> Client:
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: no Dask scheduler answers there ({error})") from None
    if not client.nthreads():
        log.info("Waiting for workers")
    return client


def on_cluster(client: Client, jobs: list[Job], output: Path, overwrite: bool) -> Iterator[Outcome]:
    futures = dict(zip(client.map(_work, jobs, output=output, overwrite=overwrite, pure=False), jobs, strict=True))
    for future in as_completed(futures, loop=client.loop):
        try:
            yield future.result()
        except Exception as error:  # the job lost one worker after another, or the scheduler is gone
            yield Outcome.failed(futures[future], f"{type(error).__name__}: {error}")


def _work(job: Job, output: Path, overwrite: bool) -> Outcome:
    """A worker runs a job on each of its threads, and they share its cores."""
    return run_job(job, output, overwrite, max(THREADS // get_worker().state.nthreads, 1), threading.Event())

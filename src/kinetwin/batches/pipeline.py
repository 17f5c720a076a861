"""From a manifest to a folder of twins."""

import logging
import os
import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from kinetwin.batches.jobs import RECORDS, Job, Outcome
from kinetwin.batches.manifest import read_jobs
from kinetwin.batches.running import run_job
from kinetwin.batches.summary import write_summary
from kinetwin.compute import THREADS
from kinetwin.errors import InputError
from kinetwin.outputs.privacy import fingerprint, portable_text
from kinetwin.outputs.staging import check_output

log = logging.getLogger(__name__)


def batch(
    manifest: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str = "",
    overwrite: bool = False,
) -> list[Outcome]:
    """Make a twin in `output` for each row of a CSV file, and return what became of each, in order.

    Raises `InputError` if the manifest, the output or the scheduler cannot be used. A job that fails raises nothing.
    """
    if workers is not None and (scheduler or not 1 <= workers <= 1024):
        raise InputError("--workers must be from 1 to 1024, and is left out with --scheduler")
    jobs, folder = read_jobs(Path(manifest)), Path(output).absolute()
    check_output(Path(output), True, "batch", is_that_kind=(folder / RECORDS).is_dir())

    finished: dict[str, Outcome] = {}
    with ExitStack() as stack:
        if scheduler:
            from kinetwin.batches.cluster import connected, on_cluster

            outcomes = on_cluster(stack.enter_context(connected(scheduler)), jobs, folder, overwrite)
        else:
            outcomes = stack.enter_context(closing(_here(jobs, folder, overwrite, workers or max(THREADS // 2, 1))))
        (folder / RECORDS).mkdir(parents=True, exist_ok=True)
        for outcome in outcomes:
            finished[outcome.name] = outcome
            log.info("%d of %d: %s %s", len(finished), len(jobs), outcome.name, outcome.status)
    in_order = [finished[job.name] for job in jobs]
    shown = [
        replace(one, message=portable_text(one.message, job.folders(folder)))
        for job, one in zip(jobs, in_order, strict=True)
    ]
    write_summary(folder, shown, fingerprint(Path(manifest).resolve()))
    return in_order


def _here(jobs: list[Job], folder: Path, overwrite: bool, workers: int) -> Generator[Outcome, None, None]:
    pool, stop, threads = ThreadPoolExecutor(workers), threading.Event(), max(THREADS // min(workers, len(jobs)), 1)
    try:
        futures = {pool.submit(run_job, job, folder, overwrite, threads, stop): job for job in jobs}
        for future in as_completed(futures):
            error = future.exception()
            yield Outcome.failed(futures[future], repr(error)) if error else future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        stop.set()
        pool.shutdown()

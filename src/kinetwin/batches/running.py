"""Seeing one job through. It runs in a process of its own, so a crash or a lack of memory ends nothing else."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from kinetwin.batches.jobs import RECORDS, Job, Outcome
from kinetwin.captures.files import Location, contents, open_location
from kinetwin.errors import InputError, KinetwinError
from kinetwin.model.preview import thumbnail
from kinetwin.outputs.privacy import fingerprint, is_absolute, portable_text
from kinetwin.outputs.staging import write_whole
from kinetwin.storage.loading import load_twin
from kinetwin.storage.manifest import read_manifest
from kinetwin.storage.saving import check_twin_output
from kinetwin.surfaces.images import jpeg

_THREAD_LIMITS = "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"


def run_job(job: Job, output: Path, overwrite: bool, threads: int, stop: threading.Event) -> Outcome:
    folder, start = output / job.name, time.monotonic()
    try:
        if not (output / RECORDS).is_dir():
            raise InputError(f"{output}: this worker cannot see it. All must share one file system")
        earlier = check_twin_output(folder, True)
        old = earlier.settings.get("batch", {}) if earlier else {}
        origin = _origin(job, old)
        if not (is_done := _essence(origin) == _essence(old)):
            if earlier and not overwrite:
                raise InputError(f"{folder}: was made from other input or options. Add --overwrite to replace it")
            _reconstruct(job, folder, origin, threads, stop)
        seconds, kept = round(time.monotonic() - start, 1), Outcome.kept(job.name, read_manifest(folder))
        picture = output / RECORDS / f"{job.name}.jpg"
        if not picture.exists() or picture.stat().st_mtime < (folder / "twin.json").stat().st_mtime:
            write_whole(picture, jpeg(thumbnail(load_twin(folder))))
    except (KinetwinError, OSError) as error:
        return Outcome.failed(job, error)
    return kept if is_done else replace(kept, status="made", seconds=seconds)


def _origin(job: Job, old: dict[str, Any]) -> dict[str, Any]:
    """Return what the twin is made from. It is saved in the twin, so the two can never be out of step."""
    places = [fingerprint(path.relative_to(job.home) if path.is_relative_to(job.home) else path) for path in job.inputs]
    done = dict(zip(old.get("places", places), old.get("sha256", ()), strict=False))

    def digest(path: Path, place: str) -> str:
        try:
            return _digest(open_location(path)).hex()
        except InputError:
            if place not in done or path.exists():
                raise
            return str(done[place])  # people clear away the captures that are done

    sha256 = list(map(digest, job.inputs, places))
    return {"method": job.method, "options": _without_paths(job.options), "sha256": sha256, "places": places}


def _essence(origin: dict[str, Any]) -> object:
    """A capture that has only moved is still the same."""
    return origin.get("method"), _without_paths(origin.get("options", {})), origin.get("sha256")


def _without_paths(options: dict[str, Any]) -> dict[str, Any]:
    return {name: fingerprint(Path(value)) if is_absolute(value) else value for name, value in options.items()}


def _digest(place: Location) -> bytes:
    if place.is_dir():
        inside = sorted(os.fsencode(one.name) + _digest(one) for one in contents(place))
        return hashlib.sha256(b"".join(inside)).digest()
    if not place.is_file():  # a broken link, or a pipe
        return b""
    with place.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()  # type: ignore[call-overload]


def _reconstruct(job: Job, folder: Path, origin: dict[str, Any], threads: int, stop: threading.Event) -> None:
    log = folder.parent / RECORDS / f"{job.name}.log"
    order = {"inputs": list(map(str, job.inputs)), "options": job.options, "folder": str(folder), "origin": origin}
    command = [sys.executable, "-P", "-m", "kinetwin.batches.child"]  # -P: import nothing from the captures' folder
    environment = os.environ | dict.fromkeys(_THREAD_LIMITS, str(threads)) | {"PYTHONIOENCODING": "utf-8"}
    with (
        tempfile.TemporaryDirectory(prefix="kinetwin-") as scratch,
        log.open("wb") as file,
        subprocess.Popen(
            command, cwd=job.home, env=environment, stdin=subprocess.PIPE, stdout=file, stderr=file
        ) as child,
        FileLock(Path(scratch, "lifeline")) as lifeline,
    ):
        assert child.stdin
        child.stdin.write(json.dumps(order | {"lifeline": lifeline.lock_file}).encode())
        child.stdin.close()
        while child.poll() is None and not stop.wait(0.1):
            pass
    text = log.read_text(encoding="utf-8", errors="replace")
    with suppress(OSError):  # the disk may be full
        write_whole(log, portable_text(text, job.folders(folder.parent)).encode())
    if child.returncode < 0:
        raise KinetwinError(f"Killed by signal {-child.returncode}. If that is 9, memory may have run out")
    if child.returncode:
        lines = text.splitlines()
        raise KinetwinError(lines[-1] if lines else "It ended with no message. The disk may be full")

"""Seeing one job through. It runs in a process of its own, so a crash or a lack of memory ends nothing else."""

import hashlib
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from kinetwin.batches.jobs import RECORDS, Job, Outcome
from kinetwin.captures.files import Location, contents, open_location
from kinetwin.errors import InputError, KinetwinError
from kinetwin.folders import write_whole
from kinetwin.surfaces.images import jpeg
from kinetwin.twin.manifest import read_manifest
from kinetwin.twin.preview import thumbnail
from kinetwin.twin.store import check_twin_output, load_twin

_THREAD_LIMITS = "NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"


def run_job(job: Job, output: Path, overwrite: bool, threads: int, stop: threading.Event) -> Outcome:
    folder, start = output / job.name, time.monotonic()
    try:
        if not (output / RECORDS).is_dir():
            raise InputError(f"{output}: this worker cannot see it. All must share one file system")
        old = read_manifest(folder).settings.get("batch", {}) if check_twin_output(folder, True) else None
        origin = _origin(job, old or {})
        if origin != old:
            if old is not None and not overwrite:
                raise InputError(f"{folder}: was made from other input or options. Add --overwrite to replace it")
            _reconstruct(job, folder, origin, threads, stop)
        seconds, joints = round(time.monotonic() - start, 1), read_manifest(folder).joints
        picture = output / RECORDS / f"{job.name}.jpg"
        if not picture.exists() or picture.stat().st_mtime < (folder / "twin.json").stat().st_mtime:
            write_whole(picture, jpeg(thumbnail(load_twin(folder))))
    except (KinetwinError, OSError) as error:
        return Outcome.failed(job, error)
    weak = sum(bool(joint.support and joint.support.is_weak) for joint in joints)
    if origin == old:
        return Outcome(job.name, job.method, "kept", len(joints), weak)
    return Outcome(job.name, job.method, "made", len(joints), weak, seconds)


def _origin(job: Job, old: dict[str, Any]) -> dict[str, Any]:
    """What the twin is made from. It is saved in the twin, so the two can never be out of step."""

    def digest(index: int) -> str:
        try:
            return _digest(open_location(job.inputs[index])).hex()
        except InputError:
            if len(old.get("sha256", ())) != len(job.inputs):
                raise
            return str(old["sha256"][index])  # people clear away the captures that are done

    return {"method": job.method, "options": job.options, "sha256": [digest(index) for index in range(len(job.inputs))]}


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
    order = json.dumps({"inputs": list(map(str, job.inputs)), "folder": str(folder), "origin": origin})
    command = [sys.executable, "-P", "-m", "kinetwin.batches.child"]  # -P: import nothing from the captures' folder
    environment = os.environ | dict.fromkeys(_THREAD_LIMITS, str(threads)) | {"PYTHONIOENCODING": "utf-8"}
    with (
        log.open("wb") as file,
        subprocess.Popen(
            command, cwd=job.home, env=environment, stdin=subprocess.PIPE, stdout=file, stderr=file
        ) as child,
    ):
        assert child.stdin
        child.stdin.write(f"{order}\n".encode())
        child.stdin.flush()
        while child.poll() is None and not stop.wait(0.1):
            pass
    if child.returncode < 0:
        raise KinetwinError(f"Killed by signal {-child.returncode}. If that is 9, memory may have run out")
    if child.returncode:
        lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
        raise KinetwinError(lines[-1] if lines else "It ended with no message. The disk may be full")

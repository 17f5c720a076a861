"""What a batch is asked for, and what became of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from kinetwin.photosets.settings import PhotoSettings
from kinetwin.scans.settings import ScanSettings
from kinetwin.settings import Settings
from kinetwin.storage.manifest import Manifest
from kinetwin.videos.settings import VideoSettings

METHODS: dict[str, type[Settings]] = {"scan": ScanSettings, "video": VideoSettings, "photos": PhotoSettings}
RECORDS, RESULTS, INDEX = "_batch", "results.csv", "index.html"  # beside the twins. The first holds logs and pictures


@dataclass(frozen=True)
class Job:
    name: str
    method: str
    inputs: list[Path]
    options: dict[str, Any]  # the settings that differ from their defaults
    home: Path  # the manifest's folder, from which paths among the options start

    def folders(self, output: Path) -> list[Path]:
        """Return those from which the paths in its messages may start."""
        return [output, self.home, *(path.parent for path in self.inputs if not path.is_relative_to(self.home))]


@dataclass(frozen=True)
class Outcome:
    """A row of `results.csv`."""

    name: str
    method: str
    status: Literal["made", "kept", "failed"]
    joints: int | None = None
    weak_joints: int | None = None
    seconds: float | None = None
    message: str = ""

    @staticmethod
    def kept(name: str, twin: Manifest) -> "Outcome":
        weak = sum(bool(joint.support and joint.support.is_weak) for joint in twin.joints)
        return Outcome(name, twin.settings.get("batch", {}).get("method", ""), "kept", len(twin.joints), weak)

    @staticmethod
    def failed(job: Job, cause: object) -> "Outcome":
        return Outcome(job.name, job.method, "failed", message=str(cause).encode(errors="replace").decode())

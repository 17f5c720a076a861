"""Kinetwin: captures of an articulated object in, a twin with parts, meshes and joints out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kinetwin.captures.settings import ReadSettings
from kinetwin.errors import InputError, KinetwinError, NothingMovedError
from kinetwin.photosets.settings import PhotoSettings
from kinetwin.scans.settings import ScanSettings
from kinetwin.videos.settings import VideoSettings

if TYPE_CHECKING:
    from kinetwin.batches.pipeline import batch
    from kinetwin.checking import check as check  # not in __all__, since it needs an extra
    from kinetwin.evaluation.pipeline import evaluate
    from kinetwin.inspection import inspect
    from kinetwin.kinematics.tree import Joint
    from kinetwin.model.twin import Twin
    from kinetwin.photosets.pipeline import photos
    from kinetwin.scans.pipeline import scan
    from kinetwin.storage.loading import load_twin
    from kinetwin.storage.saving import save_twin
    from kinetwin.videos.pipeline import video

__all__ = [
    "InputError",
    "Joint",
    "KinetwinError",
    "NothingMovedError",
    "PhotoSettings",
    "ReadSettings",
    "ScanSettings",
    "Twin",
    "VideoSettings",
    "batch",
    "evaluate",
    "inspect",
    "load_twin",
    "photos",
    "save_twin",
    "scan",
    "video",
]

# Loaded on first use, so that `kinetwin --help` need not wait for the numerical libraries.
_HOMES = {
    "Joint": "kinematics.tree",
    "Twin": "model.twin",
    "batch": "batches.pipeline",
    "check": "checking",
    "evaluate": "evaluation.pipeline",
    "inspect": "inspection",
    "load_twin": "storage.loading",
    "photos": "photosets.pipeline",
    "save_twin": "storage.saving",
    "scan": "scans.pipeline",
    "video": "videos.pipeline",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'kinetwin' has no attribute {name!r}")
    return getattr(import_module(f"kinetwin.{_HOMES[name]}"), name)

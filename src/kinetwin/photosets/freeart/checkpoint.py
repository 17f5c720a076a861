"""Saving an optimisation as it goes, so that a run which was stopped goes on from there."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import nn

from kinetwin.errors import InputError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    file: Path
    run: str  # a digest of all that the optimisation depends on

    def require_usable(self) -> None:
        """Any other file that is there is never replaced."""
        if not os.access(self.file.parent, os.W_OK):
            raise InputError(f"--checkpoint {self.file}: {self.file.parent} is not a writable folder")
        try:
            if self.file.exists() and self._notes().get("run") != self.run:
                raise InputError(f"--checkpoint {self.file}: is of other photos or settings. Name a new file")
        except (OSError, SafetensorError):
            raise InputError(f"--checkpoint {self.file}: exists and is not a checkpoint. Name a new file") from None

    def save(self, model: nn.Module, optimiser: torch.optim.Optimizer, step: int) -> None:
        moments = optimiser.state_dict()["state"].items()
        tensors = {f"{index}/{name}": one for index, own in moments for name, one in own.items()}
        unfinished = self.file.with_name(f".{self.file.name}.{os.getpid()}")
        try:
            save_file(model.state_dict() | tensors, unfinished, {"run": self.run, "step": str(step)})
            unfinished.replace(self.file)
        finally:
            unfinished.unlink(missing_ok=True)

    def restore(self, model: nn.Module, optimiser: torch.optim.Optimizer) -> int:
        """Returns how many steps were taken."""
        if not self.file.exists():
            return 0
        tensors, state, step = load_file(self.file), optimiser.state_dict(), int(self._notes()["step"])
        for key in [key for key in tensors if "/" in key]:
            index, name = key.split("/")
            state["state"].setdefault(int(index), {})[name] = tensors.pop(key)
        model.load_state_dict(tensors)
        optimiser.load_state_dict(state)
        log.info("Resuming from step %d", step)
        return step

    def _notes(self) -> dict[str, str]:
        with safe_open(self.file, "pt") as stored:
            return stored.metadata() or {}

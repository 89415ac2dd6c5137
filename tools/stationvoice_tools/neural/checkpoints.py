"""Checkpoints of torch state in a workspace."""

import io
import pickle
from typing import Any

import torch

from stationvoice_tools.compute.workspace import Workspace


def save_state(work: Workspace, name: str, state: dict[str, Any]) -> None:
    """Save a dict of tensors, numbers and state dicts."""
    buffer = io.BytesIO()
    torch.save(state, buffer)
    work.write(f"{name}.pt", buffer.getvalue())


def load_state(work: Workspace, name: str) -> dict[str, Any] | None:
    """What `save_state` saved, on the CPU. None if it is absent or damaged, so that the step is done again."""
    try:
        return torch.load(work.path(f"{name}.pt"), map_location="cpu", weights_only=True)
    except OSError, EOFError, RuntimeError, pickle.UnpicklingError:
        return None

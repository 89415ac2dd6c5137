"""The processes that torchrun started, which train one network together. Without it, a team of one."""

import contextlib
import datetime
import os
from collections.abc import Iterator, Sequence

import torch
from torch import distributed

_PATIENCE = datetime.timedelta(days=30)  # the others wait while the first prepares the corpus


@contextlib.contextmanager
def joined() -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=_PATIENCE)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def size() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


def device() -> torch.device:
    return (
        torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
        if torch.cuda.is_available()
        else torch.device("cpu")
    )


def least(number: int) -> int:
    """Of all members' numbers. Each waits here for the rest."""
    value = torch.tensor(number)
    if size() > 1:
        distributed.all_reduce(value, distributed.ReduceOp.MIN)
    return int(value)


def meet() -> None:
    """Wait for all members."""
    least(0)


def average(tensors: Sequence[torch.Tensor]) -> None:
    """In place, over all members."""
    if size() > 1:
        flat = torch.cat([tensor.ravel() for tensor in tensors]) / size()
        distributed.all_reduce(flat)
        for tensor, values in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(values.view_as(tensor))

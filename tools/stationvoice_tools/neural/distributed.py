"""Data-parallel training across the processes that torchrun starts. Without torchrun, there is one rank."""

import contextlib
import datetime
import os
from collections.abc import Iterator, Sequence

import torch
from torch import distributed

_TIMEOUT = datetime.timedelta(days=30)  # the other ranks wait while rank 0 prepares the corpus


@contextlib.contextmanager
def process_group() -> Iterator[None]:
    """Join torchrun's process group, if there is one."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield
        return
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo", timeout=_TIMEOUT)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def world_size() -> int:
    """The number of ranks."""
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    """This process's rank."""
    return distributed.get_rank() if distributed.is_initialized() else 0


def device() -> torch.device:
    """This rank's GPU, or the CPU if there is none."""
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", "0")))
    return torch.device("cpu")


def minimum(number: int) -> int:
    """The least of all ranks' numbers. Waits for every rank."""
    value = torch.tensor(number)
    if world_size() > 1:
        distributed.all_reduce(value, distributed.ReduceOp.MIN)
    return int(value)


def barrier() -> None:
    """Wait for every rank. As a reduction on the CPU, it keeps no GPU busy meanwhile."""
    minimum(0)


def average(tensors: Sequence[torch.Tensor]) -> None:
    """Replace each tensor with its mean over all ranks, in place."""
    if world_size() > 1:
        flat = torch.cat([tensor.ravel() for tensor in tensors]) / world_size()
        distributed.all_reduce(flat)
        for tensor, values in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
            tensor.copy_(values.view_as(tensor))

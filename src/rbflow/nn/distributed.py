"""Sums over the workers that torchrun or the pipeline started. Otherwise there is one worker."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
import torch.distributed as dist
from torch import Tensor

# Work is shared only inside `process_group`: a caller's own group may hold other data per worker.
_SHARING: ContextVar[bool] = ContextVar("sharing", default=False)


def worker_environments(count: int, folder: str) -> list[dict[str, str]]:
    """The variables of `count` workers on this machine, which meet through a file in `folder`."""
    shared = os.environ | {
        "WORLD_SIZE": str(count),
        "OMP_NUM_THREADS": str(max(torch.get_num_threads() // count, 1)),
        "RBFLOW_RENDEZVOUS": f"{folder}/store",
    }
    return [shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)} for rank in range(count)]


@contextmanager
def process_group() -> Iterator[None]:
    """Share the work in this block among the workers, which all hold the same inputs."""
    count, file = int(os.environ.get("WORLD_SIZE", 1)), os.environ.get("RBFLOW_RENDEZVOUS")
    if join := count > 1 and not dist.is_initialized():
        # Windows has CUDA but no NCCL. Gloo sums tensors on a GPU too.
        nccl = torch.cuda.is_available() and dist.is_nccl_available()
        dist.init_process_group(
            "cpu:gloo,cuda:nccl" if nccl else "gloo",
            store=dist.FileStore(file, count) if file else None,
            rank=int(os.environ["RANK"]),
            world_size=count,
        )
    token = _SHARING.set(dist.is_available() and dist.is_initialized())
    try:
        yield
    finally:
        _SHARING.reset(token)
        if join:
            dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if _SHARING.get() else 0


def world_size() -> int:
    return dist.get_world_size() if _SHARING.get() else 1


def shard(n: int) -> slice:
    """This worker's part of n items."""
    return slice(n * rank() // world_size(), n * (rank() + 1) // world_size())


def all_sum(tensor: Tensor) -> Tensor:
    """`tensor`, summed over the workers in place."""
    if world_size() > 1:
        dist.all_reduce(tensor)
    return tensor


def from_first(tensor: Tensor) -> Tensor:
    """`tensor`, overwritten with the first worker's, so that all take the same decisions."""
    if world_size() > 1:
        dist.broadcast(tensor, 0)
    return tensor

"""Choosing a device, and moving arrays to it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.errors import RBFlowError, setting


def resolve_device(device: str | torch.device = "auto") -> torch.device:
    """The named device. "auto" is CUDA where it is present: under torchrun, this worker's card."""
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = str(device).partition(":")
    if kind not in ("cpu", "cuda") or not (index == "" or index.isdigit()):
        raise RBFlowError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N'; got {device!r}.")
    if kind == "cpu":
        return torch.device("cpu")
    card, cards = int(index or os.environ.get("LOCAL_RANK", "0")), torch.cuda.device_count()
    if card >= cards:
        raise RBFlowError(
            f"CUDA device {card} was asked for, but PyTorch sees {cards}. Set "
            f"{setting('compute.device')} to 'cpu'."
        )
    return torch.device("cuda", card)


def to_tensor(array: NDArray[Any], device: torch.device | None = None) -> Tensor:
    """`array` as a tensor. Copied only where torch cannot share it, as with a read-only map."""
    return torch.from_numpy(np.require(array, requirements=["C", "W", "E"])).to(device)


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep float32 from being rounded to TF32, whatever the program has set.

    With ten bits of mantissa, an expanded squared distance cancels to noise.
    """
    backends: list[Any] = [torch.backends.cuda.matmul, torch.backends.cudnn.conv]  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends if torch.cuda.is_available() else ():
            backend.fp32_precision = "ieee"
        yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            if backend.fp32_precision != precision:
                backend.fp32_precision = precision

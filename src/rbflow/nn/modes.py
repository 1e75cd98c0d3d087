"""PyTorch's global state, which the calling program may have set for work of its own."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from rbflow.nn.devices import full_precision


@contextmanager
def standard_modes() -> Iterator[None]:
    """Gradients on, float32 by default, and neither autocast nor TF32."""
    dtype = torch.get_default_dtype()
    with torch.inference_mode(False), torch.enable_grad(), full_precision():
        torch.set_default_dtype(torch.float32)
        try:
            with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
                yield
        finally:
            if dtype != torch.float32:  # The default is shared by all threads.
                torch.set_default_dtype(dtype)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed the global generators of the CPU and the device, for calls that take no generator."""
    cards = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(devices=cards):
        torch.default_generator.manual_seed(seed)
        for card in cards:
            torch.cuda.default_generators[card].manual_seed(seed)
        yield

"""Running a frozen backbone as fast as the hardware allows."""

import copy
from contextlib import suppress

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.nn.modes import standard_modes
from rbflow.nn.vision.backbones import Backbone

# On a CPU, a batch whose activations stay in cache beats a larger one.
_PIXELS_IN_A_BATCH = {"cpu": 8 * 224 * 224, "other": 128 * 224 * 224}


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def as_pixels(images: NDArray[np.uint8], device: torch.device) -> Tensor:
    """(n, h, w, 3) bytes as (n, 3, h, w) floats in [0, 1], which are then channels-last."""
    return torch.from_numpy(images).to(device, non_blocking=True).permute(0, 3, 1, 2).float() / 255


class FastBackbone:
    """A copy of a backbone with batch norm folded into the convolutions, and channels last.

    Modules that cannot be traced or laid out that way, or that then answer differently, run as
    they are.
    """

    def __init__(self, backbone: Backbone, device: torch.device, bfloat16: bool) -> None:
        size = backbone.blueprint.size
        self.device, self.bfloat16 = device, bfloat16
        budget = _PIXELS_IN_A_BATCH["cpu" if device.type == "cpu" else "other"]
        self.batch_size = min(max(budget // size**2, 1), 256)
        self.module, self.layout = _fastest(backbone)
        self.module.to(device).requires_grad_(False)
        if bfloat16:  # Cast once, where autocast would do so for every batch.
            for part in self.module.modules():
                if isinstance(part, torch.nn.Conv2d | torch.nn.Linear):
                    part.bfloat16()

    @torch.no_grad()
    def __call__(self, images: NDArray[np.uint8]) -> Tensor:
        pixels = as_pixels(images, self.device).contiguous(memory_format=self.layout)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            return self.module(pixels).float()


def best_layout(backbone: Backbone) -> torch.memory_format:
    """Channels last, unless the module calls `view` in a way that needs the usual layout."""
    try:
        with torch.no_grad():
            backbone(_probe(backbone).contiguous(memory_format=torch.channels_last))
    except RuntimeError:
        return torch.contiguous_format
    return torch.channels_last


@standard_modes()
@torch.no_grad()
def _fastest(backbone: Backbone) -> tuple[Backbone, torch.memory_format]:
    from torch.fx.experimental.optimization import fuse

    probe = _probe(backbone)
    layout = best_layout(backbone)
    fast = copy.deepcopy(backbone)
    with suppress(Exception):  # Tracing runs the module's own code, which may raise anything.
        fast.net = fuse(fast.net, inplace=True)
    with suppress(Exception):
        fast.to(memory_format=layout)
        expected = backbone(probe)
        error = fast(probe.contiguous(memory_format=layout)) - expected
        if error.norm() <= 1e-3 * expected.norm():
            return fast, layout
    return copy.deepcopy(backbone), torch.contiguous_format


def _probe(backbone: Backbone) -> Tensor:
    size = backbone.blueprint.size
    return torch.rand(1, 3, size, size, generator=torch.Generator().manual_seed(0))

"""Which regions of an image pull its embedding the way a score rewards."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_STEPS = 8
_COARSEST = 4  # A map with fewer cells a side says too little about where.


@torch.enable_grad()
def heat_map(
    backbone: nn.Module, mean: Tensor, pixels: Tensor, pull: Callable[[Tensor], Tensor]
) -> Tensor:
    """heat(cell) = max(0, sum_c a_c d(v . e)/da_c - v . mean / cells), scaled to [0, 1].

    `a` is the CNN's last feature map, `e` the embedding of the (1, 3, h, w) `pixels`, and `v` the
    gradient of `pull`, averaged along the line from the mean embedding to this one. The gradient at
    the image alone would show what it still lacks, and would vanish on the prototype itself. Where
    the CNN ends by averaging its map, the cells add up to what the image gains over the mean.
    """
    maps: list[Tensor] = []

    def keep(_module: nn.Module, _inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.ndim == 4 and output.requires_grad:
            height, width = output.shape[2:]
            if height == width >= _COARSEST:
                maps[:] = [output]

    pixels = pixels.detach().contiguous().requires_grad_()
    hooks = [part.register_forward_hook(keep) for part in backbone.modules()]
    try:
        embedding = backbone(pixels)
    finally:
        for hook in hooks:
            hook.remove()
    features = F.normalize(embedding.detach() - mean)
    direction = torch.zeros_like(features)
    for step in range(_STEPS):
        point = (features * (step + 0.5) / _STEPS).requires_grad_()
        direction += torch.autograd.grad(pull(point).sum(), point)[0]

    last = maps[0] if maps else pixels
    [gradient] = torch.autograd.grad((direction * embedding).sum(), last)
    cells = (gradient * last.detach()).sum(1, keepdim=True)
    cells -= (direction * mean).sum() / cells.numel()
    heat = F.interpolate(cells, pixels.shape[2:], mode="bilinear")[0, 0].relu()
    return heat / heat.max().clamp_min(torch.finfo(heat.dtype).tiny)

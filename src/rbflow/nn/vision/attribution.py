"""Which regions of an image pull its embedding the way a score rewards."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rbflow.nn.modes import standard_modes
from rbflow.nn.vision.feature_maps import Place, last_map, watched

_STEPS = 8


@standard_modes()
def heat_map(
    backbone: nn.Module,
    mean: Tensor,
    pixels: Tensor,
    pull: Callable[[Tensor], Tensor],
    place: Place | None = None,
) -> Tensor:
    """heat(cell) = max(0, sum_c a_c d(v . e)/da_c + b), scaled to [0, 1].

    `a` is the backbone's `last_map`, `e` the embedding of the (1, 3, h, w) `pixels`, and `v` the
    gradient of `pull`, averaged along the line from the mean embedding to this one. The gradient at
    the image alone would show what it still lacks, and would vanish on the prototype itself. With
    b, the cells add up to v . (e - mean), which is what the image gains over the mean.
    """
    place = place or last_map(backbone, pixels.shape[-1])
    pixels = pixels.detach().clone(memory_format=torch.contiguous_format)
    maps = [pixels.requires_grad_()]
    embedding = watched(backbone, pixels, lambda at, a: maps.append(a) if at == place else None)
    features = F.normalize(embedding.detach() - mean)
    direction = torch.zeros_like(features)
    for step in range(_STEPS):
        point = (features * (step + 0.5) / _STEPS).requires_grad_()
        direction += torch.autograd.grad(pull(point).sum(), point)[0]

    [gradient] = torch.autograd.grad((direction * embedding).sum(), maps[-1])
    products = gradient * maps[-1].detach()
    laid_out = place.as_map(products)
    cells = (products if laid_out is None else laid_out).sum(1, keepdim=True)
    cells += ((direction * (embedding.detach() - mean)).sum() - cells.sum()) / cells.numel()
    heat = F.interpolate(cells, pixels.shape[2:], mode="bilinear")[0, 0].relu()
    return heat / heat.max().clamp_min(torch.finfo(heat.dtype).tiny)

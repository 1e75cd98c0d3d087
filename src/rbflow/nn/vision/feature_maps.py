"""Finding the last output inside a backbone whose cells stand for places in the image."""

import math
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from rbflow.nn.modes import standard_modes

_COARSEST = 4  # A map with fewer cells a side says too little about where.
_MARGIN = 1.05  # By which a quarter of a map must follow its own quarter of the image.


class Place(NamedTuple):
    """A module by name, which of its calls, and the layout of its output. No name is the pixels."""

    module: str | None = None
    call: int = 0
    layout: str = "channels first"

    def as_map(self, output: Tensor) -> Tensor | None:
        """The output as (1, channels, side, side), if it has this layout's shape."""
        if self.layout == "tokens" and output.ndim == 3:
            side = math.isqrt(output.shape[1])  # Class and register tokens come first.
            output = output[:, output.shape[1] - side**2 :].mT.unflatten(2, (side, side))
        elif self.layout == "channels last" and output.ndim == 4:
            output = output.permute(0, 3, 1, 2)
        elif self.layout != "channels first":
            return None
        square = output.ndim == 4 and output.shape[2] == output.shape[3] >= _COARSEST
        return output if square and len(output) == 1 else None


def watched(backbone: nn.Module, pixels: Tensor, see: Callable[[Place, Tensor], None]) -> Tensor:
    """The backbone's output. `see` gets every module's on the way, in each layout that fits it."""
    calls: Counter[str] = Counter()

    def hook(name: str, _module: nn.Module, _inputs: object, output: object) -> None:
        calls[name] += 1
        if isinstance(output, Tensor) and output.is_floating_point():
            for layout in "tokens", "channels last", "channels first":
                if (place := Place(name, calls[name], layout)).as_map(output) is not None:
                    see(place, output)

    hooks = [m.register_forward_hook(partial(hook, name)) for name, m in backbone.named_modules()]
    try:
        return backbone(pixels)
    finally:
        for one in hooks:
            one.remove()


@standard_modes()
def last_map(backbone: nn.Module, size: int) -> Place:
    """The last output that is laid out as the image is, and on which the embedding depends.

    Shapes do not tell: an attention matrix is square too, and some transformers reorder their
    tokens. So each quarter of a gray image is disturbed in turn, and the same quarter of a true map
    must change the most. Under a class token, the embedding ignores the last block's patches.
    """
    generator, half = torch.Generator().manual_seed(0), size // 2
    gray = torch.full((1, 3, size, size), 0.5)
    noise = F.interpolate(torch.rand(1, 3, 32, 32, generator=generator), size)
    quarters: dict[Place, list[Tensor]] = {}
    outputs: dict[Place, Tensor] = {}

    def see(place: Place, output: Tensor) -> None:
        cells = place.as_map(output.detach())
        assert cells is not None
        quarters.setdefault(place, []).append(F.adaptive_avg_pool2d(cells, 2).view(-1, 4))
        if output.requires_grad:
            outputs[place] = output

    with torch.no_grad():
        watched(backbone, gray, see)
        for rows in slice(half), slice(half, None):
            for columns in slice(half), slice(half, None):
                disturbed = gray.clone()
                disturbed[..., rows, columns] = noise[..., rows, columns]
                watched(backbone, disturbed, see)
    true = {place for place, seen in quarters.items() if _follows_the_image(seen)}
    outputs.clear()
    embedding = watched(backbone, noise.requires_grad_(), see)
    score = (embedding * torch.randn(embedding.shape, generator=generator)).sum()
    for place, output in reversed(outputs.items()):
        if place in true:
            [gradient] = torch.autograd.grad(score, output, retain_graph=True, allow_unused=True)
            cells = None if gradient is None else place.as_map(gradient)
            if cells is not None and cells.any():
                return place
    return Place()


def _follows_the_image(seen: list[Tensor]) -> bool:
    """`seen` holds (channels, 4) means: for the gray image, then for each disturbed quarter."""
    if len(seen) != 5 or len({one.shape for one in seen}) > 1:  # It depends on the content.
        return False
    changes = (torch.stack(seen[1:]) - seen[0]).double().norm(dim=1)
    own, others = changes.diagonal(), changes - changes.diagonal().diag()
    return bool((own > _MARGIN * torch.maximum(others.amax(0), others.amax(1))).all())

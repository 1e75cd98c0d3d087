"""Random crops, shifts and mirror images, a whole batch at a time, and AutoAugment."""

from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F


@dataclass(frozen=True)
class Augmentation:
    """`shift` and `zoom` are the most that an image moves, and is cut, as fractions of its side.

    `policy` names one of torchvision's AutoAugment policies.
    """

    shift: float = 0.0
    zoom: float = 0.0
    flip: bool = False
    policy: str | None = None

    def draw(self, n: int, size: int, generator: torch.Generator) -> Tensor:
        """An affine map, (n, 2, 3), from each new image's coordinates to its original's."""
        kept = 1 - self.zoom * torch.rand(n, 1, generator=generator)
        offset = (1 - kept) * (2 * torch.rand(n, 2, generator=generator) - 1)
        # Whole pixels, since interpolation would blur a small image's only detail.
        reach = round(self.shift * size)
        offset += torch.randint(-reach, reach + 1, (n, 2), generator=generator) * 2 / size
        maps = torch.cat([kept[..., None] * torch.eye(2), offset[..., None]], 2)
        if self.flip:
            maps[:, 0, 0] *= 2 * torch.randint(2, (n,), generator=generator) - 1
        return maps


def warp(pixels: Tensor, maps: Tensor) -> Tensor:
    """(n, 3, size, size) images under their maps. What moves in from outside repeats the edge."""
    grid = F.affine_grid(maps, list(pixels.shape), align_corners=False)
    return F.grid_sample(pixels, grid, padding_mode="border", align_corners=False)


def auto_augment(pixels: Tensor, policy: str, seeds: Tensor) -> Tensor:
    """(n, 3, size, size) images under a policy, on the CPU.

    Each image has its own seed, so that it comes out alike however a batch is shared out.
    """
    from torchvision.transforms import AutoAugment, AutoAugmentPolicy, InterpolationMode

    distort = AutoAugment(AutoAugmentPolicy(policy), InterpolationMode.BILINEAR, [128] * 3)
    images = (pixels * 255).round().byte().permute(0, 2, 3, 1).cpu().numpy()
    with torch.random.fork_rng(devices=[]):
        for image, seed in zip(images, seeds.tolist(), strict=True):
            torch.default_generator.manual_seed(seed)
            image[:] = distort(Image.fromarray(image))
    return torch.from_numpy(images).permute(0, 3, 1, 2) / 255

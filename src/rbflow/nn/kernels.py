"""Radial functions h(u) of u = r^2 / s^2, the squared distance in units of the width."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor


def gaussian(u: Tensor) -> Tensor:
    """exp(-u / 2), held above 1e-13: smaller values lead to denormals, which are slow."""
    return torch.exp(-0.5 * u.clamp(max=60))


def inverse_quadratic(u: Tensor) -> Tensor:
    """1 / (1 + u)."""
    return torch.reciprocal(1 + u)


def quadratic(u: Tensor) -> Tensor:
    """1 - u."""
    return 1 - u


def linear(u: Tensor) -> Tensor:
    """sqrt(u), with a gradient of zero at u = 0."""
    away = u > 0
    return torch.where(away, u, 1).sqrt() * away


def thin_plate(u: Tensor) -> Tensor:
    """u ln(u) / 2, which is r^2 ln r at unit width, and zero at u = 0."""
    return 0.5 * u * torch.where(u > 0, u, 1).log()


class Kernel(NamedTuple):
    function: Callable[[Tensor], Tensor]
    falls: bool  # with distance, so that a high activation means "near"
    bounded: bool


KERNELS = {
    "gaussian": Kernel(gaussian, falls=True, bounded=True),
    "inverse_quadratic": Kernel(inverse_quadratic, falls=True, bounded=True),
    "quadratic": Kernel(quadratic, falls=True, bounded=False),
    "linear": Kernel(linear, falls=False, bounded=False),
    "thin_plate": Kernel(thin_plate, falls=False, bounded=False),
}

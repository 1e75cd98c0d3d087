"""A heat map, laid over its image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def with_heat(view: Image.Image, heat: NDArray[Any]) -> Image.Image:
    """The image in gray, glowing from red to yellow where the heat is."""
    gray, heat = np.asarray(view.convert("L"))[..., None] / 255, heat[..., None]
    glow = np.concatenate([np.ones_like(heat), 0.1 + 0.8 * heat**2, 0.15 * heat], axis=2)
    mixed = 0.8 * gray * (1 - heat) + heat * glow * (0.45 + 0.55 * gray)
    return Image.fromarray((255 * mixed).round().astype(np.uint8))

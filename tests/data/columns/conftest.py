import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def shades(tmp_path_factory):
    """A function from levels between 0 and 1 to the paths of images that are so bright."""
    folder, rng = tmp_path_factory.mktemp("shades"), np.random.default_rng(0)
    for shade in range(101):
        pixels = 2 * shade + rng.integers(0, 50, (16, 16, 3))
        Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{shade}.png")
    return lambda levels: [str(folder / f"{round(100 * level)}.png") for level in levels]

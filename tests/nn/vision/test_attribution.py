import pytest
import torch
from torch import nn

from rbflow.nn.vision.attribution import heat_map


@pytest.mark.parametrize(("channel", "rows"), [(0, slice(0, 8)), (2, slice(24, 32))])
def test_heat_lies_on_the_color_that_the_prototype_has(channel, rows):
    colors = nn.Sequential(nn.AvgPool2d(4), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    pixels = torch.zeros(1, 3, 32, 32)
    pixels[0, 0, :8] = pixels[0, 2, 24:] = 1
    prototype = torch.eye(3)[channel]
    heat = heat_map(colors, torch.zeros(3), pixels, lambda x: x @ prototype)
    assert heat.shape == (32, 32)
    assert heat.max() == 1
    assert heat[rows].sum() > 0.9 * heat.sum()

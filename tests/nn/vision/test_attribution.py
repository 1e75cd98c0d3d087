import pytest
import torch
from timm.models import Cait, SwinTransformer, VisionTransformer
from torch import nn
from torchvision import models

from rbflow.nn.vision.attribution import heat_map
from rbflow.nn.vision.feature_maps import last_map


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


TINY = {"embed_dim": 16, "num_heads": 2}
TRANSFORMERS = {
    "swin": (
        lambda: SwinTransformer(64, 4, 3, 0, "avg", 16, (2, 2), (2, 2), window_size=4),
        "norm",
    ),
    "torchvision's swin": (
        lambda: nn.Sequential(
            *[*models.SwinTransformer([4, 4], 16, [2, 2], [2, 2], [4, 4]).children()][:-1]
        ),
        "2",
    ),
    "cait": (
        lambda: Cait(64, 8, num_classes=0, depth=2, init_values=0.1, **TINY),
        "blocks_token_only.1.attn.v",
    ),
    "class token": (
        lambda: VisionTransformer(64, 8, num_classes=0, depth=2, reg_tokens=4, **TINY),
        "blocks.1.attn.qkv",
    ),
    "mean of tokens": (
        lambda: VisionTransformer(64, 8, 3, 0, "avg", depth=2, **TINY),
        "norm",
    ),
}


@pytest.mark.parametrize("family", TRANSFORMERS)
def test_a_transformers_heat_lies_on_the_object(family):
    torch.manual_seed(0)
    build, name = TRANSFORMERS[family]
    net = build().eval()
    assert last_map(net, 64).module == name
    for rows, columns in (slice(0, 24), slice(40, 64)), (slice(40, 64), slice(0, 24)):
        pixels = torch.full((1, 3, 64, 64), 0.5)
        mean = net(pixels).detach()[0]
        pixels[0, 0, rows, columns] = 3
        prototype = net(pixels).detach()[0] - mean
        heat = heat_map(net, mean, pixels, prototype.__rmatmul__)
        assert heat[rows, columns].mean() > 3 * heat[columns, rows].mean()


def test_a_map_that_is_out_of_order_is_passed_over():
    class Transposed(nn.Module):
        def forward(self, x):
            return x.mT

    net = nn.Sequential(nn.AvgPool2d(4), Transposed(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    assert last_map(net, 32).module == "0"
    assert last_map(net[1:], 32).module is None

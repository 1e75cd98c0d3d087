"""A CNN for small images that trains from scratch in minutes on a CPU."""

from torch import nn

N_FEATURES = 128


def small_cnn(size: int) -> nn.Sequential:
    """From (n, 3, size, size) to (n, 128). Each stage halves the image until 3 x 3 or less is left.

    Pooling comes straight after the convolution, so that batch norm and ReLU, which are bound by
    memory, see a quarter of the values. The last map is flattened and not averaged: in small,
    centered pictures, where a thing is says much about what it is.
    """
    blocks: list[nn.Module] = []
    channels = 3
    while size > 3 or not blocks:
        width = 32 if channels == 3 else min(2 * channels, 256)
        blocks.append(_block(channels, width, halve=size > 1))
        channels, size = width, max(size // 2, 1)
    embedding = nn.Sequential(
        nn.Flatten(),
        nn.Linear(channels * size * size, N_FEATURES, bias=False),
        nn.BatchNorm1d(N_FEATURES, affine=False),
    )
    return nn.Sequential(*blocks, _block(channels, channels, halve=False), embedding)


def _block(channels: int, width: int, halve: bool) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(channels, width, 3, padding=1, bias=False),
        nn.MaxPool2d(2) if halve else nn.Identity(),
        nn.BatchNorm2d(width),
        nn.ReLU(inplace=True),
    )

"""Embedding beside a plain timm loop, from JPEG files to features, on the same weights."""

from collections.abc import Callable
from time import perf_counter

import numpy as np
import torch
from PIL import Image

from benchmarks.images.sets import pets_set
from benchmarks.pages import Table
from benchmarks.run import Run
from rbflow.data.images.encoder import ImageEncoder
from rbflow.nn.vision.backbones import load_backbone

Embedder = Callable[[list[str]], object]
TURN = 96  # Images that each side embeds before the next, so that all meet the same load.


def embedding(run: Run) -> Table:
    """The precision "auto" is bfloat16 where the processor has it."""
    images, table = pets_set(run), []
    for name in "resnet18", "resnet50":
        loops = {precision: embedder(name, None, precision) for precision in ("float32", "auto")}
        speeds = in_turns({"timm": _plain(name), **loops}, [*images.X, *images.X_test])
        for loop, speed in speeds.items():
            row = {"images a second": f"{speed:.0f}", "ratio": f"{speed / speeds['timm']:.2f}"}
            if loop in loops:
                model = images.rbf(backbone=name, precision=loop)
                row["accuracy"] = f"{100 * images.accuracy(model):.2f}"
            label = f"rbflow, {loop}" if loop in loops else "plain timm"
            table.append({"backbone": name, "loop": label} | row)
    return table


def in_turns(embedders: dict[str, Embedder], paths: list[str]) -> dict[str, float]:
    """Each one's images a second, by the clock."""
    seconds = dict.fromkeys(embedders, 0.0)
    for embed in embedders.values():
        embed(paths[:32])
    for first in range(0, len(paths), TURN):
        for name, embed in embedders.items():
            start = perf_counter()
            embed(paths[first : first + TURN])
            seconds[name] += perf_counter() - start
    return {name: len(paths) / spent for name, spent in seconds.items()}


def embedder(name: str, size: int | None, precision: str = "auto") -> Embedder:
    backbone = load_backbone(name, size=size)
    origin = torch.zeros(backbone.width())
    return ImageEncoder.of(backbone, origin, precision=precision, device="cpu").embed


def _plain(name: str) -> Embedder:
    import timm

    net = timm.create_model(name, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))

    @torch.inference_mode()
    def embed(paths: list[str]) -> np.ndarray:
        outputs = []
        for start in range(0, len(paths), 32):
            images = [Image.open(path).convert("RGB") for path in paths[start : start + 32]]
            outputs.append(net(torch.stack([transform(image) for image in images])))
        return torch.cat(outputs).numpy()

    return embed

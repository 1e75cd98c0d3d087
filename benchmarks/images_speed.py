"""Embedding beside a plain timm loop, from JPEG files to features, on the same weights."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from sklearn.preprocessing import normalize

from rbflow.data.images.encoder import ImageEncoder
from rbflow.data.images.manifests import list_images
from rbflow.nn.vision.backbones import load_backbone
from rbflow.nn.vision.inference import has_bfloat16
from rbflow.settings import ValidationSettings
from rbflow.training.data import Plan, Targets, TrainingSet
from rbflow.training.fit import fit_model

TURN = 96  # Images that each side embeds before the next, so that all meet the same machine.


class _Emulating(ImageEncoder):
    """Shows what bfloat16 does to accuracy on a CPU that lacks it."""

    _bfloat16 = True


def speed(data: Path, cache: Path) -> list[dict[str, Any]]:
    manifest, table = list_images(data / "pets", cache), []
    paths, train = list(manifest["path"]), (manifest["split"] == "train").to_numpy()
    y = np.unique(manifest["label"], return_inverse=True)[1]
    for name in "resnet18", "resnet50":
        sides = {"plain timm": _plain(name)}
        for label, kind, precision in [
            ("rbflow, float32", ImageEncoder, "float32"),
            ("rbflow, bfloat16", ImageEncoder, "auto")
            if has_bfloat16(torch.device("cpu"))
            else ("rbflow, bfloat16 emulated", _Emulating, "auto"),
        ]:
            backbone = load_backbone(name)
            origin = torch.zeros(backbone.width())
            encoder = kind.of(backbone, origin, precision=precision, device="cpu")
            sides[label] = encoder.embed
        seconds, embeddings = dict.fromkeys(sides, 0.0), {label: [] for label in sides}
        for embed in sides.values():
            embed(paths[:32])
        for first in range(0, len(paths), TURN):
            for label, embed in sides.items():
                start = perf_counter()
                embeddings[label].append(embed(paths[first : first + TURN]))
                seconds[label] += perf_counter() - start
        table += [
            {
                "backbone": name,
                "loop": label,
                "images a second": f"{len(paths) / seconds[label]:.0f}",
                "ratio": f"{seconds['plain timm'] / seconds[label]:.2f}",
                "accuracy": f"{_accuracy(encoder, embeddings[label], y, train):.2f}",
            }
            for label in sides
        ]
    return table


def _plain(name: str) -> Callable[[list[str]], np.ndarray]:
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


def _accuracy(
    encoder: ImageEncoder, parts: list[np.ndarray], y: np.ndarray, train: np.ndarray
) -> float:
    """The default head's, in percent, as a mean over three seeds."""
    embeddings = np.concatenate(parts)
    X, right = normalize(embeddings - embeddings[train].mean(0)), []
    for seed in range(3):
        targets = Targets.of(y[train], ValidationSettings(), seed)
        model = fit_model(TrainingSet(encoder, X[train], targets), Plan(seed=seed))
        right.append(model.outputs(X[~train]).argmax(1) == y[~train])
    return 100 * float(np.mean(right))

"""Embedding a data set once: cached image by image, and shared out between processes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import nn

from rbflow.data.images import Images
from rbflow.data.images.decoding import open_image
from rbflow.data.images.memo import remembered
from rbflow.encoders.base import Matrix
from rbflow.encoders.image.encoder import ImageEncoder
from rbflow.nn.distributed import all_sum, shard, world_size
from rbflow.nn.vision.backbones import load_backbone
from rbflow.progress import progress, show_progress
from rbflow.settings import EmbedSettings

DEFAULT_BACKBONE = "resnet50"
_TINY = 48  # Pixels a side, up to which gray images are nothing like ImageNet's images.
_CHUNK = 256  # Images that a process embeds between two writes to the cache.


def encode_images(encoder: ImageEncoder, images: Images) -> Matrix:
    """`encoder.transform`, through the cache."""
    return encoder.normalise(cached_embeddings(encoder, images))


def fit_encoder(
    images: Images,
    settings: EmbedSettings,
    *,
    module: nn.Module | None = None,
    seed: int = 0,
    device: str = "auto",
) -> tuple[ImageEncoder, Matrix]:
    """Load the backbone, or take `module`, and center it on `images`. Also gives their features."""
    name, size = _backbone_for(images.sources, settings) if module is None else (module, None)
    size = size if settings.image_size == "auto" else settings.image_size
    backbone = load_backbone(name, settings.weights, size, seed)
    origin = torch.zeros(backbone.width())
    encoder = ImageEncoder.of(backbone, origin, precision=settings.precision, device=device)
    embeddings = cached_embeddings(encoder, images)
    encoder.mean = torch.from_numpy(embeddings.mean(0, dtype=np.float64)).float()
    return encoder, encoder.normalise(embeddings)


def cached_embeddings(encoder: ImageEncoder, listed: Images) -> Matrix:
    """`encoder.embed`, through the cache. Processes share the work, and all get the whole."""
    images, digests, cache = listed
    file = cache / "embeddings" / f"{encoder.fingerprint}.sqlite"

    def embed(rows: range) -> Matrix:
        def compute(positions: list[int]) -> list[bytes]:
            with show_progress(False):
                fresh = encoder.embed([images[rows[at]] for at in positions])
            return [row.tobytes() for row in fresh]

        stored = remembered(file, [digests[row] for row in rows], compute)
        return np.frombuffer(b"".join(stored), np.float32).reshape(-1, encoder.n_features)

    embeddings = np.zeros((len(images), encoder.n_features), np.float32)
    step = _CHUNK * world_size()
    for start in progress(range(0, len(images), step), f"Embedding, in blocks of {step}"):
        chunk = embeddings[start : start + step]
        mine = shard(len(chunk))
        chunk[mine] = embed(range(start, start + len(chunk))[mine])
        chunk[:] = all_sum(torch.from_numpy(chunk)).numpy()
    return embeddings


def _backbone_for(images: Sequence[Any], settings: EmbedSettings) -> tuple[str, int | None]:
    """Resolve "auto". The small CNN sees images at their own size, from 16 to 64 pixels."""
    if settings.backbone not in ("auto", "small"):
        return settings.backbone, None
    sides, gray = [], True
    for source in images[:: -(-len(images) // 16)]:
        image = open_image(source, at_least=2 * _TINY)
        sides.append(min(image.size))
        gray &= not np.ptp(np.asarray(image), axis=2).any()
    if settings.backbone == "small" or (gray and max(sides) <= _TINY):
        return "small", int(np.clip(np.median(sides), 16, 64))
    return DEFAULT_BACKBONE, None

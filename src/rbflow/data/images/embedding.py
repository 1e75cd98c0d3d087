"""Embedding a data set once: cached image by image, and shared out between processes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import nn

from rbflow.data.features import Matrix
from rbflow.data.images import Images
from rbflow.data.images.decoding import open_image
from rbflow.data.images.depths import check_depths, image_depths
from rbflow.data.images.encoder import ImageEncoder
from rbflow.data.images.manifests import image_digests
from rbflow.data.images.memo import remembered
from rbflow.errors import RBFlowError, setting
from rbflow.findings import collected
from rbflow.nn.distributed import all_sum, shard, world_size
from rbflow.nn.modes import standard_modes
from rbflow.nn.vision.backbones import Backbone, load_backbone
from rbflow.progress import progress, show_progress
from rbflow.settings import EmbedSettings

DEFAULT_BACKBONE = "vit_small_patch14_dinov2.lvd142m"
DEFAULT_SIZE = 224  # Its own 518 pixels take five times as many patches.
_PATCH = 14
_FALLBACK = "resnet50"  # For sizes, weights files and learning rates that the default cannot take.
_TINY = 48  # Pixels a side, up to which gray images are nothing like ImageNet's images.
_CHUNK = 256  # Images that a process embeds between two writes to the cache.


def encode_images(encoder: ImageEncoder, images: Images) -> Matrix:
    """`encoder.transform`, through the cache."""
    check_depths(images.sources, image_depths(images), encoder.blueprint.bits)
    return encoder.normalise(cached_embeddings(encoder, images))


@standard_modes()
def fit_encoder(
    images: Images,
    settings: EmbedSettings,
    *,
    module: nn.Module | None = None,
    seed: int = 0,
    device: str = "auto",
    high_rate: bool = False,
) -> tuple[ImageEncoder, Matrix]:
    """Load the backbone, or take `module`, and center it on `images`. Also gives their features.

    `high_rate` is that of `FineTuneSettings`.
    """
    backbone = _backbone_for(images.sources, settings, module, seed, high_rate)
    encoder = _encoder(backbone, images, settings, device)
    embeddings = cached_embeddings(encoder, images)
    encoder.mean = torch.from_numpy(embeddings.mean(0, dtype=np.float64)).float()
    return encoder, encoder.normalise(embeddings)


@standard_modes()
def frozen_cnn(
    sources: Sequence[Any], settings: EmbedSettings, cache: Path | None, device: str = "auto"
) -> tuple[ImageEncoder, Matrix]:
    """For a table's column: a CNN that is never trained, and the images' own embeddings."""
    if not len(sources):
        raise RBFlowError(f"A column in {setting('prepare.images')} has no image in any row.")
    with TemporaryDirectory() as scratch:
        folder = cache or Path(scratch)
        images = Images(sources, image_digests(sources, folder), folder)
        backbone = _backbone_for(sources, settings, None, 0, high_rate=False, frozen=True)
        encoder = _encoder(backbone, images, settings, device)
        return encoder, cached_embeddings(encoder, images)


@standard_modes()
def embeddings_of(encoder: ImageEncoder, sources: Sequence[Any], cache: Path | None) -> Matrix:
    if cache is None:
        return encoder.embed(sources)
    return cached_embeddings(encoder, Images(sources, image_digests(sources, cache), cache))


def _encoder(
    backbone: Backbone, images: Images, settings: EmbedSettings, device: str
) -> ImageEncoder:
    backbone.blueprint = replace(backbone.blueprint, bits=max(image_depths(images)) or None)
    origin = torch.zeros(backbone.width())
    return ImageEncoder.of(backbone, origin, precision=settings.precision, device=device)


@standard_modes()
def cached_embeddings(encoder: ImageEncoder, listed: Images) -> Matrix:
    """`encoder.embed`, through the cache. Processes share the work, and all get the whole."""
    images, digests, cache = listed
    file = cache / "embeddings" / f"{encoder.fingerprint}.sqlite"

    def embed(rows: range) -> Matrix:
        def compute(positions: list[int]) -> list[bytes]:
            # What `embed` would find is left to callers, who know of the cached images too.
            with show_progress(False), collected():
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


def _backbone_for(
    images: Sequence[Any],
    settings: EmbedSettings,
    module: nn.Module | None,
    seed: int,
    high_rate: bool,
    frozen: bool = False,
) -> Backbone:
    """Resolve "auto". The small CNN sees images at their own size, from 16 to 64 pixels."""
    load = partial(load_backbone, weights=settings.weights, seed=seed)
    size = None if settings.image_size == "auto" else settings.image_size
    if module is not None or settings.backbone not in ("auto", "small"):
        return load(settings.backbone if module is None else module, size=size)
    sides, gray = [], True
    for source in images[:: -(-len(images) // 16)]:
        image = open_image(source, at_least=2 * _TINY)
        sides.append(min(image.size))
        gray &= not np.ptp(np.asarray(image), axis=2).any()
    if settings.backbone == "small" or (gray and max(sides) <= _TINY and not frozen):
        return load("small", size=size or int(np.clip(np.median(sides), 16, 64)))
    if (size or DEFAULT_SIZE) % _PATCH == 0 and not high_rate:
        try:
            return load(DEFAULT_BACKBONE, size=size or DEFAULT_SIZE)
        except RBFlowError:
            if settings.weights in ("pretrained", "random"):
                raise
    return load(_FALLBACK, size=size)

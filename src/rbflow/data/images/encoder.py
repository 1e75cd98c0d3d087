"""From images to the features that the RBF head sees."""

import copy
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional as F

from rbflow.atomic import atomic_file
from rbflow.data.features import Encoder, Matrix
from rbflow.data.images.decoding import as_images, thumbnail
from rbflow.data.images.depths import check_depths
from rbflow.data.images.framing import Framing
from rbflow.errors import RBFlowError
from rbflow.nn.devices import resolve_device
from rbflow.nn.modes import standard_modes
from rbflow.nn.vision.attribution import heat_map
from rbflow.nn.vision.backbones import Backbone, Blueprint, restore_backbone
from rbflow.nn.vision.feature_maps import Place, last_map
from rbflow.nn.vision.inference import FastBackbone, as_pixels, has_bfloat16
from rbflow.progress import progress


class Features(nn.Module):
    """x = (e - mean) / |e - mean|, for the backbone's embedding e of pixels in [0, 1].

    On the unit sphere, the k-means loss cannot be lowered by shrinking the embedding.
    """

    mean: Tensor

    def __init__(self, backbone: Backbone, mean: Tensor) -> None:
        super().__init__()
        self.backbone = backbone
        self.register_buffer("mean", mean.clone())

    def forward(self, pixels: Tensor) -> Tensor:
        return F.normalize(self.backbone(pixels).float() - self.mean)


@dataclass(frozen=True)
class Embedded:
    """Images with their embeddings, which the encoder that made them takes in their place."""

    sources: Sequence[Any]
    embeddings: Matrix

    def __iter__(self) -> Iterator[Any]:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)


class ImageEncoder(Encoder):
    """A backbone's weights, its preprocessing, and the mean embedding of the training images.

    The CNN is built when it is first needed, so work on stored features never imports timm.
    """

    kind = noun = "image"

    def __init__(
        self,
        blueprint: Blueprint,
        weights: Mapping[str, Tensor],
        mean: Tensor,
        *,
        precision: str = "auto",
        device: str = "auto",
        module: nn.Module | None = None,
    ) -> None:
        if blueprint.library == "user" and module is None:
            raise RBFlowError(
                f"This model's backbone is your own {blueprint.name}, and a saved model holds no "
                "code. Load it from Python with load(path, backbone=module)."
            )
        self.blueprint, self.weights, self.mean = blueprint, dict(weights), mean
        self.precision, self.device, self._module = precision, device, module

    @classmethod
    def of(
        cls, backbone: Backbone, mean: Tensor, *, precision: str = "auto", device: str = "auto"
    ) -> "ImageEncoder":
        """An encoder that takes over `backbone`, which is on the CPU."""
        module = backbone.net if backbone.blueprint.library == "user" else None
        weights = backbone.net.state_dict()
        encoder = cls(
            backbone.blueprint, weights, mean, precision=precision, device=device, module=module
        )
        encoder.backbone = backbone.eval()
        return encoder

    @property
    def pretrained(self) -> bool:
        return self.blueprint.pretrained

    @property
    def n_features(self) -> int:
        return len(self.mean)

    @property
    def framing(self) -> Framing:
        plan = self.blueprint
        gray = plan.pixel_mean if plan.crop_mode == "border" else (0, 0, 0)
        fill = tuple(round(255 * channel) for channel in gray)
        shape = plan.size, plan.crop_fraction, plan.interpolation, plan.crop_mode
        return Framing(*shape, fill, plan.bits)

    @cached_property
    def backbone(self) -> Backbone:
        return restore_backbone(self.blueprint, self.weights, self._module)

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever `embed` would answer differently."""
        described = [asdict(self.blueprint), self._bfloat16, repr(self._module)]
        digest = hashlib.sha256(json.dumps(described).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].contiguous().numpy().data)
        return digest.hexdigest()[:32]

    @property
    def _bfloat16(self) -> bool:
        return self.precision == "auto" and has_bfloat16(resolve_device(self.device))

    @cached_property
    def _fast(self) -> FastBackbone:
        return FastBackbone(self.backbone, resolve_device(self.device), self._bfloat16)

    @cached_property
    def _last_map(self) -> Place:
        return last_map(self.backbone, self.blueprint.size)

    def transform(self, X: Any) -> NDArray[np.float32]:
        """(n, d) features of paths, a folder, PIL images or arrays."""
        embeddings = X.embeddings.copy() if isinstance(X, Embedded) else self.embed(as_images(X))
        return self.normalise(embeddings)

    def embed(self, images: Sequence[Any]) -> NDArray[np.float32]:
        """The backbone's own output, before it is centered and normalised."""
        if not len(images):
            return np.empty((0, self.n_features), np.float32)
        size = self._fast.batch_size
        batches = self.framing.batches(images, size, torch.get_num_threads())
        embeddings, depths = [], []
        for pixels, more in progress(batches, "Embedding", -(-len(images) // size)):
            embeddings.append(self._fast(pixels))
            depths += more
        check_depths(images, depths, self.blueprint.bits)
        return torch.cat(embeddings).cpu().numpy()

    def normalise(self, embeddings: NDArray[np.float32]) -> NDArray[np.float32]:
        """Turn `embeddings` into features, in place."""
        rows = torch.from_numpy(embeddings).sub_(self.mean)
        if not rows.sum().isfinite():
            raise RBFlowError(
                f"The backbone {self.blueprint.name} gave values that are not finite."
            )
        return F.normalize(rows, out=rows).numpy()

    @property
    def choices(self) -> dict[str, Any]:
        return {"backbone": self.blueprint.name, "image_size": self.blueprint.size}

    def thumbnail(self, source: Any) -> bytes | None:
        with suppress(RBFlowError):  # A training image's file may be gone.
            return thumbnail(source, bits=self.blueprint.bits or 16)
        return None

    def views(self, X: Any) -> list[Image.Image]:
        return list(map(self.framing.view, as_images(X)))

    def heat_maps(self, X: Any, pulls: Sequence[Callable[[Tensor], Tensor]]) -> list[Matrix]:
        views = (np.array(self.framing.view(image))[None] for image in as_images(X))
        pixels = (as_pixels(view, torch.device("cpu")) for view in views)
        return [
            heat_map(self.backbone, self.mean, image, pull, self._last_map).numpy()
            for image, pull in zip(pixels, pulls, strict=True)
        ]

    @standard_modes()
    def module(self) -> Features:
        """A float32 copy of everything between a view and the features."""
        return Features(copy.deepcopy(self.backbone), self.mean).eval()

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self.blueprint), "precision": self.precision}

    def tensors(self) -> dict[str, Tensor]:
        named = {f"backbone.{name}": tensor for name, tensor in self.weights.items()}
        return {
            name: tensor.clone(memory_format=torch.contiguous_format)
            for name, tensor in {**named, "mean": self.mean}.items()
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any], **context: Any) -> "ImageEncoder":
        described = dict(stored)
        precision = described.pop("precision")
        weights = {name.removeprefix("backbone."): t for name, t in context["tensors"].items()}
        mean, device, module = weights.pop("mean"), context["device"], context.get("backbone")
        blueprint = Blueprint(**described)
        return cls(blueprint, weights, mean, precision=precision, device=device, module=module)

    def save(self, folder: Path) -> None:
        with atomic_file(folder / "encoder.safetensors") as scratch:
            scratch.write_bytes(save(self.tensors()))
        with atomic_file(folder / "encoder.json") as scratch:
            scratch.write_text(json.dumps(self.to_dict(), indent=2), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path, device: str = "auto") -> "ImageEncoder":
        config = json.loads((folder / "encoder.json").read_text(encoding="utf-8"))
        return cls.from_dict(
            config, tensors=load_file(folder / "encoder.safetensors"), device=device
        )

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: part for name, part in vars(self).items() if name not in ("backbone", "_fast")
        }

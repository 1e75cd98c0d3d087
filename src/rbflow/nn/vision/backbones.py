"""Any CNN as a function from pixels to embeddings, together with its own preprocessing."""

import copy
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from rbflow.errors import RBFlowError, setting, suggestion
from rbflow.findings import report
from rbflow.nn.modes import seeded, standard_modes
from rbflow.nn.vision.small_cnn import small_cnn

WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")


@dataclass(frozen=True)
class Blueprint:
    """What rebuilds a backbone but for its weights. The defaults are ImageNet's conventions.

    `library` is "timm", "torchvision", "rbflow", or "user" for a module that only its owner can
    rebuild. `pretrained` is false if the weights were random when rbflow got them. `bits` is the
    depth of the 16-bit training images, if there were any.
    """

    library: str
    name: str
    pretrained: bool
    size: int = 224
    crop_fraction: float = 0.875
    interpolation: str = "bilinear"
    pixel_mean: Sequence[float] = (0.485, 0.456, 0.406)
    pixel_std: Sequence[float] = (0.229, 0.224, 0.225)
    crop_mode: str = "center"
    bits: int | None = None


class Backbone(nn.Module):
    """From (n, 3, size, size) pixels in [0, 1] to (n, d). Maps and tokens are averaged."""

    pixel_mean: Tensor
    pixel_std: Tensor

    def __init__(self, net: nn.Module, blueprint: Blueprint) -> None:
        super().__init__()
        self.net, self.blueprint = net, blueprint
        for name in ("pixel_mean", "pixel_std"):
            values = torch.tensor(getattr(blueprint, name), dtype=torch.float32)
            self.register_buffer(name, values.view(1, -1, 1, 1), persistent=False)
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        output = self.net((pixels - self.pixel_mean) / self.pixel_std)
        if output.ndim == 4:
            return output.mean((2, 3))
        return output.mean(1) if output.ndim == 3 else output

    @torch.no_grad()
    def width(self) -> int:
        """The number of features, which only a forward pass tells reliably."""
        name, size = self.blueprint.name, self.blueprint.size
        try:
            _, width = self(self.pixel_mean.new_zeros(1, 3, size, size)).shape
        except (RuntimeError, ValueError, AssertionError, AttributeError, TypeError) as error:
            raise RBFlowError(
                f"{name} must turn (n, 3, {size}, {size}) pixels into one tensor of features, but: "
                f"{' '.join(str(error).split())}. If it expects another size, set "
                f"{setting('embed.image_size')}."
            ) from error
        return width

    def blocks(self) -> list[nn.Module]:
        """The units that fine-tuning unfreezes, from the input on."""
        return _blocks(self.net)


@standard_modes()
def load_backbone(
    backbone: str | nn.Module, weights: str = "pretrained", size: int | None = None, seed: int = 0
) -> Backbone:
    """A backbone by name, by weights file, or from a module, which is copied and not changed.

    `weights` is "pretrained", "random" or a file. `size` defaults to the backbone's own.
    """
    if isinstance(backbone, str) and backbone.lower().endswith(WEIGHT_SUFFIXES):
        backbone, weights = _architecture_of(_existing(backbone, "backbone")), backbone
    file = None if weights in ("pretrained", "random") else _existing(weights, "weights")
    with seeded(seed, torch.device("cpu")):
        if isinstance(backbone, nn.Module):
            net = copy.deepcopy(backbone).cpu().float()
            blueprint = Blueprint("user", type(net).__name__, weights != "random")
            blueprint = _with_timm_preprocessing(blueprint, getattr(net, "pretrained_cfg", {}))
            blueprint = replace(blueprint, size=size or blueprint.size)
        else:
            blueprint = _blueprint(backbone, weights != "random", file)
            blueprint = replace(blueprint, size=size or blueprint.size)
            net = _architecture(blueprint, download=weights == "pretrained")
    if file:
        found = _with_positions_for(net, _read_weights(file))
        _fill(net, found, f"{file} does not hold the weights of {blueprint.name}")
    return Backbone(net, blueprint)


@standard_modes()
def restore_backbone(
    blueprint: Blueprint, weights: Mapping[str, Tensor], module: nn.Module | None = None
) -> Backbone:
    """A saved backbone. Nothing is downloaded."""
    if module is not None:
        net = copy.deepcopy(module).cpu().float()
    else:
        with torch.random.fork_rng(devices=[]):
            net = _architecture(blueprint, download=False)
    _fill(net, weights, f"The saved weights do not fit this {blueprint.name}")
    return Backbone(net, blueprint)


def _blueprint(backbone: str, pretrained: bool, file: Path | None) -> Blueprint:
    if backbone == "small":
        return Blueprint(
            "rbflow", "small", bool(file), 32, 1.0, "bilinear", (0.5,) * 3, (0.25,) * 3
        )
    import timm
    from torchvision import models

    library, _, name = backbone.rpartition(":")
    torchvision_names = models.list_models(models)
    if library in ("", "timm") and timm.is_model(name):
        try:
            config = timm.get_pretrained_cfg(name := _current_name(name))
        except RuntimeError as error:
            raise RBFlowError(
                f"{setting('embed.backbone')} {backbone!r} is unknown to timm: {error}"
            ) from error
        if config and config.tag:
            name = f"{config.architecture}.{config.tag}"
        own = config.to_dict() if config else {}
        described = _config_beside(file) if file else {}
        if _current_name(described.get("architecture", "")).split(".")[0] == name.split(".")[0]:
            own |= described.get("pretrained_cfg", {})
        return _with_timm_preprocessing(Blueprint("timm", name, pretrained), own)
    if library in ("", "torchvision") and name in torchvision_names:
        weights = (file and _published(name, file)) or models.get_model_weights(name)["DEFAULT"]
        recipe = weights.transforms()
        size, scaled = recipe.crop_size[0], recipe.resize_size[0]
        preprocessing = size, size / scaled, recipe.interpolation.value, recipe.mean, recipe.std
        return Blueprint("torchvision", name, pretrained, *preprocessing)
    hint = suggestion(name, ["small", *timm.list_models(), *torchvision_names])
    raise RBFlowError(
        f"{setting('embed.backbone')} must be 'auto', 'small', a timm name, torchvision:NAME or "
        f"a weights file; got {backbone!r}.{hint}"
    )


def _current_name(name: str) -> str:
    """timm builds a model under its older names too, but keeps no preprocessing for them."""
    from timm.models import get_deprecated_models

    architecture, _, tag = name.partition(".")
    current = get_deprecated_models().get(architecture) or architecture
    return f"{current.partition('.')[0]}.{tag}" if tag else current


def _published(name: str, file: Path) -> Any:
    """The weights of torchvision's that are downloaded under this file's name, or None."""
    from torchvision.models import get_model_weights

    return next((w for w in get_model_weights(name) if Path(w.url).stem == file.stem), None)


def _with_timm_preprocessing(blueprint: Blueprint, config: Mapping[str, Any]) -> Blueprint:
    if not config:
        return blueprint
    height, width = config["input_size"][-2:]
    if height != width:
        report(
            f"{blueprint.name} was trained on images {width} wide and {height} high, but rbflow "
            "gives it squares."
        )
    return replace(
        blueprint,
        size=width,
        crop_fraction=config["crop_pct"],
        crop_mode=config.get("crop_mode") or "center",
        interpolation=config["interpolation"],
        pixel_mean=config["mean"],
        pixel_std=config["std"],
    )


def _architecture(blueprint: Blueprint, download: bool) -> nn.Module:
    if blueprint.library == "rbflow":
        return small_cnn(blueprint.size)
    build = _timm_model if blueprint.library == "timm" else _torchvision_model
    try:
        return build(blueprint, download)
    except Exception as error:  # The hub's HTTP client has errors of its own, and changes them.
        reason = str(error).strip().partition("\n")[0].rstrip(".")
        if not download:
            raise RBFlowError(f"{blueprint.name} cannot be built: {reason}.") from error
        raise RBFlowError(
            f"The pretrained weights of {blueprint.name} could not be loaded: {reason}. Check the "
            f"network, or set {setting('embed.weights')} to a local file, or "
            f"{setting('embed.backbone')} to 'small'."
        ) from error


def _timm_model(blueprint: Blueprint, download: bool) -> nn.Module:
    import timm

    if not timm.is_model(blueprint.name):  # create_model would also take a hub address.
        raise ValueError("this version of timm does not have it")
    config = timm.get_pretrained_cfg(blueprint.name)
    sized: dict[str, Any] = {}
    if config and config.fixed_input_size and config.input_size[-1] != blueprint.size:
        sized["img_size"] = blueprint.size
    return timm.create_model(blueprint.name, pretrained=download, num_classes=0, **sized)


def _torchvision_model(blueprint: Blueprint, download: bool) -> nn.Module:
    from torchvision import models

    # Transformers take their size from the weights, and without any are built for 224 pixels.
    size = blueprint.size
    sized: dict[str, Any] = {"vit": {"image_size": size}, "maxvit": {"input_size": (size, size)}}
    options = {"weights": "DEFAULT"} if download else sized.get(blueprint.name.split("_")[0], {})
    net = models.get_model(blueprint.name, **options)
    # Inceptions, too, are built differently with and without weights.
    if hasattr(net, "transform_input"):
        net.transform_input = True
        net.aux1 = net.aux2 = net.AuxLogits = None
    layers = [name for name, part in net.named_modules() if isinstance(part, nn.Linear | nn.Conv2d)]
    if isinstance(net.get_submodule(layers[-1]), nn.Linear):
        net.set_submodule(layers[-1], nn.Identity())
    return net


def _existing(path: str, parameter: str) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        name, hint = setting(f"embed.{parameter}"), suggestion(path, ["pretrained", "random"])
        raise RBFlowError(f"{name} names the file {path}, which does not exist.{hint}")
    return file


def _architecture_of(file: Path) -> str:
    """From timm's config.json beside the file, or a name such as resnet18-f37072fd.pth."""
    import timm
    from torchvision import models

    described = _config_beside(file)
    if "architecture" in described:
        tag = described.get("pretrained_cfg", {}).get("tag")
        return described["architecture"] + (f".{tag}" if tag else "")
    for name in models.list_models(models):
        if _published(name, file):
            return f"torchvision:{name}"
    if published := re.fullmatch(r"(\w+)-[0-9a-f]{8}", file.stem):
        return f"torchvision:{published[1]}"
    if timm.is_model(file.stem):
        return file.stem
    raise RBFlowError(
        f"The name of {file} does not say which architecture it is for. Set "
        f"{setting('embed.backbone')} to the architecture, such as resnet18, and "
        f"{setting('embed.weights')} to the file."
    )


def _config_beside(file: Path) -> dict[str, Any]:
    """What timm saves with its weights. Any other config.json says nothing."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        described = json.loads(file.with_name("config.json").read_bytes())
        if isinstance(described["architecture"], str):
            return described
    return {}


def _read_weights(file: Path) -> Mapping[str, Tensor]:
    try:
        if file.suffix.lower() == ".safetensors":
            return load_file(file)
        stored = torch.load(file, map_location="cpu", weights_only=True)
        stored = stored.get("state_dict", stored.get("model", stored))
        return {name.removeprefix("module."): tensor for name, tensor in stored.items()}
    except Exception as error:  # Unpickling a damaged file may raise anything.
        raise RBFlowError(
            f"{file} is not a whole file of weights. Save them with safetensors, or with "
            "torch.save(model.state_dict(), file)."
        ) from error


def _with_positions_for(net: Any, weights: Mapping[str, Tensor]) -> Mapping[str, Tensor]:
    """A timm transformer's weights for another image size, adapted as its downloads are."""
    stored = weights.get("pos_embed")
    grid = getattr(getattr(net, "patch_embed", None), "grid_size", None)
    if stored is None or grid is None or not hasattr(net, "no_embed_class"):
        return weights
    from timm.layers import resample_abs_pos_embed

    prefix = 0 if net.no_embed_class else net.num_prefix_tokens
    with suppress(RuntimeError):  # They are another model's, which `_fill` reports.
        stored = resample_abs_pos_embed(stored, list(grid), num_prefix_tokens=prefix)
    return {**weights, "pos_embed": stored}


def _fill(net: nn.Module, weights: Mapping[str, Tensor], complaint: str) -> None:
    """Set every weight of `net`. Only a classifier's may be left over."""
    wanted = net.state_dict()
    for name, tensor in wanted.items():
        fits = getattr(weights.get(name), "shape", None) == tensor.shape
        if not fits and not name.endswith("num_batches_tracked"):
            raise RBFlowError(f"{complaint}: {name} is missing or has another shape.")
    # A deeper model of the same family has all of a shallower one's names, and more.
    containers = tuple(f"{name}." for name, part in net.named_children() if list(part.parameters()))
    known = {name for name, _ in net.named_modules()}
    for name in weights:
        if name.startswith(containers) and name.rpartition(".")[0] not in known:
            raise RBFlowError(f"{complaint}: {name} has no place in it.")
    net.load_state_dict({name: weights[name] for name in wanted if name in weights}, strict=False)


def _blocks(module: nn.Module) -> list[nn.Module]:
    """Children with weights. A list of blocks is opened, and a lone norm joins what it follows."""
    blocks: list[nn.Module] = []
    for child in module.children():
        if isinstance(child, nn.Sequential | nn.ModuleList) and len(inner := _blocks(child)) > 1:
            blocks += inner
        elif any(weight.ndim > 1 for weight in child.parameters()):
            blocks.append(child)
        elif blocks and any(True for _ in child.parameters()):
            blocks[-1] = nn.ModuleList([blocks[-1], child])
    return blocks

"""The settings of a fit, shared by the estimators and params.yaml.

"auto" leaves a choice to the data. docs/parameters.md describes each field.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from math import isfinite
from numbers import Integral, Real
from typing import Any, ClassVar, Literal, Self, get_args, get_origin, get_type_hints

from rbflow.errors import RBFlowError, setting, suggestion

Auto = Literal["auto"]
Kernel = Literal["gaussian", "inverse_quadratic", "quadratic", "linear", "thin_plate"]
Metric = Literal["euclidean", "diagonal", "full", "local"]


@dataclass(frozen=True)
class Settings:
    """Checks every field against its annotation and range, and reports all faults together.

    Numbers must not be negative.
    """

    section: ClassVar[str] = ""  # In params.yaml.
    positive: ClassVar[tuple[str, ...]] = ()
    below_one: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """The settings, from a mapping that may lack some and hold others."""
        return cls(**{part.name: given[part.name] for part in fields(cls) if part.name in given})

    def __post_init__(self) -> None:
        hints = get_type_hints(type(self))
        for name, value in vars(self).items():
            if type(value).__module__ == "numpy" and not value.shape:  # As from a grid search.
                object.__setattr__(self, name, value.item())
        faults = [self._fault(field.name, hints[field.name]) for field in fields(self)]
        if any(faults):
            raise RBFlowError(" ".join(filter(None, faults)))

    def _fault(self, name: str, hint: Any) -> str:
        value = getattr(self, name)
        options = get_args(hint) if get_origin(hint) not in (None, Literal) else (hint,)
        words = [word for kind in options if get_origin(kind) is Literal for word in get_args(kind)]
        kinds = [get_origin(kind) or kind for kind in options if get_origin(kind) is not Literal]
        if isinstance(value, str) and value in words:
            return ""
        if any(self._fits(name, value, kind) for kind in kinds):
            return ""
        bounds = "above 0" if name in self.positive else "from 0"
        bounds += " and below 1" if name in self.below_one else ""
        described = {
            int: f"a whole number {bounds}",
            float: f"a number {bounds}",
            bool: "true or false",
            str: "text",
            Mapping: "a mapping",
            type(None): "null",
        }
        allowed = " or ".join([*map(repr, words), *(described[kind] for kind in kinds)])
        key = setting(f"{self.section}.{name}".lstrip("."), name.replace("enabled", "fine_tune"))
        return f"{key} must be {allowed}; got {value!r}.{suggestion(value, words)}"

    def _fits(self, name: str, value: Any, kind: type) -> bool:
        if kind not in (int, float):
            return isinstance(value, kind)
        if isinstance(value, bool) or not isinstance(value, Integral if kind is int else Real):
            return False
        number = float(value)
        high_enough = number > 0 if name in self.positive else number >= 0
        return isfinite(number) and high_enough and (number < 1 or name not in self.below_one)


@dataclass(frozen=True)
class ValidationSettings(Settings):
    """Which training rows judge the choices: folds, one holdout, or none."""

    n_folds: int | Auto = "auto"
    validation_fraction: float = 0.2

    section = "prepare"
    below_one = ("validation_fraction",)


@dataclass(frozen=True)
class ClusterSettings(Settings):
    """Phase 1: where the centers start."""

    n_centers: int | Auto = "auto"
    center_init: Literal["kmeans", "sample", "random"] = "kmeans"
    classwise: bool = True

    section = "cluster"
    positive = ("n_centers",)


@dataclass(frozen=True)
class TrainSettings(Settings):
    """The network's shape, phase 2 (solve) and phase 3 (refine)."""

    recipe: Literal["auto", "exemplar", "refined", "solved", "discriminant"] = "auto"
    kernel: Kernel | Auto = "auto"
    metric: Metric | Auto = "auto"
    rank: int | Literal["auto", "full"] = "auto"
    projection: int | Auto | None = "auto"
    width: float | Auto = "auto"
    shared_width: bool | Auto = "auto"
    n_layers: int = 1
    solve: bool | Auto = "auto"
    ridge: float | Auto = "auto"
    refine: bool | Auto = "auto"
    output_init: Literal["class", "random"] = "class"
    epochs: int | Auto = "auto"
    batch_size: int | Literal["auto", "full"] = "auto"
    learning_rate: float | Auto = "auto"
    schedule: Literal["one_cycle", "constant"] = "one_cycle"
    weight_decay: float | Auto = "auto"
    noise: float | Auto = "auto"
    patience: int | None = 10
    kmeans_weight: float | Auto = "auto"
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None
    costs: Mapping[Any, Any] | None = None
    calibrate: bool = True
    false_alarm_rate: float = 0.05

    section = "train"
    positive = (
        "projection",
        "width",
        "n_layers",
        "epochs",
        "batch_size",
        "learning_rate",
        "patience",
        "false_alarm_rate",
    )
    below_one = ("false_alarm_rate",)


@dataclass(frozen=True)
class EmbedSettings(Settings):
    """The CNN. `weights` is "pretrained", "random" or a file."""

    backbone: str = "auto"
    weights: str = "pretrained"
    image_size: int | Auto = "auto"
    precision: Literal["auto", "float32"] = "auto"

    section = "embed"
    positive = ("image_size",)


@dataclass(frozen=True)
class FineTuneSettings(Settings):
    """The settings for training the CNN, which the RBF head and its softmax twin both get."""

    enabled: bool | Auto = "auto"
    epochs: int | Auto = "auto"
    batch_size: int | Auto = "auto"
    learning_rate: float | Auto = "auto"
    weight_decay: float = 0.05
    unfreeze: int | Literal["all"] = "all"
    augment: Literal["auto", "none", "shift", "crop", "autoaugment"] = "auto"
    flip: bool | Auto = "auto"
    mixed_precision: bool | Auto = "auto"
    patience: int | None = 5

    section = "finetune"
    positive = ("epochs", "batch_size", "learning_rate", "unfreeze", "patience")

    def applies(self, pretrained: bool) -> bool:
        """Whether the CNN is trained. By default, if it is untrained or `unfreeze` is a count."""
        return not pretrained or self.unfreeze != "all" if self.enabled == "auto" else self.enabled

    @property
    def brisk(self) -> bool:
        """Whether a pretrained backbone is trained at a rate that would wreck a transformer."""
        return self.applies(True) and self.learning_rate != "auto" and self.learning_rate > 1e-4

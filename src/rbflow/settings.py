"""The settings of a fit, shared by the estimators and params.yaml.

"auto" leaves a choice to the data. docs/reference/parameters.md describes each field.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import BeforeValidator, Field, InstanceOf, TypeAdapter, ValidationError

from rbflow.errors import RBFlowError, setting, suggestion

Auto = Literal["auto"]
Kernel = Literal["gaussian", "inverse_quadratic", "quadratic", "linear", "thin_plate"]
Metric = Literal["euclidean", "diagonal", "full", "local"]

# Each type ends in the words that an error uses for it.
Flag = Annotated[bool, "true or false"]
Text = Annotated[str, "text"]
ByClass = Annotated[InstanceOf[Mapping[Any, Any]], "a mapping"]
Whole = Annotated[int, Field(ge=0), "a whole number from 0"]
Count = Annotated[int, Field(gt=0), "a whole number above 0"]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False), "a number from 0"]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), "a number above 0"]
Fraction = Annotated[float, Field(gt=0, lt=1), "a fraction above 0 and below 1"]

# YAML reads the name 2024 as a number.
Name = Annotated[str, BeforeValidator(lambda v: str(v) if type(v) in (int, float) else v), "text"]

_adapter: Any = cache(TypeAdapter)


@dataclass(frozen=True)
class Settings:
    """Checks every field against its annotation, and reports all faults together."""

    section: ClassVar[str] = ""  # In params.yaml.

    @classmethod
    def among(cls, given: Mapping[str, Any]) -> Self:
        """The settings, from a mapping that may lack some and hold others."""
        return cls(**{part.name: given[part.name] for part in fields(cls) if part.name in given})

    def __post_init__(self) -> None:
        faults = []
        for part in (part for part in fields(self) if not is_dataclass(part.type)):
            value = getattr(self, part.name)
            if hasattr(value, "tolist") and not hasattr(value, "index"):  # NumPy's, not a Series.
                value = value.tolist()
            try:
                value = _adapter(part.type).validate_python(value, strict=True)
                object.__setattr__(self, part.name, value)
            except ValidationError as error:
                faults.append(self._fault(part.name, part.type, error.errors()[0]["input"]))
        if faults:
            raise RBFlowError(" ".join(faults))

    def _fault(self, name: str, hint: Any, value: Any) -> str:
        kinds = list(_kinds(hint))
        words = [word for kind in kinds if get_origin(kind) is Literal for word in get_args(kind)]
        others = [get_args(kind)[-1] for kind in kinds if get_origin(kind) is Annotated]
        allowed = [*map(repr, words), *others, *(["null"] if type(None) in kinds else [])]
        key = setting(f"{self.section}.{name}".lstrip("."), name.replace("enabled", "fine_tune"))
        return f"{key} must be {' or '.join(allowed)}; got {value!r}.{suggestion(value, words)}"


def _kinds(hint: Any) -> Iterator[Any]:
    """The literals and the described types within a union or a tuple."""
    parts = get_args(hint)
    if not parts or isinstance(parts[-1], str):
        yield hint
    else:
        for part in parts:
            yield from _kinds(part)


@dataclass(frozen=True)
class ValidationSettings(Settings):
    """Which training rows judge the choices: folds, one holdout, or none."""

    n_folds: Whole | Auto = "auto"
    validation_fraction: Annotated[float, Field(ge=0, lt=1), "a fraction from 0, below 1"] = 0.2

    section = "prepare"


@dataclass(frozen=True)
class StructureSettings(Settings):
    """How the rows depend on each other. `time` and `group` are "auto", or name a column."""

    time: Name | None = "auto"
    group: Name | None = "auto"
    ordered: Flag = False

    section = "prepare"


@dataclass(frozen=True)
class ClusterSettings(Settings):
    """Phase 1: where the centers start."""

    n_centers: Count | Auto = "auto"
    center_init: Literal["kmeans", "sample", "random"] = "kmeans"
    classwise: Flag = True

    section = "cluster"


@dataclass(frozen=True)
class TrainSettings(Settings):
    """The network's shape, phase 2 (solve) and phase 3 (refine)."""

    recipe: Literal["auto", "exemplar", "voting", "refined", "solved", "discriminant"] = "auto"
    kernel: Kernel | Auto = "auto"
    metric: Metric | Auto = "auto"
    rank: Whole | Literal["auto", "full"] = "auto"
    projection: Count | Auto | None = "auto"
    width: Positive | Auto = "auto"
    shared_width: Flag | Auto = "auto"
    n_layers: Count = 1
    solve: Flag | Auto = "auto"
    ridge: Amount | Auto = "auto"
    refine: Flag | Auto = "auto"
    output_init: Literal["class", "random"] = "class"
    epochs: Count | Auto = "auto"
    batch_size: Count | Literal["auto", "full"] = "auto"
    learning_rate: Positive | Auto = "auto"
    schedule: Literal["one_cycle", "constant"] = "one_cycle"
    weight_decay: Amount | Auto = "auto"
    noise: Amount | Auto = "auto"
    patience: Count | None = 10
    kmeans_weight: Amount | Auto = "auto"
    class_weight: Literal["balanced"] | ByClass | None = None
    costs: ByClass | None = None
    calibrate: Flag = True
    false_alarm_rate: Fraction = 0.05
    loss: Literal["auto", "squared_error", "poisson", "gamma", "tweedie", "quantile"] = "auto"
    quantile: Fraction | None = None
    tweedie_power: Annotated[float, Field(gt=1, lt=2), "a number above 1 and below 2"] = 1.5
    exposure: Name | None = None
    monotonic_cst: ByClass | Annotated[list[Any], "a list"] | None = None

    section = "train"

    @property
    def of_numbers(self) -> list[str]:
        """The settings that were given and that only a number as the target can take."""
        given = {"loss": self.loss != "auto", "quantile": self.quantile, "exposure": self.exposure}
        return [name for name, value in given.items() if value]


@dataclass(frozen=True)
class EmbedSettings(Settings):
    """The CNN. `weights` is "pretrained", "random" or a file."""

    backbone: Text = "auto"
    weights: Text = "pretrained"
    image_size: Count | Auto = "auto"
    precision: Literal["auto", "float32"] = "auto"

    section = "embed"


@dataclass(frozen=True)
class FineTuneSettings(Settings):
    """The settings for training the CNN, which the RBF head and the softmax baseline both get."""

    enabled: Flag | Auto = "auto"
    epochs: Count | Auto = "auto"
    batch_size: Count | Auto = "auto"
    learning_rate: Positive | Auto = "auto"
    weight_decay: Amount = 0.05
    unfreeze: Count | Literal["all"] = "all"
    augment: Literal["auto", "none", "shift", "crop", "autoaugment"] = "auto"
    flip: Flag | Auto = "auto"
    mixed_precision: Flag | Auto = "auto"
    patience: Count | None = 5

    section = "finetune"

    def applies(self, pretrained: bool) -> bool:
        """Whether the CNN is trained. By default, if it is untrained or `unfreeze` is a count."""
        return not pretrained or self.unfreeze != "all" if self.enabled == "auto" else self.enabled

    @property
    def high_rate(self) -> bool:
        """Whether a pretrained backbone is trained at a rate that would wreck a transformer."""
        return self.applies(True) and self.learning_rate != "auto" and self.learning_rate > 1e-4

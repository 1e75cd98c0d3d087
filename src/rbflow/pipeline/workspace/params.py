"""params.yaml: its sections, read and checked. docs/reference/parameters.md describes each key."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args

from pydantic import BeforeValidator, Field
from ruamel.yaml import YAML, SafeConstructor, YAMLError

from rbflow.data.options import ReadOptions
from rbflow.errors import RBFlowError, naming_keys, suggestion
from rbflow.settings import (
    Auto,
    ClusterSettings,
    Count,
    EmbedSettings,
    FineTuneSettings,
    Flag,
    Fraction,
    Name,
    Positive,
    Settings,
    TrainSettings,
    Whole,
)

if TYPE_CHECKING:
    from rbflow.training.data import Plan

# As in nn/vision/backbones.py, which takes seconds to import.
WEIGHT_SUFFIXES = (".safetensors", ".pth", ".pt", ".bin")


def _as_names(value: Any) -> tuple[str, ...]:
    """One name needs no list around it."""
    items = value if isinstance(value, list | tuple) else [value]
    return tuple(str(item) for item in items if item is not None)


Names = Annotated[tuple[str, ...], BeforeValidator(_as_names)]
Baseline = Literal["svm", "knn", "mlp", "boosting", "linear", "softmax"]
Device = Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$"), "auto, cpu, cuda or cuda:N"]


@dataclass(frozen=True)
class DataParams(Settings):
    source: Name = "builtin:iris"
    target: Name | None = None
    task: Literal["auto", "classification", "regression"] = "auto"
    weight: Name | None = None
    test_source: Name | None = None
    image_column: Name | None = "auto"
    timeout: Positive = 30
    retries: Whole = 3

    section = "data"


@dataclass(frozen=True)
class PrepareParams(Settings):
    test_size: Fraction | Count = 0.3
    ordered: Flag = False
    time: Name | None = "auto"
    group: Name | None = "auto"
    n_folds: Whole | Auto = "auto"
    validation_fraction: Fraction = 0.2
    scaling: Literal["auto", "zscore", "none"] = "auto"
    keep: Names = ()
    drop: Names = ()
    categorical: Names = ()
    text: Names = ()
    images: Names = ()
    skip_broken: Flag = False

    section = "prepare"


@dataclass(frozen=True)
class SavingParams(Settings):
    keep_examples: Flag = True

    section = "train"


@dataclass(frozen=True)
class BaselineParams(Settings):
    models: Annotated[tuple[Baseline, ...], BeforeValidator(_as_names)] = get_args(Baseline)
    max_rows: Count | Auto | None = "auto"

    section = "baselines"


@dataclass(frozen=True)
class CrossValidationParams(Settings):
    repeats: Whole = 0
    n_folds: Annotated[int, Field(ge=2), "at least 2, and a whole number"] = 5

    section = "cross_validation"


@dataclass(frozen=True)
class ReportParams(Settings):
    groups: Names = ()
    class_of_interest: Name | None = None

    section = "report"


@dataclass(frozen=True)
class ComputeParams(Settings):
    device: Device = "auto"
    processes: Count = 1

    section = "compute"


@dataclass(frozen=True)
class Params(Settings):
    """Each field of settings is the section of its name, or a part of the one in its metadata."""

    seed: Annotated[int, Field(ge=0, lt=2**32), "below 2^32, and a whole number from 0"] = 0
    experiment: Annotated[Name, Field(pattern=r"\S"), "a name, such as rbflow"] = "rbflow"
    data: DataParams = field(default_factory=DataParams)
    reading: ReadOptions = field(default_factory=ReadOptions, metadata={"section": "data"})
    prepare: PrepareParams = field(default_factory=PrepareParams)
    embed: EmbedSettings = field(default_factory=EmbedSettings)
    cluster: ClusterSettings = field(default_factory=ClusterSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    saving: SavingParams = field(default_factory=SavingParams, metadata={"section": "train"})
    finetune: FineTuneSettings = field(default_factory=FineTuneSettings)
    baselines: BaselineParams = field(default_factory=BaselineParams)
    cross_validation: CrossValidationParams = field(default_factory=CrossValidationParams)
    report: ReportParams = field(default_factory=ReportParams)
    compute: ComputeParams = field(default_factory=ComputeParams)

    @property
    def task(self) -> str:
        """data.task, unless that is "auto" and a setting fits one task alone."""
        given = self.train.costs, self.train.class_weight, self.report.class_of_interest
        classes = any(value is not None for value in given)
        classes |= self.train.recipe in ("voting", "discriminant")
        implied = "regression" if self.train.of_numbers else "classification" if classes else "auto"
        return implied if self.data.task == "auto" else self.data.task

    @property
    def weights_file(self) -> str | None:
        """The file that the CNN is read from. One in embed.backbone comes before embed.weights."""
        if self.embed.backbone.lower().endswith(WEIGHT_SUFFIXES):
            return self.embed.backbone
        return None if self.embed.weights in ("pretrained", "random") else self.embed.weights

    def located_embed(self, locate: Callable[[str], Path]) -> EmbedSettings:
        """The section `embed`, with the full path of any weights file."""
        if (file := self.weights_file) is None:
            return self.embed
        if file == self.embed.backbone:
            return replace(self.embed, backbone=str(locate(file)))
        return replace(self.embed, weights=str(locate(file)))

    def plan(self, fine_tune: bool = False) -> "Plan":
        """Its parameters have the estimators' names, so that a loaded model can be refitted."""
        from rbflow.training.data import Plan

        tuning = self.finetune if fine_tune else None
        parts = self.prepare, self.cluster, self.train, self.embed, tuning
        named = {key: value for part in parts if part for key, value in asdict(part).items()}
        named |= {"fine_tune": self.finetune.enabled, "random_state": self.seed}
        named["class_of_interest"] = self.report.class_of_interest
        device, shareable = self.compute.device, not self.saving.keep_examples
        return Plan(self.cluster, self.train, tuning, self.seed, device, named, shareable)

    def flat(self) -> dict[str, Any]:
        """Every value under its key in the file, such as "train.kernel"."""
        values: dict[str, Any] = {}
        for part in fields(self):
            value, section = getattr(self, part.name), part.metadata.get("section", part.name)
            if is_dataclass(part.type):
                values |= {f"{section}.{key}": item for key, item in asdict(value).items()}
            else:
                values[part.name] = value
        return values


class _DatesAsText(SafeConstructor):
    """No parameter is a date, but a column's name or a word for a missing value can look so."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_scalar)


def read_yaml(source: Path | str) -> Any:
    """A file or a text. ruamel, because DVC writes 1e-06 and PyYAML would read that as text."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _DatesAsText
    return yaml.load(source)


def load_params(path: Path) -> Params:
    try:
        given = read_yaml(path)
    except YAMLError as error:
        raise RBFlowError(
            f"{path.name} is not valid YAML: {' '.join(str(error).split())}. Check the "
            "indentation there, and put quotes around a value with signs such as ? or :."
        ) from None
    try:
        return parse_params({} if given is None else given)
    except RBFlowError as error:
        raise RBFlowError(f"{path.name}: {error}") from None


@naming_keys()
def parse_params(given: Any) -> Params:
    """Keys that are absent take their defaults. All faults are reported together."""
    if not isinstance(given, Mapping):
        raise RBFlowError("Expected sections such as 'data:', each with 'key: value' lines.")
    faults = _unknown_keys(given)
    parts = {}
    for part in fields(Params):
        section = part.metadata.get("section", part.name)
        if not is_dataclass(part.type):
            parts[part.name] = given.get(part.name, part.default)
        elif isinstance(values := given.get(section), Mapping):
            own = {key.name: values[key.name] for key in fields(part.type) if key.name in values}
            try:
                parts[part.name] = part.type(**own)  # type: ignore[operator]
            except RBFlowError as error:
                faults.append(str(error))
    try:
        params = Params(**parts)
    except RBFlowError as error:
        faults.append(str(error))
    if faults:
        raise RBFlowError(" ".join(faults))
    return params


def _unknown_keys(given: Mapping[Any, Any]) -> list[str]:
    known = list(Params().flat())
    sections = {key.partition(".")[0] for key in known if "." in key}

    def unknown(key: str, siblings: list[str]) -> str:
        name = key.rpartition(".")[2]
        moved = [other for other in known if other.rpartition(".")[2] == name]
        hint = f" It belongs under {moved[0].partition('.')[0]}:." if moved else ""
        hint = " It belongs at the top level." if name in known else hint
        return f"There is no parameter {key!r}.{hint or suggestion(name, siblings)}"

    faults = []
    for section, values in given.items():
        if section not in sections:
            if section not in known or "." in section:
                faults.append(unknown(str(section), [key.partition(".")[0] for key in known]))
        elif isinstance(values, Mapping):
            own = [key.partition(".")[2] for key in known if key.startswith(f"{section}.")]
            faults += [unknown(f"{section}.{key}", own) for key in values if key not in own]
        elif values is not None:
            faults.append(f"{section} must hold 'key: value' lines; got {values!r}.")
    return faults

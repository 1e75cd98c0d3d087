"""The inputs of a fit. `prepare` builds the targets too, so this module does not import torch."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from rbflow.data.images import Images
from rbflow.settings import ClusterSettings, FineTuneSettings, TrainSettings, ValidationSettings
from rbflow.tasks.classification import Classification

if TYPE_CHECKING:
    from rbflow.encoders.base import Encoder
    from rbflow.nn.refine import Rows


@dataclass(frozen=True)
class Targets:
    """Coded targets, and for each row the fold that it validates, or -1."""

    task: Classification
    y: NDArray[Any]
    folds: NDArray[np.int64]
    name: str | None = None

    @classmethod
    def of(
        cls,
        values: NDArray[Any],
        validation: ValidationSettings,
        seed: int,
        *,
        name: str | None = None,
        groups: Any = None,
        ordered: bool = False,
        folds: NDArray[np.int64] | None = None,
    ) -> "Targets":
        """Folds are drawn unless the data brings its own."""
        from rbflow.data.splits import make_folds

        task = Classification.fit(values)
        y = task.encode(values)
        if folds is None:
            how = {**vars(validation), "seed": seed, "groups": groups, "ordered": ordered}
            folds = make_folds(task.strata(y), **how)
        return cls(task, y, folds, name)

    @property
    def strata(self) -> NDArray[np.int64]:
        return self.task.strata(self.y)

    def rows(self, features: NDArray[np.float32], class_weight: Any, device: Any) -> "Rows":
        from rbflow.nn.devices import resolve_device, to_tensor
        from rbflow.nn.refine import Rows

        parts = features, self.y, self.task.row_weights(self.y, class_weight)
        x, y, weights = (to_tensor(part, resolve_device(device)) for part in parts)
        return Rows(x, y, weights, self.task.losses)


@dataclass(frozen=True)
class TrainingSet:
    """Encoded training rows. With `images`, the encoder can be trained as well."""

    encoder: "Encoder"
    features: NDArray[np.float32]
    targets: Targets
    names: NDArray[Any] | None = None
    images: Images | None = None


@dataclass(frozen=True)
class Plan:
    """What the user asked for. `parameters` repeats it under the estimators' names."""

    cluster: ClusterSettings = field(default_factory=ClusterSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    finetune: FineTuneSettings | None = None  # None keeps the encoder as it is.
    seed: int = 0
    device: str = "auto"
    parameters: dict[str, Any] = field(default_factory=dict)

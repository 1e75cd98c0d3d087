"""One number for each input. The output is that number's z-score, and targets stay as they are."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from rbflow.errors import RBFlowError, setting
from rbflow.tasks.base import Answer, Judgement, Task

if TYPE_CHECKING:
    from torch import Tensor

    from rbflow.nn.layered.network import RBFNetwork

STRATA = 8
FENCE = 2.0  # Spans of the middle 90% of the distinct targets, beyond which a target is an outlier.
HUBER = 4.0  # In z-scores. The loss is the squared error up to here, and grows linearly beyond.


@dataclass(frozen=True)
class Regression(Task):
    """`origin` and `unit` are the mean and standard deviation, with outliers held at `fences`."""

    origin: float
    unit: float
    fences: list[float]
    edges: list[float]  # Between the strata, which are quantile groups.
    means: list[float]  # Of the strata, as z-scores.
    signed: bool  # Whether any training target was negative.

    name = "regression"
    least_squares_scale = 1.0
    doubts_extrapolation = True

    @classmethod
    def fit(cls, targets: NDArray[Any]) -> Self:
        y = np.asarray(targets, np.float64)
        if len(y) < 2:
            name = setting("The training set", "y")
            raise RBFlowError(f"{name} has only {len(y)} sample, and a regressor needs two.")
        distinct = np.unique(y)  # So that many zeros do not make outliers of all other values.
        low, high = np.quantile(distinct, [0.05, 0.95], method="nearest")
        fences = [float(low - FENCE * (high - low)), float(high + FENCE * (high - low))]
        held = y.clip(fences[0], fences[1])
        origin, unit = float(held.mean()), float(np.ptp(held) and held.std()) or 1.0
        edges = np.unique(np.quantile(y, np.arange(1, STRATA) / STRATA, method="lower"))
        edges = edges[edges < distinct[-1]]
        strata = np.searchsorted(edges, y)
        means = np.bincount(strata, (held - origin) / unit) / np.bincount(strata)
        return cls(origin, unit, fences, edges.tolist(), means.tolist(), bool(distinct[0] < 0))

    @property
    def n_outputs(self) -> int:
        return 1

    def encode(self, targets: NDArray[Any]) -> NDArray[np.float64]:
        return np.array(targets, np.float64)

    def decode(self, y: NDArray[Any]) -> NDArray[Any]:
        return y

    def code(self, label: Any) -> int:
        raise RBFlowError(f"This model predicts numbers, so it has no class {label!r}.")

    def strata(self, y: NDArray[Any]) -> NDArray[np.int64]:
        return np.searchsorted(self.edges, y).astype(np.int64)

    @staticmethod
    def split_labels(targets: Any) -> NDArray[Any]:
        """None: a range of targets may lie wholly in the future, or in one group."""
        return np.zeros(len(targets), np.int64)

    def row_weights(self, y: NDArray[Any], class_weight: Any) -> NDArray[np.float32]:
        if class_weight is not None:
            instead = setting("name a column in data.weight", "pass sample_weight to fit")
            raise RBFlowError(
                f"{setting('train.class_weight')} is for classes, and this target is a number. "
                f"To weigh rows, {instead}."
            )
        return np.ones(len(y), np.float32)

    def losses(self, outputs: "Tensor", y: "Tensor") -> "Tensor":
        from torch.nn.functional import huber_loss

        z = ((y.clamp(*self.fences) - self.origin) / self.unit).to(outputs)
        return 2 * huber_loss(outputs[:, 0], z, reduction="none", delta=HUBER)

    def constant_output(self, y: "Tensor", weights: "Tensor") -> "Tensor":
        return weights @ self.votes(y) / weights.sum()

    def votes(self, y: "Tensor") -> "Tensor":
        return self.least_squares_targets(y).float()

    def least_squares_targets(self, y: "Tensor") -> "Tensor":
        return ((y.clamp(*self.fences) - self.origin) / self.unit)[:, None]

    def start_votes(self, network: "RBFNetwork", strata: "Tensor", x: "Tensor") -> None:
        """Each center pulls toward its stratum's mean, by its share of a usual activation."""
        from rbflow.nn.kernels import KERNELS

        total = network.hidden_function()(x).abs().sum(1).mean().clamp(min=1e-6)
        sign = 1 if KERNELS[network.first.kernel].falls else -1
        network.output.weight.data.copy_(sign * x.new_tensor(self.means)[strata] / total)
        network.output.bias.data.zero_()

    def judge(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> Judgement:
        errors = self.losses(outputs, y) * weights / weights.mean().clamp(min=1e-30)
        return Judgement(float(errors.mean()), 1.0, {"loss": float(errors.mean())}, errors)

    def predict(self, outputs: NDArray[np.floating]) -> NDArray[np.float64]:
        return self.origin + self.unit * outputs[:, 0].astype(np.float64)

    def answers(self, outputs: NDArray[np.floating], chosen: NDArray[Any]) -> list[Answer]:
        contrast = np.array([self.unit])
        return [Answer(y, None, None, contrast, self.origin) for y in chosen.tolist()]

    def typical_targets(self, y: NDArray[Any], rows: list[list[int]]) -> NDArray[Any] | None:
        return np.array([y[some].mean() if some else self.origin for some in rows])

    def to_dict(self) -> dict[str, Any]:
        return {"numbers": asdict(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**stored["numbers"])

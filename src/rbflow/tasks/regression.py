"""One number for each input. Its loss says what the output means, and targets stay as they are."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from rbflow.data.typos import without_typos
from rbflow.errors import RBFlowError, setting
from rbflow.tasks.base import Prediction, Task, ValidationScore
from rbflow.tasks.losses import NumberLoss, fit_loss, load_loss

if TYPE_CHECKING:
    from torch import Tensor

    from rbflow.nn.layered.network import RBFNetwork

STRATA = 8
TAILS = (3, 5, 8)  # Standard deviations from the mean.
FAR = 3.0  # In standard deviations, and in ranges of the bulk of the targets.


@dataclass(frozen=True)
class Regression(Task):
    loss: NumberLoss
    edges: list[float]  # Between the strata, which are quantile groups.
    means: list[float]  # Of the strata, as outputs.

    name = "regression"
    has_classes = False
    least_squares_scale = 1.0
    flags_extrapolation = True

    @classmethod
    def fit(cls, targets: NDArray[Any]) -> Self:
        y = np.asarray(targets, np.float64)
        if len(y) < 2:
            name = setting("The training set", "y")
            raise RBFlowError(f"{name} has only {len(y)} sample, and a regressor needs two.")
        loss = fit_loss(cls.name, y)
        edges = np.unique(np.quantile(y, np.arange(1, STRATA) / STRATA, method="lower"))
        edges = np.union1d(edges[edges < y.max()], _gaps(y))
        strata = np.searchsorted(edges, y)
        means = np.bincount(strata, loss.link(y)) / np.bincount(strata)
        return cls(loss, edges.tolist(), means.tolist())

    def under(self, loss: NumberLoss) -> Self:
        """The same task with another loss, in place of its usual one."""
        means = loss.link(self.loss.origin + self.unit * np.array(self.means))
        return replace(self, loss=loss, means=means.tolist())

    @staticmethod
    def learned(targets: NDArray[Any], features: NDArray[np.float32] | None) -> NDArray[Any]:
        return without_typos(np.asarray(targets, np.float64), features)

    @property
    def unit(self) -> float:
        return self.loss.unit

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

    def center_strata(self, y: NDArray[Any]) -> NDArray[np.int64]:
        """A long tail holds few rows and much of the error, and lower centers cannot reach it."""
        beyond = np.searchsorted(TAILS, np.abs(y - self.loss.origin) / self.unit)
        return np.unique_inverse(self.strata(y) * (len(TAILS) + 1) + beyond)[1]

    @staticmethod
    def split_labels(targets: Any) -> NDArray[Any]:
        """Only far targets are spread, as any other range may lie wholly in the future."""
        y = np.asarray(targets, np.float64)
        return np.searchsorted(_gaps(y), y)

    def row_weights(self, y: NDArray[Any], class_weight: Any) -> NDArray[np.float32]:
        if class_weight is not None:
            instead = setting("name a column in data.weight", "pass sample_weight to fit")
            raise RBFlowError(
                f"{setting('train.class_weight')} is for classes, and this target is a number. "
                f"To weigh rows, {instead}."
            )
        return np.ones(len(y), np.float32)

    def constant_output(self, y: "Tensor", weights: "Tensor") -> "Tensor":
        return self.loss.constant(y, weights)

    def offset(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> "Tensor":
        return outputs.new_tensor([self.loss.offset(outputs.double(), y, weights.double())])

    def mean_output(self, outputs: "Tensor") -> "Tensor":
        return self.loss.link(self.loss.inverse_link(outputs).mean(0, keepdim=True))

    def directions(self, y: "Tensor") -> "Tensor":
        return self.least_squares_targets(y).float()

    def least_squares_targets(self, y: "Tensor") -> "Tensor":
        return self.loss.link(y)[:, None]

    def start_weights(self, network: "RBFNetwork", strata: "Tensor", x: "Tensor") -> None:
        """Each center pulls toward its stratum's mean, by its share of a usual activation."""
        from rbflow.nn.kernels import KERNELS

        total = network.hidden_function()(x).abs().sum(1).mean().clamp(min=1e-6)
        sign = 1 if KERNELS[network.first.kernel].falls else -1
        network.output.weight.data.copy_(sign * x.new_tensor(self.means)[strata] / total)
        network.output.bias.data.zero_()

    def judge(self, outputs: "Tensor", y: "Tensor", weights: "Tensor") -> ValidationScore:
        """By the loss of the predictions, which is less than the outputs' beyond a limit."""
        weights = weights / weights.mean().clamp(min=1e-30)
        errors = self.losses(self.loss.bounded(outputs), y) * weights
        return ValidationScore(float(errors.mean()), 1.0, {"loss": float(errors.mean())}, errors)

    def predict(self, outputs: NDArray[np.floating]) -> NDArray[np.float64]:
        return self.loss.expected(outputs)

    def answers(self, outputs: NDArray[np.floating], chosen: NDArray[Any]) -> list[Prediction]:
        """The contrast is the mean slope of the inverse link, from an output of 0 to the row's.

        So the shares sum to the prediction in the target's units. Where a limit holds the
        prediction, the origin makes up the difference.
        """
        z, predicted = outputs[:, 0], self.predict(outputs)
        slopes = np.full(len(z), self.unit)
        if self.loss.log_link:
            steps = np.where(z == 0, 1e-12, z)
            slopes = self.loss.origin * np.expm1(self.loss.spread * steps) / steps
        rows = zip(chosen.tolist(), slopes[:, None], (predicted - slopes * z).tolist(), strict=True)
        return [Prediction(y, None, None, slope, origin) for y, slope, origin in rows]

    def typical_targets(self, y: NDArray[Any], rows: list[list[int]]) -> NDArray[Any] | None:
        return np.array([y[some].mean() if some else self.loss.origin for some in rows])

    def to_dict(self) -> dict[str, Any]:
        return {"loss": self.loss.to_dict(), "edges": self.edges, "means": self.means}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(load_loss(stored["loss"]), stored["edges"], stored["means"])


def _gaps(y: NDArray[np.float64]) -> NDArray[np.float64]:
    """The lower ends of gaps so wide that the few targets beyond them are a kind of their own.

    Those get centers and lie in different folds. A mere long tail has no such gap.
    """
    if len(values := np.unique(y)) < 2:
        return values[:0]
    low, high = values[:-1], values[1:]
    bulk = np.where(low >= np.median(y), low - values[0], values[-1] - high)
    return low[high - low > FAR * np.maximum(bulk, y.std())]

"""All that the report needs to know about one experiment."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from rbflow.model.fitted import Model


@dataclass(frozen=True)
class Results:
    """A trained model, its test rows, and how it and the baselines did on them.

    `labels` names every class, the model's own first. `y` and `predictions` are codes into it or,
    where there are no labels, numbers.
    `names` holds each test row's number or image path. `metrics`, `predictions` and
    `cross_validation` are keyed by model, and the network's key is "rbf".
    """

    model: "Model"
    metrics: dict[str, dict[str, Any]]
    features: NDArray[np.float32]
    y: NDArray[Any]
    labels: list[str]
    names: Any
    predictions: dict[str, NDArray[Any]]
    source: str
    columns: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cross_validation: dict[str, list[float]] | None = None
    include_examples: bool = True

    @property
    def shows_examples(self) -> bool:
        """Whether single rows and images, from training or test, may appear."""
        return self.include_examples and self.model.has_examples

    @property
    def largest_share(self) -> float:
        """The accuracy of always answering with the test rows' commonest class."""
        return float(np.bincount(self.y).max() / len(self.y))

"""All that the report needs to know about one experiment."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from rbflow.model.fitted import Model


@dataclass(frozen=True)
class Results:
    """A trained model, its test rows, and how it and the baselines did on them.

    `labels` names every class, the model's own first. `y` and `predictions` are codes into it;
    `y` may hold -1 for a class that has no name there. `names` holds each test row's number or
    image path. `metrics`, `predictions` and `cross_validation` are keyed by model, and the
    network's key is "rbf".
    """

    model: "Model"
    metrics: dict[str, dict[str, Any]]
    features: NDArray[np.float32]
    y: NDArray[np.int64]
    labels: list[str]
    names: Any
    predictions: dict[str, NDArray[np.int64]]
    source: str
    columns: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    cross_validation: dict[str, list[float]] | None = None
    include_examples: bool = True

    @property
    def shows_examples(self) -> bool:
        """Whether single rows and images, from training or test, may appear."""
        return self.include_examples and self.model.has_examples

    @cached_property
    def class_names(self) -> list[str]:
        """`labels`, and one more name if some test rows have the code -1."""
        unnamed = ["(not in training)"] if (np.asarray(self.y) < 0).any() else []
        return [*map(str, self.labels), *unnamed]

    @property
    def largest_share(self) -> float:
        """The accuracy of always answering with the test rows' commonest class."""
        return float(np.bincount(self.truth).max() / len(self.truth))

    @cached_property
    def truth(self) -> NDArray[np.int64]:
        """`y` as codes into `class_names`."""
        return np.where(np.asarray(self.y) < 0, len(self.labels), self.y)

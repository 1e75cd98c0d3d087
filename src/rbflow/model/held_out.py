"""Out-of-fold outputs: the only training rows on which a model may be calibrated or judged."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from rbflow.nn.refine import Rows
from rbflow.tasks.base import Task, ValidationScore


@dataclass(frozen=True)
class HeldOut:
    """`folds` covers all training rows. `rows` and `outputs` cover those with a fold, in order.

    Each output comes from a network that was not fitted on that row, nor on any of its group.
    """

    task: Task
    folds: NDArray[np.integer]
    rows: Rows
    outputs: Tensor

    @cached_property
    def scored(self) -> ValidationScore:
        return self.task.judge(self.outputs, self.rows.y, self.rows.weights)

    def label_scores(self) -> tuple[NDArray[np.float32], NDArray[Any]]:
        """Each training row's calibrated loss and predicted target; NaN and -1 without a fold."""
        outputs = self.outputs * self.scored.scale
        predicted, held = self.task.predict(outputs.cpu().numpy()), self.folds >= 0
        loss, suggested = np.full(len(held), np.nan, "f4"), np.full(len(held), -1, predicted.dtype)
        loss[held] = self.task.losses(outputs, self.rows.y).cpu().numpy()
        suggested[held] = predicted
        return loss, suggested

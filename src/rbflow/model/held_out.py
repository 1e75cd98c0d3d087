"""Out-of-fold outputs: the only training rows on which a model may be calibrated or judged."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.nn.devices import to_tensor
from rbflow.nn.refine import Rows
from rbflow.tasks.base import Task, ValidationScore

# Student's t on three stretches is 1.4 times the normal limit, and use looks further ahead.
DOUBT = 2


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

    def drifted(self) -> "HeldOut":
        """As the outputs might be for a stretch of time that is still to come.

        All rows of a stretch share an error in level, and the next may err either way. So each
        fold's own is replaced by the usual one, in both directions. A set can only fail in one of
        them, and gets that. An interval gets both, made larger since few stretches measured it.
        """
        folds, found = self.folds[self.folds >= 0], []
        insides = [to_tensor(folds == fold, self.outputs.device) for fold in np.unique(folds)]
        leveled = self.outputs.clone()
        for inside in insides:
            rows = self.rows[inside]
            found.append(self.task.offset(self.outputs[inside], rows.y, rows.weights).to(leveled))
            leveled[inside] += found[-1]
        sizes = torch.stack([(e - e.mean() * self.task.has_classes).norm() for e in found])
        usual = found[int(sizes.argsort()[len(found) // 2])]
        if self.task.has_classes:
            options = (replace(self, outputs=leveled + sign * usual) for sign in (1, -1))
            return max(options, key=lambda one: np.quantile(one._losses(), 0.9))
        rows, twice = self.rows[torch.arange(len(self.rows)).repeat(2)], np.tile(self.folds, 2)
        outputs = torch.cat([leveled + sign * DOUBT * usual for sign in (1, -1)])
        return HeldOut(self.task, twice, rows, outputs)

    def _losses(self) -> NDArray[np.floating]:
        return self.task.losses(self.outputs, self.rows.y).cpu().numpy()

    def label_scores(self) -> tuple[NDArray[np.float32], NDArray[Any]]:
        """Each training row's calibrated loss and predicted target; NaN and -1 without a fold."""
        outputs = self.outputs * self.scored.scale
        predicted, held = self.task.predict(outputs.cpu().numpy()), self.folds >= 0
        loss, suggested = np.full(len(held), np.nan, "f4"), np.full(len(held), -1, predicted.dtype)
        loss[held] = self.task.losses(outputs, self.rows.y).cpu().numpy()
        suggested[held] = predicted
        return loss, suggested

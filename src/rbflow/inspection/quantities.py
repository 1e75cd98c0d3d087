"""The one number of a prediction that effects and contributions are measured in."""

from typing import Any

import torch
from torch import Tensor

from rbflow.model.fitted import Model
from rbflow.tasks.regression import Regression


def label_code(model: Model, label: Any) -> int | None:
    """The label's class. Without a label, the last of one or two outputs, and None among more."""
    if label is not None:
        return model.task.code(label)
    return model.task.n_outputs - 1 if model.task.n_outputs <= 2 else None


def quantity(model: Model, outputs: Tensor, code: int) -> Tensor:
    """The class's log-odds ln(p / (1 - p)), or the predicted number."""
    if isinstance(model.task, Regression):
        return model.task.loss.inverse_link(outputs)
    if outputs.shape[1] == 2:
        return outputs[:, code] - outputs[:, 1 - code]
    others = torch.cat([outputs.T[:code], outputs.T[code + 1 :]])
    return outputs[:, code] - others.logsumexp(0)

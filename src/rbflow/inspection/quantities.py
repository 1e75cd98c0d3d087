"""The one number of a prediction that effects and contributions are measured in."""

from typing import Any

import torch
from torch import Tensor

from rbflow.model.fitted import Model


def label_code(model: Model, label: Any) -> int | None:
    """The label's class. Without a label, the second of two, None among more, or a number's 0."""
    if label is not None:
        return model.task.code(label)
    return 0 if not model.task.has_classes else 1 if len(model.classes) == 2 else None


def quantity(model: Model, outputs: Tensor, code: int) -> Tensor:
    """The class's log-odds ln(p / (1 - p)), or the predicted number."""
    if not model.task.has_classes:
        return model.task.loss.inverse_link(outputs)
    if outputs.shape[1] == 2:
        return outputs[:, code] - outputs[:, 1 - code]
    others = torch.cat([outputs.T[:code], outputs.T[code + 1 :]])
    return outputs[:, code] - others.logsumexp(0)


def quantity_name(model: Model, code: int | None) -> str:
    if not model.task.has_classes:
        return model.target or "the prediction"
    return f"log-odds of {'the predicted class' if code is None else model.classes[code]}"

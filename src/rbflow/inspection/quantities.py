"""The one number of a prediction that effects and contributions are measured in."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from rbflow.model.conformal import Sets
from rbflow.model.fitted import Model


def label_code(model: Model, label: Any) -> int | None:
    """The label's class. Without a label, the second of two, None among more, or a number's 0."""
    if label is not None:
        return model.task.code(label)
    return 0 if not model.task.has_classes else 1 if len(model.classes) == 2 else None


def code_of_interest(model: Model) -> int:
    """The class that the pipeline named, or else the costliest to miss, and then the rarest."""
    if not model.task.has_classes:
        return 0
    if (named := model.provenance.parameters.get("class_of_interest")) is not None:
        return model.task.code(named)
    n = len(model.classes)
    weights = model.costs.class_weights if model.costs else np.ones(n)
    return int(np.lexsort((-np.arange(n), _class_sizes(model), -weights))[0])


def _class_sizes(model: Model) -> np.ndarray:
    """Without examples, they are still exact for two classes, and else nearly so."""
    summary, n = model.summary, len(model.classes)
    if model.stored_examples:
        return np.bincount(model.stored_examples.labels, minlength=n)
    if isinstance(model.conformal, Sets) and (n > 2 or summary.outcomes is None):
        return np.bincount(model.conformal.labels, minlength=n)
    shares = 1 if summary.outcomes is None else summary.outcomes  # Of a center's own class.
    own = np.bincount(summary.center_labels, summary.support * shares, n)
    strays = np.bincount(summary.center_labels, summary.support, n) - own
    return np.round(own + (strays.sum() - strays) / (n - 1))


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

"""A saved model, as the estimator that made it."""

import os

from torch import nn

from rbflow.estimators.base import RBFEstimator
from rbflow.storage import load_model


def load(
    path: str | os.PathLike[str], backbone: nn.Module | None = None, device: str = "auto"
) -> RBFEstimator:
    """Open what `save` or the pipeline wrote. Pass `backbone` if it was your own module."""
    model = load_model(path, backbone, device)
    estimator: RBFEstimator
    if model.kind == "image":
        from rbflow.estimators.images import CNNRBFClassifier

        estimator = CNNRBFClassifier()
    else:
        from rbflow.estimators.tables import RBFClassifier

        estimator = RBFClassifier()
    given = {**model.head.parameters, "device": device}
    given |= {} if backbone is None else {"backbone": backbone}
    known = estimator.get_params(deep=False)
    estimator.set_params(**{name: value for name, value in given.items() if name in known})
    return estimator._adopt(model)

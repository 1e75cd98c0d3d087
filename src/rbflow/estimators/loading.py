"""A saved model, as the estimator that made it."""

import os
from pathlib import Path

from torch import nn

from rbflow.estimators.base import RBFEstimator
from rbflow.estimators.tables import RBFClassifier, RBFRegressor
from rbflow.storage import load_model
from rbflow.storage.save import model_digest


def load(
    path: str | os.PathLike[str], backbone: nn.Module | None = None, device: str = "auto"
) -> RBFEstimator:
    """Open a saved model. No code from the folder is run.

    Parameters
    ----------
    path : str or path-like
        A folder that `save` or the pipeline wrote, such as ``models/rbf``.
    backbone : torch.nn.Module, default=None
        A module of the same architecture, if the model was fitted on one of your own.
    device : str, default="auto"
        "cpu", "cuda" or "cuda:N". "auto" is CUDA where there is one.

    Returns
    -------
    estimator
        The fitted estimator, with the parameters that it was fitted with.
    """
    origin = {Path(path).resolve(): model_digest(Path(path))}
    model = load_model(path, backbone, device)
    estimator: RBFEstimator
    if model.encoder.groups:
        estimator = RBFClassifier() if model.task.has_classes else RBFRegressor()
    else:  # Only a model of images waits for their libraries.
        from rbflow.estimators.images import CNNRBFClassifier, CNNRBFRegressor

        estimator = CNNRBFClassifier() if model.task.has_classes else CNNRBFRegressor()
    estimator._origin = origin
    given = {**model.provenance.parameters, "device": device}
    return estimator._restore(model, given | ({} if backbone is None else {"backbone": backbone}))

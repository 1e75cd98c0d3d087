"""Radial-basis-function networks for tables and images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rbflow.errors import RBFlowError, RBFlowWarning

if TYPE_CHECKING:
    from rbflow.estimators.images import CNNRBFClassifier, CNNRBFRegressor
    from rbflow.estimators.loading import load
    from rbflow.estimators.tables import RBFClassifier, RBFRegressor
    from rbflow.views.plotting import plot

__version__ = "0.1.0"
__all__ = [
    "CNNRBFClassifier",
    "CNNRBFRegressor",
    "RBFClassifier",
    "RBFRegressor",
    "RBFlowError",
    "RBFlowWarning",
    "load",
    "plot",
]

# Imported on first use, so that `rbflow --help` does not wait for torch.
_MODULES = {
    "RBFClassifier": "estimators.tables",
    "CNNRBFClassifier": "estimators.images",
    "RBFRegressor": "estimators.tables",
    "CNNRBFRegressor": "estimators.images",
    "load": "estimators.loading",
    "plot": "views.plotting",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rbflow' has no attribute {name!r}")
    return getattr(import_module(f"rbflow.{_MODULES[name]}"), name)

"""Radial-basis-function classifiers for tables and photos."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rbflow.errors import RBFlowError

if TYPE_CHECKING:
    from rbflow.classifier import RBFClassifier
    from rbflow.cnn_classifier import CNNRBFClassifier
    from rbflow.loading import load

__version__ = "0.1.0"
__all__ = ["CNNRBFClassifier", "RBFClassifier", "RBFlowError", "load"]

# Imported on first use, so that `rbflow --help` does not wait for torch.
_MODULES = {"RBFClassifier": "classifier", "CNNRBFClassifier": "cnn_classifier", "load": "loading"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'rbflow' has no attribute {name!r}")
    return getattr(import_module(f"rbflow.{_MODULES[name]}"), name)

"""Programs and settings that were written against a release. Never rewrite their fixtures."""

import json
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_iris

from rbflow import RBFClassifier

FITS = json.loads((Path(__file__).parent / "released" / "fits.json").read_text())
NAMES = {
    "rbflow": "RBFClassifier CNNRBFClassifier load RBFlowError",
    "rbflow.nn": "RBFLayer RBFNetwork kmeans KERNELS METRICS",
    "rbflow.export": "export_onnx",
    "rbflow.data.encoder": "TableEncoder",
    "rbflow.data.tables": "read_labelled ReadOptions",
    "rbflow.pipeline.pyfunc": "_load_pyfunc",
}


@pytest.mark.parametrize("module", NAMES)
def test_released_names_import_from_where_they_were(module):
    assert [
        name for name in NAMES[module].split() if not hasattr(import_module(module), name)
    ] == []


@pytest.mark.parametrize("fit", FITS, ids=lambda fit: str(fit["options"]))
def test_a_seed_gives_the_probabilities_that_it_gave_in_the_release(fit):
    X, y = load_iris(return_X_y=True)
    recipe = "refined" if "epochs" in fit["options"] else "auto"  # As the changelog says.
    model = RBFClassifier(**fit["options"], recipe=recipe).fit(X[::2], y[::2])
    np.testing.assert_allclose(model.predict_proba(X[1::16]), fit["probabilities"], atol=1e-3)

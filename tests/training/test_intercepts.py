from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_iris
from sklearn.metrics import log_loss

from rbflow import RBFClassifier
from rbflow.model.held_out import HeldOut
from rbflow.nn.refine import Rows
from rbflow.tasks.classification import Classification
from rbflow.training import calibration
from rbflow.training.intercepts import with_class_shares

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")


@pytest.mark.parametrize("recipe", ["refined", "discriminant"])
@pytest.mark.parametrize("slope", [0, 0.4])
def test_weak_evidence_leaves_the_probabilities_near_the_true_ones(recipe, slope):
    """With a temperature alone, their mean was as high as 0.4 where 0.2 is true."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2400, 4))
    true = 1 / (1 + np.exp(1.45 - slope * X[:, 0]))
    y = rng.random(len(X)) < true
    model = RBFClassifier(recipe=recipe).fit(X[:400], y[:400])

    found = model.predict_proba(X[400:])[:, 1]
    assert found.mean() == pytest.approx(y[:400].mean(), abs=0.04)
    assert np.abs(found - true[400:]).mean() < 0.06
    covered = model.predict_set(X[400:], 0.9)[range(2000), y[400:].astype(int)]
    assert 0.86 < covered.mean() <= (0.94 if slope else 1)  # Tied rows are all in, or all out.


def test_a_network_that_meets_the_shares_is_left_alone(monkeypatch):
    X, y = load_iris(return_X_y=True)
    found = RBFClassifier(recipe="discriminant").fit(X, y).predict_proba(X)
    monkeypatch.setattr(calibration, "with_class_shares", lambda network, held_out, rows: held_out)
    assert (RBFClassifier(recipe="discriminant").fit(X, y).predict_proba(X) == found).all()


@pytest.mark.parametrize(("rare", "shifted"), [(2, False), (40, True)])
def test_strong_evidence_does_not_hold_a_tiny_class_to_its_share(rare, shifted):
    """Intercepts took the accuracy on added breeds of one image from 0.79 to 0.36."""
    y = torch.tensor([0] * 300 + [1] * 300 + [2] * rare)
    x = 6 * torch.eye(3)[y]
    x[:100] = torch.tensor([5.0, 0, 6])  # These look like the rare class.
    task = Classification(np.arange(3))
    rows = Rows(x, y, torch.ones(len(y)), task.losses)
    held_out = HeldOut(task, np.arange(len(y)) % 5, rows, x)
    network = Mock(scores=lambda x: x)

    assert (with_class_shares(network, held_out, rows) is not held_out) == shifted


@pytest.mark.parametrize("recipe", ["exemplar", "discriminant"])
def test_a_shift_adds_to_each_output(recipe):
    model = RBFClassifier(recipe=recipe, n_folds=2).fit(*load_iris(return_X_y=True)).model_
    x, offsets = torch.from_numpy(model.examples.features), torch.tensor([1.0, -2.0, 0.5])
    before = model.network.scores(x)
    model.network.shift(offsets.double())
    torch.testing.assert_close(model.network.scores(x), before + offsets)


@pytest.mark.parametrize("settings", [{}, {"ridge": 1e-6}, {"width": 0.5, "ridge": 1e-6}])
def test_a_network_that_memorises_a_rare_class_is_no_worse_than_its_rate(settings):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 25, (3700, 9))).astype(str).radd("v").add_prefix("c")
    y = rng.random(len(X)) < np.where(X["c0"] < "v15", 0.14, 0.03)
    model = RBFClassifier(recipe="solved", n_folds=1, n_centers=500, **settings)
    found = model.fit(X[:700], y[:700]).predict_proba(X[700:])[:, 1]
    assert log_loss(y[700:], found) < 1.03 * log_loss(y[700:], np.full(3000, y[:700].mean()))
    assert found.min() > 1e-3 and found.mean() == pytest.approx(y[:700].mean(), abs=0.02)

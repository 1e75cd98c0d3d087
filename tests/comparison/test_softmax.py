import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from rbflow.comparison.twin import fit_softmax
from rbflow.data.splits import make_folds


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_frozen_softmax_is_logistic_regression(class_weight):
    X, y = make_classification(
        300, 12, n_informative=6, n_classes=3, weights=[0.6, 0.3], random_state=0
    )
    X = normalize(X).astype(np.float32)
    softmax = fit_softmax(X, y, np.arange(3), make_folds(y), class_weight=class_weight)
    peer = LogisticRegression(C=softmax.choice["C"], class_weight=class_weight, tol=1e-7).fit(X, y)
    np.testing.assert_allclose(softmax.probabilities(X), peer.predict_proba(X), atol=0.005)
    assert softmax.n_parameters == 3 * 13


def test_validation_chooses_a_weak_penalty_for_a_faint_signal():
    y = (np.arange(200) % 4 == 0).astype(np.int64)
    X = (0.02 * y[:, None]).astype(np.float32)
    softmax = fit_softmax(X, y, np.arange(2), make_folds(y))
    assert softmax.choice["C"] >= 1000
    assert (softmax.probabilities(X).argmax(1) == y).all()

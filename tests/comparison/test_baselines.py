import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, r2_score
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from rbflow.comparison import baselines
from rbflow.comparison.boosting import native_columns
from rbflow.data.encoder import TableEncoder
from rbflow.data.splits import Split
from rbflow.errors import RBFlowError
from rbflow.settings import ValidationSettings
from rbflow.tasks import Classification, Regression
from rbflow.training.data import Targets


def fit_baseline(name, X, y, classes, folds, **options):
    return baselines.fit_baseline(name, X, Targets(Classification(classes), y, folds), **options)


def table(n_classes=3, n=200, **options):
    X, y = make_classification(
        2 * n, 6, n_informative=4, n_classes=n_classes, random_state=0, **options
    )
    X = X.astype(np.float32)
    return X[:n], y[:n], np.arange(n_classes), np.arange(n) % 2, X[n:], y[n:]


def test_the_svm_is_the_one_a_grid_search_finds():
    X, y, classes, folds, X_test, _ = table()
    grid = {"C": [1, 10, 100], "gamma": [g / 6 for g in (0.25, 1, 4, 16)]}
    search = GridSearchCV(SVC(), grid, cv=PredefinedSplit(folds)).fit(X, y)
    svm = fit_baseline("svm", X, y, classes, folds)
    assert svm.facts["choice"] == search.best_params_
    assert svm.facts["n_support_vectors"] == len(search.best_estimator_.support_)
    np.testing.assert_array_equal(svm.predict(X_test), search.predict(X_test))


@pytest.mark.parametrize(("name", "n_classes"), [("svm", 2), ("svm", 4), ("knn", 3), ("mlp", 3)])
def test_probabilities_agree_with_predictions(name, n_classes):
    X, y, classes, folds, X_test, y_test = table(n_classes, n=120, class_sep=2)
    baseline = fit_baseline(name, X, y, classes, np.where(folds, -1, 0))
    p = baseline.probabilities(X_test)
    np.testing.assert_allclose(p.sum(axis=1), 1, atol=1e-5)
    assert np.mean(p.argmax(axis=1) == baseline.predict(X_test)) > 0.95
    assert np.mean(p.argmax(axis=1) == y_test) > 0.75
    assert name == "knn" or log_loss(y_test, p) < 0.6 * np.log(n_classes)


def test_class_weights_raise_the_recall_of_a_rare_class():
    X, y, classes, folds, X_test, y_test = table(2, n=400, weights=[0.9], class_sep=0.5)
    plain, weighted = (
        fit_baseline("svm", X, y, classes, folds, class_weight=weight).predict(X_test[y_test == 1])
        for weight in (None, "balanced")
    )
    assert weighted.mean() > plain.mean()


def test_a_subsample_is_stated_and_keeps_a_class_of_one_row():
    X, y, _, folds, *_ = table()
    y[7], folds[7] = 3, -1
    knn = fit_baseline("knn", X, y, np.arange(4), folds, max_rows=40)
    assert knn.facts["training_rows"] == knn.estimator.n_samples_fit_ == 40
    assert list(knn.estimator.classes_) == [0, 1, 2, 3]


def test_a_sampled_search_is_still_judged_on_the_validation_rows(monkeypatch):
    X, y, classes, _, _, _ = table(n=1000)
    folds, judged = np.where(np.arange(1000) < 60, 0, -1), []
    predict = SVC.predict
    monkeypatch.setattr(SVC, "predict", lambda svm, X: judged.append(X) or predict(svm, X))
    fit_baseline("svm", X, y, classes, folds, max_rows=50)
    assert len(judged) == 12
    assert all(np.array_equal(rows, X[:60]) for rows in judged)


def test_gamma_follows_the_variance_of_embeddings():
    X, y, classes, folds, X_test, _ = table()
    large, small = (
        fit_baseline("svm", X * scale, y, classes, folds, kind="image").predict(X_test * scale)
        for scale in (1, 1 / 64)
    )
    np.testing.assert_array_equal(large, small)


def test_an_unknown_baseline_gets_a_suggestion():
    with pytest.raises(RBFlowError, match="Did you mean 'svm'"):
        fit_baseline("svc", *table()[:4])


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_the_frozen_softmax_is_logistic_regression(class_weight):
    X, y = make_classification(
        300, 12, n_informative=6, n_classes=3, weights=[0.6, 0.3], random_state=0
    )
    X = normalize(X).astype(np.float32)
    softmax = fit_baseline(
        "softmax", X, y, np.arange(3), Split.of(y).folds(), kind="image", class_weight=class_weight
    )
    peer = LogisticRegression(
        C=softmax.facts["choice"]["C"], class_weight=class_weight, tol=1e-7
    ).fit(X, y)
    np.testing.assert_allclose(softmax.probabilities(X), peer.predict_proba(X), atol=0.005)
    assert softmax.facts["n_parameters"] == 3 * 13


def test_validation_chooses_a_weak_penalty_for_a_faint_signal():
    y = (np.arange(200) % 4 == 0).astype(np.int64)
    X = (0.02 * y[:, None]).astype(np.float32)
    softmax = fit_baseline("softmax", X, y, np.arange(2), Split.of(y).folds(), kind="image")
    assert softmax.facts["choice"]["C"] >= 1000
    assert (softmax.probabilities(X).argmax(1) == y).all()


def test_boosting_reads_categories_and_missing_values_in_its_own_way():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": rng.choice(list("abcdefgh"), 400), "age": rng.normal(size=400)})
    frame.loc[::4, "age"] = np.nan
    y = (frame["shop"].isin(list("adg")) ^ frame["age"].isna()).to_numpy(np.int64)
    encoder = TableEncoder.fit(frame)
    X = encoder.transform(frame)
    folds = np.where(np.arange(300) < 60, 0, -1)
    found = fit_baseline("boosting", X[:300], y[:300], np.arange(2), folds, layout=encoder.layout)
    assert found.estimator.is_categorical_.tolist() == [True, False]
    assert np.isnan(native_columns(X, encoder.layout)[:, 1]).sum() == 100
    assert (found.predict(X[300:]) == y[300:]).all()


@pytest.mark.parametrize("name", ["svm", "knn", "mlp", "boosting", "linear"])
def test_a_regressor_answers_in_the_targets_units(name):
    X = np.random.default_rng(0).normal(size=(260, 2)).astype(np.float32)
    y = 5e6 + 1e4 * X[:, 0].astype(float)
    targets = Targets.of(y[:160], ValidationSettings(1), 0, task_type=Regression)
    found = baselines.fit_baseline(name, X[:160], targets)
    assert r2_score(y[160:], found.predict(X[160:])) > 0.9

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.datasets import load_digits, load_iris, make_classification, make_moons
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from rbflow import RBFClassifier, RBFlowError, RBFlowWarning, RBFRegressor
from rbflow.errors import DivergedError
from rbflow.nn import KERNELS, METRICS
from rbflow.training import distillation

IRIS = train_test_split(*load_iris(return_X_y=True), random_state=0)
X, X_TEST, Y, Y_TEST = IRIS
QUICK = {"epochs": 10, "n_folds": 1}


@pytest.fixture
def few_synthetic_rows(monkeypatch):
    monkeypatch.setattr(distillation, "ROWS", (2000, 2000))


def random_folds(estimator):
    reason = "Repeating rows changes which folds and centers are drawn."
    return {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}


@parametrize_with_checks(
    [RBFClassifier(n_folds=2), RBFRegressor(n_folds=2, recipe="exemplar", epochs=12)],
    expected_failed_checks=random_folds,
)
def test_scikit_learns_contract(estimator, check, few_synthetic_rows):
    check(estimator)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kernel", KERNELS)
def test_every_kernel_learns_under_every_metric(kernel, metric):
    model = RBFClassifier(kernel=kernel, metric=metric, refine=True, n_folds=0).fit(X, Y)
    assert (model.choice_["kernel"], model.choice_["metric"]) == (kernel, metric)
    assert model.score(X_TEST, Y_TEST) > 0.85


@pytest.mark.parametrize(
    "options",
    [
        {"refine": False},
        {"refine": False, "ridge": 0, "n_centers": 12},
        {"refine": False, "solve": False, "n_centers": 12},
        {"refine": False, "n_layers": 2, "n_centers": 12},
        {"refine": True, "solve": True},
        {"n_layers": 2},
        {"classwise": False, "n_centers": 9},
        {"center_init": "sample", "n_centers": 9},
        {"output_init": "random", "epochs": 60},
        {"rank": "full", "projection": 2, "weight_decay": 0.1, "kmeans_weight": 0.3},
    ],
    ids=str,
)
def test_each_phase_and_start_can_be_chosen(options):
    assert RBFClassifier(**options).fit(X, Y).score(X_TEST, Y_TEST) > 0.8


def test_the_textbook_recipe_runs_by_parameters_alone():
    model = RBFClassifier(
        10, "gaussian", "euclidean", center_init="random", width=0.5, shared_width=True,
        solve=False, output_init="random", epochs=100, batch_size="full", learning_rate=0.01,
        schedule="constant", noise=0, n_folds=0, scaling="zscore",
    ).fit(X, Y)  # fmt: skip
    assert len(model.history_) == 100
    assert model.history_[9]["loss"] == pytest.approx(1.09, abs=0.06)
    assert model.score(X_TEST, Y_TEST) > 0.85


def test_defaults_find_a_few_features_among_noise_and_keep_few_centers():
    X, y = make_moons(900, noise=0.15, random_state=0)
    X = np.hstack([X, np.random.default_rng(0).normal(size=(900, 18))])
    model = RBFClassifier().fit(X[:300], y[:300])
    assert model.choice_["recipe"] == "exemplar" and len(model.centers_) < 30
    assert model.score(X[300:], y[300:]) > 0.92  # a straight line gets 0.87


def test_a_quadratic_heads_top_prototype_is_of_the_predicted_class():
    X, y = load_digits(return_X_y=True)
    model = RBFClassifier(kernel="quadratic", refine=True, n_folds=0).fit(X[:1000], y[:1000])
    found = model.explain(X[1000:1200])
    assert np.mean([why.reasons[0].prototype.label == why.label for why in found]) > 0.9


def test_a_student_that_cannot_follow_leaves_the_solved_network_in_place(monkeypatch):
    monkeypatch.setattr(distillation, "ROWS", (1, 1))
    X, y = load_digits(return_X_y=True)
    model = RBFClassifier(metric="diagonal").fit(X[:150], y[:150])
    assert model.model_.provenance.trials[-1]["name"] == "taught"
    assert model.choice_["recipe"] == "solved"


def test_a_tables_discriminant_is_near_lda_on_classes_of_unequal_size():
    rng, y = np.random.default_rng(0), (np.arange(2400) % 8 == 0).astype(int)
    X = (rng.normal(size=(2400, 4)) + 0.9 * y[:, None]) @ rng.normal(size=(4, 4))
    ours, theirs = (
        model.fit(X[:400], y[:400]).predict_proba(X[400:])
        for model in (RBFClassifier(recipe="discriminant"), LinearDiscriminantAnalysis())
    )
    assert ours[:, 1].mean() == pytest.approx(1 / 8, abs=0.02)
    assert log_loss(y[400:], ours) < 1.15 * log_loss(y[400:], theirs)


def test_measurements_as_classes_get_a_warning_that_names_the_regressor():
    with pytest.warns(RBFlowWarning, match="each of its 112 different numbers.*RBFRegressor"):
        RBFClassifier(4, refine=False, n_folds=0).fit(X, np.arange(len(X)) * 1000)


def test_probabilities_are_calibrated_on_noisy_labels():
    X, y = make_classification(3600, 10, n_informative=4, flip_y=0.3, random_state=0)
    options = {"epochs": 40, "patience": None, "noise": 0, "n_folds": 3}
    p, raw = (
        RBFClassifier(**options, calibrate=on).fit(X[:600], y[:600]).predict_proba(X[600:])
        for on in (True, False)
    )
    assert p.max(1).mean() == pytest.approx((p.argmax(1) == y[600:]).mean(), abs=0.05)
    assert log_loss(y[600:], p) < 0.8 * log_loss(y[600:], raw)


def test_training_stops_when_validation_stops_improving():
    X, y = make_classification(300, 20, flip_y=0.4, random_state=0)
    model = RBFClassifier(recipe="refined", epochs=200, patience=3, n_folds=1).fit(X, y)
    assert len(model.history_) == model.choice_["epochs"] + 3 < 100


def test_a_setback_at_the_peak_learning_rate_does_not_stop_training():
    X, y = load_digits(return_X_y=True)
    model = RBFClassifier(40, learning_rate=0.2, epochs=20, patience=3, n_folds=1).fit(X, y)
    losses = [epoch["loss"] for epoch in model.history_]
    assert max(losses[2:8]) > 1.2 * min(losses[:2])
    assert model.choice_["epochs"] > 5


@pytest.mark.parametrize("refine", [True, False])
def test_class_weights_raise_a_rare_classs_recall(refine):
    X, y = make_classification(1600, 6, weights=[0.9], class_sep=0.5, random_state=0)

    def recall(class_weight):
        model = RBFClassifier(10, refine=refine, class_weight=class_weight, n_folds=2).fit(
            X[:600], y[:600]
        )
        return recall_score(y[600:], model.predict(X[600:]))

    assert min(recall("balanced"), recall({1: 9})) > recall(None) + 0.15


def test_the_seed_alone_decides_the_model_and_global_seeds_are_untouched(few_synthetic_rows):
    state = torch.get_rng_state()
    a, b, c = (
        RBFClassifier(n_folds=2, random_state=s).fit(X, Y).predict_proba(X_TEST) for s in (3, 3, 4)
    )
    assert (a == b).all() and (a != c).any()
    assert torch.equal(state, torch.get_rng_state())


def test_it_works_in_a_pickled_grid_search_over_a_pipeline():
    grid = {"rbfclassifier__n_centers": np.array([3, 6])}
    search = GridSearchCV(make_pipeline(PCA(3), RBFClassifier(**QUICK)), grid, cv=2).fit(X, Y)
    assert pickle.loads(pickle.dumps(search)).score(X_TEST, Y_TEST) > 0.8


def test_raw_frames_may_have_missing_values_categories_and_another_column_order():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"size": rng.normal(size=200), "colour": rng.choice(["red", "blue"], 200)})
    y = np.where((frame["size"] > 0) & (frame["colour"] == "red"), "NA", "01")
    frame.loc[:5, "size"] = np.nan
    model = RBFClassifier(refine=True).fit(frame, y)
    new = pd.DataFrame({"extra": 1, "colour": ["red", "blue", "pink"], "size": [2, 2, None]})
    assert model.predict(new)[:2].tolist() == ["NA", "01"]
    assert model.predict(new.to_dict("records")).tolist() == model.predict(new).tolist()
    assert model.predict(new.iloc[0]).tolist() == ["NA"]


def test_a_class_may_have_one_row(few_synthetic_rows):
    model = RBFClassifier().fit(np.vstack([X, [[9, 9, 9, 9]]]), [*Y, 7])
    assert model.predict([[9, 9, 9, 9]]).tolist() == [7]


@pytest.mark.parametrize(
    ("options", "X", "y", "message"),
    [
        ({}, X, np.zeros(len(X)), "only one class"),
        ({}, X, Y[1:], "112 rows, but y has 111"),
        ({}, X, [None, *Y[1:]], "1 rows have no label"),
        ({}, np.where(X.max() == X, np.inf, X), Y, "is infinite"),
        ({"n_centers": 5}, np.tile(X[:4], (5, 1)), np.arange(20) % 2, "only 4 distinct rows"),
        ({"kernel": "thinplate", "epochs": 0}, X, Y, "Did you mean 'thin_plate'.*epochs must be"),
        ({"costs": {"rose": 2}}, X, Y, "no class 'rose'"),
        ({}, X, X[:, 0], "continuous.*RBFRegressor"),
        ({"recipe": "exemplar", "kernel": "linear"}, X, Y, "rules out"),
        ({"device": "gpu"}, X, Y, "device must be"),
    ],
)
def test_bad_input_is_named(options, X, y, message):
    with pytest.raises(RBFlowError, match=message):
        RBFClassifier(**options).fit(X, y)


@pytest.mark.parametrize(
    "options", [*({"kernel": k} for k in KERNELS), {"recipe": "exemplar"}], ids=str
)
def test_divergence_is_reported_and_leaves_no_model(options):
    model = RBFClassifier(**options, learning_rate=1e4)
    with pytest.raises(DivergedError, match="Lower learning_rate"):
        model.fit(X, Y)
    assert not hasattr(model, "model_")

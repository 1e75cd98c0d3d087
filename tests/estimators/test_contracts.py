"""What holds for all four estimators alike."""

import inspect
import re
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_iris
from sklearn.model_selection import cross_val_score
from torch import nn

from rbflow import (
    CNNRBFClassifier,
    CNNRBFRegressor,
    RBFClassifier,
    RBFlowError,
    RBFlowWarning,
    RBFRegressor,
    load,
    plot,
)
from rbflow.export import export_onnx
from rbflow.nn import RBFLayer

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

ESTIMATORS = [RBFClassifier, RBFRegressor, CNNRBFClassifier, CNNRBFRegressor]
ROWS, Y = (part[::2] for part in load_iris(return_X_y=True))
IMAGES = np.random.default_rng(0).integers(80, 160, (75, 16, 16, 3), np.uint8)
IMAGES[np.arange(75), :8, :8, Y] = 255
with torch.random.fork_rng(devices=[]):
    torch.manual_seed(0)
    CNN = nn.Sequential(nn.Conv2d(3, 16, 4, stride=4), nn.ReLU())


def unfitted(estimator, **options):
    """A quick estimator, its inputs, and what `load` needs for it."""
    options = {"n_folds": 2, "epochs": 2} | options
    if estimator.__name__.startswith("CNN"):
        return estimator(CNN, image_size=16, **options), IMAGES, {"backbone": CNN}
    return estimator(**options), ROWS, {}


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_every_documented_attribute_is_there_after_a_fit_a_load_and_an_edit(estimator, tmp_path):
    section = inspect.getdoc(estimator).partition("Attributes\n")[2]
    names = re.findall(r"(?m)^(\w+_) : ", section)
    assert len(names) >= 5 and ("classes_" in names) == ("Classifier" in estimator.__name__)
    model, X, own = unfitted(estimator)
    model.fit(X[:50], Y[:50]).save(tmp_path)
    loaded = load(tmp_path, **own)
    for name in set(names) - {"model_"}:
        np.testing.assert_equal(getattr(loaded, name), getattr(model, name))
    edited = loaded.add(X[50:], Y[50:]).relabel([0], [1]).remove([1]).model_
    expected = {
        "classes_": [0, 1, 2],
        "centers_": edited.centers,
        "choice_": edited.choice,
        "split_": edited.split,
        "history_": edited.provenance.history,
        "novelty_threshold_": edited.detector.threshold,
    }
    for name in set(names) - {"model_", "feature_importances_"}:
        np.testing.assert_equal(getattr(loaded, name), expected[name])
    assert "feature_importances_" not in names or sum(loaded.feature_importances_) > 0.999


def test_a_classifier_of_images_is_cross_validated():
    model = CNNRBFClassifier(CNN, image_size=16, n_folds=2)
    assert cross_val_score(model, IMAGES, Y, cv=2, scoring="neg_log_loss").min() > -0.3


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_groups_and_weights_are_given_by_name(estimator):
    model, X, _ = unfitted(estimator)
    for method in model.fit, model.add:
        with pytest.raises(TypeError, match="positional"):
            method(X, Y, Y + 1)


@contextmanager
def float64_default():
    torch.set_default_dtype(torch.float64)
    try:
        yield
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def answers(estimator, options, folder):
    model, X, own = unfitted(estimator, **options)
    model.fit(X[5:], Y[5:]).add(X[:5], Y[:5]).save(folder)
    model, some = load(folder, **own), X[::25]
    found = [model.decide(some, coverage=0.8), model.suspects(3), model.drift(X[:30])]
    found += [model.similar(some)[0], model.typical(), [one.support for one in model.prototypes()]]
    found += [[reason.weight for reason in why.reasons] for why in model.explain(some)]
    if X is ROWS:
        label = 1 if estimator is RBFClassifier else None
        found += [
            model.contributions(some),
            model.effect(2, label),
            model.counterfactual(some[:1], 1),
        ]
    asked = model.explain(some)[0], model.prototypes(), *([model] if X is ROWS else [])
    found += [[bar.get_width() for bar in plot(one, Figure().subplots()).patches] for one in asked]
    return [pd.DataFrame(part).to_csv() for part in found]


@pytest.mark.parametrize(
    ("estimator", "options"),
    [
        (RBFClassifier, {"recipe": "refined"}),
        (RBFClassifier, {"recipe": "solved", "epochs": "auto", "n_folds": 1}),
        (RBFRegressor, {}),
        (CNNRBFClassifier, {"fine_tune": True, "epochs": 1}),
        (CNNRBFRegressor, {"epochs": "auto"}),
    ],
)
def test_the_callers_torch_modes_change_no_answer(estimator, options, tmp_path):
    expected = answers(estimator, options, tmp_path)
    with torch.no_grad(), float64_default():
        assert answers(estimator, options, tmp_path) == expected
    with torch.inference_mode(), torch.autocast("cpu"):
        assert answers(estimator, options, tmp_path) == expected


def test_a_cnn_learns_as_much_in_mixed_precision():
    """Within another autocast block, PyTorch would go on using its first cast of each weight."""
    options = {"fine_tune": True, "epochs": 4, "learning_rate": 0.01, "weights": "random"}
    noisy = np.where(np.arange(75) % 3, Y, (Y + 1) % 3)
    full, mixed = (
        unfitted(CNNRBFClassifier, mixed_precision=half, **options)[0].fit(IMAGES, noisy).history_
        for half in (False, True)
    )
    assert mixed[-1]["loss"] == pytest.approx(full[-1]["loss"], rel=0.01)


def flags(function):
    parameters = inspect.signature(function).parameters.values()
    return [part.name for part in parameters if re.search(r"\bbool\b", str(part.annotation))]


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_no_flag_takes_text(estimator, tmp_path):
    model, X, _ = unfitted(estimator)
    model.fit(X, Y)
    needed = {"X": X[:2], "path": tmp_path / "out", "model": model.model_}
    needed |= {"in_features": 2, "n_centers": 2}
    methods = [getattr(model, name) for name in dir(estimator) if not name.startswith("_")]
    tried = 0
    for function in [*filter(inspect.ismethod, methods), export_onnx, RBFLayer]:
        given = {k: v for k, v in needed.items() if k in inspect.signature(function).parameters}
        for flag in flags(function):
            with pytest.raises(RBFlowError, match=f"(?i){flag} must be True or False; got 'no'"):
                function(**given, **{flag: "no"})
            tried += 1
    for flag in flags(estimator):
        with pytest.raises(RBFlowError, match=f"{flag} must be .*got 'no'"):
            unfitted(estimator, **{flag: "no"})[0].fit(X, Y)
    assert tried >= 8 and not (tmp_path / "out").exists()


@pytest.mark.parametrize("estimator", [RBFClassifier, RBFRegressor])
def test_a_false_alarm_rate_that_the_rows_cannot_measure_is_named_and_kept(estimator):
    X = np.random.default_rng(0).normal(size=(20_100, 4))
    model = estimator(epochs=1, false_alarm_rate=1e-3)
    with pytest.warns(RBFlowWarning, match="held-out examples to measure, and there are 100"):
        model.fit(X[:100], (X[:100, 0] > 0).astype(int))
    assert (model.novelty(X[100:]) > model.novelty_threshold_).mean() <= 1e-3
    assert model.decide(X[:3] + 100)["is_novel"].all()


@pytest.mark.filterwarnings("error::rbflow.RBFlowWarning")
def test_a_small_false_alarm_rate_is_measured_on_as_many_rows_as_it_needs():
    X = np.random.default_rng(0).normal(size=(70_000, 2))
    model = RBFClassifier(4, refine=False, metric="euclidean", n_folds=2, false_alarm_rate=2e-4)
    model.fit(X[:20_000], X[:20_000, 0] > 0)
    assert (model.novelty(X[20_000:]) > model.novelty_threshold_).mean() < 4e-4


def test_a_projection_of_many_features_starts_from_the_seed_alone():
    """`torch.svd_lowrank` takes no generator."""
    X, found = np.random.default_rng(0).normal(size=(100, 200)), []
    for seed in 1, 2:
        with torch.random.fork_rng(devices=[]):
            state = torch.manual_seed(seed).get_state()
            model = RBFClassifier(recipe="refined", epochs=1, n_folds=0).fit(X, X[:, 0] > 0)
            found.append(model.predict_proba(X))
            assert torch.equal(torch.get_rng_state(), state)
    assert model.choice_["projection"] < 200 and (found[0] == found[1]).all()

"""What a classifier of a frozen CNN's embeddings does beyond the network: on simulated ones."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, pairwise_distances, roc_auc_score
from sklearn.preprocessing import normalize

from rbflow import RBFlowWarning
from rbflow.data.features import Encoder
from rbflow.inspection.examples import ExampleIndex
from rbflow.settings import TrainSettings, ValidationSettings
from rbflow.training.cross_fitting import cross_fit
from rbflow.training.data import Plan, Targets, TrainingSet
from rbflow.training.editing import add
from rbflow.training.fit import fit_model
from rbflow.training.label_scores import means_left_out, ridge_left_out

MEANS = np.random.default_rng(0).normal(size=(12, 96))
MEANS[1::2] = 0.8 * MEANS[::2] + 0.6 * MEANS[1::2]  # Pairs of look-alikes.


class Given(Encoder):
    kind = noun = "image"

    def transform(self, X):
        return X

    def thumbnail(self, source):
        return b"picture"


def embeddings(y, seed, noise=1.0):
    """As a background does, a few directions vary much and say nothing of the class."""
    spread = noise * np.where(np.arange(96) < 6, 4, 1)
    found = MEANS[y] + spread * np.random.default_rng(seed).normal(size=(len(y), 96))
    return normalize(found).astype(np.float32)


def fit(X, y, n_folds=5):
    targets = Targets.of(y, ValidationSettings(n_folds), 0)
    return fit_model(TrainingSet(Given(), X, targets), Plan(train=TrainSettings("discriminant")))


def test_a_look_alike_class_is_more_novel_than_its_nearest_neighbour_says():
    y, test_y = np.arange(900) % 9, np.arange(2000) % 10
    X, test = embeddings(y, 0), embeddings(test_y, 1)
    plain = roc_auc_score(test_y == 9, pairwise_distances(test, X).min(1))
    for model in (whole := fit(X, y)), whole.without_examples():
        scores = model.novelty(test)
        assert roc_auc_score(test_y == 9, scores) > plain + 0.02
        alarms = scores[test_y < 9] > model.detector.threshold
        assert 0.015 < alarms.mean() < 0.06  # The final model knows more than the folds' do.


def test_a_class_of_one_example_is_found_as_often_as_by_the_nearest_mean():
    y, test_y = np.r_[np.arange(200) % 10, 10], np.arange(1100) % 11
    X, test = embeddings(y, 0, 1.5), embeddings(test_y, 1, 1.5)
    means = normalize([X[y == code].mean(0) for code in range(11)])
    ours, theirs = fit(X, y).predict(test) == test_y, (test @ means.T).argmax(1) == test_y
    assert ours[test_y == 10].mean() >= theirs[test_y == 10].mean() > 0
    assert ours.mean() > theirs.mean()


def test_one_added_image_makes_a_class_and_costs_the_others_little():
    y, test_y = np.arange(200) % 10, np.arange(1100) % 11
    test, model = embeddings(test_y, 1), fit(embeddings(y, 0), y)
    model = replace(model, provenance=replace(model.provenance, recipe={"name": "refined"}))
    with pytest.warns(RBFlowWarning, match="Too small to calibrate"):
        right = add(model, embeddings([10], 2), np.array([10])).predict(test) == test_y
    before = model.predict(test) == test_y
    assert right[test_y == 10].mean() > 0.7
    assert right[test_y < 10].mean() > before[test_y < 10].mean() - 0.02


@pytest.mark.parametrize("n_folds", [5, 1])
def test_swapped_look_alikes_are_doubted_before_odd_images(n_folds):
    y, swapped = np.arange(360) % 12, np.arange(360) < 24
    X = np.r_[embeddings(y[:300], 0), embeddings(y[300:], 1, noise=8)]
    found = ExampleIndex(fit(X, y ^ swapped, n_folds), cross_fit).suspects().sort_values("index")
    assert average_precision_score(swapped, found["score"]) > 0.85
    assert (found["suggested"] == y)[swapped].mean() > 0.9


def test_opinions_are_those_of_fits_without_the_row():
    y = np.arange(24) % 3
    X, votes = embeddings(y, 0), np.eye(3, dtype="f4")[y]
    x, sums, labels = map(torch.from_numpy, (X, votes.T @ X, y))
    for row in 0, 7:
        rest = np.arange(24) != row
        ridge = Ridge(1.0, fit_intercept=False).fit(X[rest], votes[rest]).predict(X[[row]])[0]
        cosines = normalize(votes[rest].T @ X[rest]) @ X[row]
        np.testing.assert_allclose(ridge_left_out(x, sums, x, labels)[row], ridge, atol=1e-5)
        np.testing.assert_allclose(means_left_out(sums, x, labels)[row], cosines, atol=1e-5)

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_digits, make_blobs

from rbflow.data.codes import looks_like_measurements

N = 2000
X = np.random.default_rng(0).normal(size=(N, 5))


def guess(y, x=X, name="y"):
    return looks_like_measurements(pd.Series(y, name=name), lambda rows: x[rows])


TARGETS = {
    "ages": lambda rng: (45 + 10 * X[:, 0] + rng.normal(0, 3, N)).round().clip(18, 65),
    "ages that nothing explains": lambda rng: rng.integers(18, 66, N),
    "counts": lambda rng: rng.poisson(np.exp(1.5 + 0.5 * X[:, 0])),
    "counts that nothing explains": lambda rng: rng.poisson(6, N),
    "percentiles": lambda rng: X[:, 0].argsort().argsort() * 100 // N,
    "hours on a circle": lambda rng: (np.arctan2(X[:, 0], X[:, 1]) / np.pi * 12 + 12).astype(int),
    "claims": lambda rng: (X[:, 0] > 1.5) * rng.lognormal(7, 1, N).round(),
    "round claims": lambda rng: (X[:, 0] > 1) * rng.integers(1, 20, N) * 500,
    "half stars": lambda rng: ((3 + X[:, 0] + rng.normal(0, 0.5, N)) * 2).round().clip(2, 10) / 2,
    "weights": lambda rng: [f"{w:.0f} kg" for w in 70 + 5 * X[:, 0]],
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", TARGETS)
def test_counts_ages_scores_and_amounts_are_numbers(name, seed):
    assert guess(TARGETS[name](np.random.default_rng(seed)))


def test_the_real_ages_of_patients_are_numbers():
    x = load_diabetes(scaled=False).data
    assert guess(x[:, 0].astype(int), (x[:, 1:] - x[:, 1:].mean(0)) / x[:, 1:].std(0))


@pytest.mark.parametrize("classes", [12, 26, 100])
@pytest.mark.parametrize("spelling", [lambda y: y, lambda y: 1000 + 7 * y, lambda y: y * 1.0])
def test_labels_whose_neighbours_are_not_alike_are_classes(classes, spelling):
    x, y = make_blobs(N, 6, centers=classes, cluster_std=4, random_state=classes)
    assert not guess(spelling(y), x)


def test_classes_that_are_numbered_by_their_size_are_classes():
    x, y = make_blobs((400 * 0.9 ** np.arange(40)).astype(int), 10, random_state=0)
    assert not guess(y, x)


def test_real_pairs_of_digits_are_classes():
    x, y = load_digits(return_X_y=True)
    other = np.random.default_rng(0).permutation(len(y))
    assert not guess(np.random.default_rng(0).permutation(100)[10 * y + y[other]], x + x[other])


def test_ten_whole_numbers_are_classes_however_alike():
    assert not guess(X[:, 0].argsort().argsort() * 10 // N)


def test_leading_zeros_and_the_columns_name_count():
    ordered = X[:, 0].argsort().argsort() * 30 // N
    assert guess(ordered) and not guess([f"{y:03}" for y in ordered])
    assert not guess(ordered, name="ProductCode")
    x, y = make_blobs(N, 6, centers=30, random_state=0)
    assert not guess(100 + 10 * y, x) and guess(100 + 10 * y, x, name="list_price")

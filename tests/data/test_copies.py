"""Copies cannot vouch for each other, whereas repeats that chance explains are evidence."""

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFRegressor
from rbflow.data.copies import cell_hashes, find_copies
from rbflow.data.encoder import TableEncoder
from rbflow.settings import ValidationSettings
from rbflow.tasks import Regression
from rbflow.training.data import Targets

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

RATES = np.linspace(0.05, 0.95, 10)
SHOPS = pd.DataFrame({"shop": list("abcdefghij")})


def draw(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 5))).add_prefix("x")
    return X, X["x0"] + rng.normal(size=rows)


@pytest.mark.parametrize("how", ["twice", "four times", "added again"])
def test_intervals_keep_their_coverage_when_a_table_is_repeated(how):
    (X, y), (new, truth) = draw(200, 0), draw(2000, 1)
    rows = np.tile(np.arange(len(X)), {"twice": 2, "four times": 4}.get(how, 1))
    model = RBFRegressor().fit(X.iloc[rows], y.iloc[rows])
    low, high = (model.add(X, y) if how == "added again" else model).predict_interval(new).T
    assert ((low <= truth) & (truth <= high)).mean() == pytest.approx(0.9, abs=0.05)
    assert model.score(new, truth) > 0.4


def test_an_oversampled_class_is_found_in_new_rows():
    (X, score), (new, new_score) = draw(700, 0), draw(4000, 1)
    y, fraud = score > 2.5, new_score > 2.5
    rows = np.r_[np.flatnonzero(~y), np.resize(np.flatnonzero(y), (~y).sum())]
    model = RBFClassifier().fit(X.iloc[rows], y.iloc[rows])
    assert model.predict(new[fraud]).mean() > 0.65
    assert model.predict_set(new[fraud], per_class=True)[:, 1].mean() > 0.8


@pytest.mark.parametrize("written_out", [False, True])
def test_counts_of_cases_give_their_rates(written_out):
    X, y = pd.concat([SHOPS, SHOPS]), np.repeat(["yes", "no"], 10)
    counts = np.r_[100 * RATES, 100 * (1 - RATES)].round().astype(int)
    rows = np.arange(20).repeat(counts if written_out else 1)
    model = RBFClassifier().fit(
        X.iloc[rows], y[rows], sample_weight=None if written_out else counts
    )
    np.testing.assert_allclose(model.predict_proba(SHOPS)[:, 1], RATES, atol=0.05)


def test_copies_of_new_rows_make_no_weak_segment():
    (X, y), (new, truth) = draw(200, 0), draw(300, 1)
    model, rows = RBFRegressor(epochs=10).fit(X, y), np.tile(np.arange(300), 8)
    assert model.weak_segments(new.iloc[rows], truth.iloc[rows]).empty


@pytest.mark.parametrize("columns", [4, 5, 6])
def test_an_oversampled_class_is_told_from_chance_repeats_among_categories(columns):
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(600, columns)).astype(np.uint64)
    y = rng.random(600) < 0.02 + 0.15 * (X[:, 0] == 0)
    assert find_copies(list(X.T), y, y) is None
    rows = np.r_[np.arange(600), rng.choice(np.flatnonzero(y), 500)]
    found = pd.Series(find_copies(list(X[rows].T), y[rows], y[rows]))
    assert (found.groupby(rows).nunique() == 1).all() and found[~y[rows]].is_unique


@pytest.mark.parametrize("change", ["batch", "float32"])
def test_copies_are_found_despite_a_trivial_difference(change):
    X, y = draw(200, 0)
    X["batch"] = "jan"
    other = X.assign(batch="feb") if change == "batch" else X.astype({"x1": "f4", "x2": "f4"})
    table, y = pd.concat([X, other], ignore_index=True), np.tile(y, 2)
    encoder = TableEncoder.fit(table)
    features = encoder.transform(table)
    inputs = {"features": features, "columns": encoder.hashes(encoder.cells(table), features)}
    folds = Targets.of(y, ValidationSettings(), 0, task_type=Regression, **inputs).folds
    for codes in folds, find_copies(cell_hashes(table, table), y, np.zeros(400)):
        assert (codes[:200] == codes[200:]).mean() > 0.98

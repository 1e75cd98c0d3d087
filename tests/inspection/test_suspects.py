import numpy as np
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFlowWarning, RBFRegressor, load
from rbflow.findings import collected


@pytest.mark.parametrize("n_folds", [0, 1, 5])
def test_a_copy_does_not_vouch_for_its_original(n_folds):
    """The labels are random, so only a copy in another fold could tell one."""
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(100, 6)), (3, 1)), np.tile(rng.integers(2, size=100), 3)
    model = RBFClassifier(100, recipe="solved", ridge=1e-4, width=1.0, n_folds=n_folds)
    with collected():
        found = model.fit(X, y).suspects()
    assert len(found) == 300 and (found["label"] == found["suggested"]).mean() < 0.7


@pytest.mark.parametrize("n_folds", [0, 1, 3])
def test_a_mistyped_target_is_the_first_suspect_and_casts_no_doubt_on_others(n_folds, tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = (true := 100 + 10 * X[:, 0]) + rng.normal(size=300)
    y[7] *= 1000
    with pytest.warns(RBFlowWarning, match="mistyped"):
        RBFRegressor(20, recipe="solved", n_folds=n_folds).fit(X, y).save(tmp_path)
    found = load(tmp_path).suspects()
    assert found.loc[0, ["index", "label"]].tolist() == [7, y[7]]
    assert np.quantile(abs(found["suggested"] - true[found["index"]]), 0.95) < 3
    assert found["suggested"][0] == pytest.approx(true[7], rel=0.1)


@pytest.mark.parametrize("n_folds", [1, 3])
def test_a_mistyped_target_comes_before_the_larger_errors_of_a_long_tail(n_folds):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    y = np.exp(2 * X[:, 0] + rng.normal(0, 0.3, 600))
    row = int(np.argsort(y)[105])
    y[row] *= 1000
    with pytest.warns(RBFlowWarning, match="mistyped"):
        found = RBFRegressor(20, recipe="solved", n_folds=n_folds).fit(X, y).suspects()
    assert found["index"][0] == row and found["score"][0] < found["score"][1]


def test_the_rows_of_a_table_of_counts_are_judged_by_their_rates():
    rates = np.linspace(0.05, 0.95, 10).repeat(2)
    X, y = pd.DataFrame({"kind": np.repeat([*"abcdefghij"], 2)}), np.tile([0, 1], 10)
    counts = (100 * np.where(y, rates, 1 - rates)).round()
    with collected():
        model = RBFClassifier(recipe="solved", n_folds=0).fit(X, y, sample_weight=counts)
    assert set(model.suspects(2)["index"]) == {1, 18}

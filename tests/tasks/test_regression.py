"""Numbers are learned as they are, under the default settings."""

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFlowWarning, RBFRegressor
from rbflow.comparison.baselines import fit_baseline
from rbflow.settings import ValidationSettings
from rbflow.tasks import Regression
from rbflow.training.data import Targets


def draw(rows, seed=0):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.normal(size=(rows, 3)), columns=["a", "b", "c"])


def two_levels(share, low, high, spread, rows=500):
    rng, X = draw(rows)
    X["job"] = rng.random(rows) < share
    return X, np.where(X["job"], rng.normal(high, spread, rows), low * rng.normal(1, 0.05, rows))


@pytest.mark.parametrize("case", [(0.4, 0, 50_000, 2_000), (0.04, 100, 5_000, 100)], ids=str)
def test_both_levels_of_a_target_are_learned_by_the_network_and_the_baselines(case):
    (X, y), (_, low, high, _) = two_levels(*case), case
    model = RBFRegressor().fit(X, y)
    features = model.model_.encoder.transform(X)
    targets = Targets.of(y, ValidationSettings(), 0, task_type=Regression, features=features)
    np.testing.assert_array_equal(targets.y, y)
    for found in model.predict(X), fit_baseline("linear", features, targets).predict(features):
        assert found[X["job"]].mean() == pytest.approx(high, rel=0.03)
        assert found[~X["job"]].mean() == pytest.approx(low, abs=high / 200)


@pytest.mark.parametrize("sigma", [1, 2])
def test_predictions_of_a_lognormal_amount_sum_to_its_total_and_are_never_negative(sigma):
    rng, X = draw(800)
    y = np.exp(5 + X["a"] + sigma * rng.normal(size=len(X)))
    model = RBFRegressor().fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)
    far = 2 * draw(300, 1)[1]
    assert model.predict(far).min() >= 0 and model.predict_interval(far).min() >= 0


@pytest.mark.parametrize("skewed", [False, True])
def test_a_mistyped_target_moves_no_other_row_and_heads_the_suspects(skewed):
    rng, X = draw(500)
    noise = X["a"] + 0.3 * rng.normal(size=len(X))
    y = np.exp(5 + noise) if skewed else 100 + 10 * noise
    clean = RBFRegressor().fit(X, y).predict(X)
    with pytest.warns(RBFlowWarning, match=r"1 target\(s\) look mistyped"):
        model = RBFRegressor().fit(X, y.mask(y.index == 7, 1000 * y))
    assert np.abs(model.predict(X) - clean).mean() < 0.06 * y.std()
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)
    assert model.suspects(1)["index"].tolist() == [7]


def test_costs_give_the_quantiles_of_skewed_noise():
    rng, X = draw(8000)
    y = 3 * X["a"] + rng.lognormal(size=len(X))
    model = RBFRegressor().fit(X[:1500], y[:1500])
    for level in 0.1, 0.5, 0.75:
        found = model.decide(X[1500:], costs={"under": level, "over": 1 - level})["prediction"]
        assert (y[1500:] <= found).mean() == pytest.approx(level, abs=0.03)

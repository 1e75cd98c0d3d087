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


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("marked_by", ["seats", "plan"])
def test_a_few_large_targets_that_their_inputs_explain_are_learned(marked_by, sign):
    rng, X = draw(400)
    large = np.arange(400) < {"seats": 3, "plan": 2}[marked_by]
    seats = np.where(large, rng.integers(990, 1010, 400), rng.integers(1, 6, 400))
    X[marked_by] = seats if marked_by == "seats" else np.where(large, "enterprise", "basic")
    y = sign * (50 * seats + rng.normal(0, 3, 400))
    found = RBFRegressor().fit(X, y).predict(X)
    np.testing.assert_allclose(found[large], y[large], rtol=0.05)
    assert found[~large].mean() == pytest.approx(y[~large].mean(), abs=40)


def test_quantiles_follow_a_prediction_that_was_raised_to_meet_the_total():
    rng = np.random.default_rng(4)
    X, new = (pd.DataFrame({"a": rng.normal(size=n), "b": rng.normal(size=n)}) for n in (800, 3000))
    y, truth = (np.exp(5 + rows["a"] + rng.normal(0, 1.5, len(rows))) for rows in (X, new))
    found = RBFRegressor().fit(X, y).decide(new, costs={"under": 1, "over": 1})["prediction"]
    assert (truth <= found).mean() == pytest.approx(0.5, abs=0.06)

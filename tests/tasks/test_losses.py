import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from rbflow import RBFlowError, RBFRegressor, load
from rbflow.export import export_onnx
from rbflow.settings import TrainSettings
from rbflow.tasks.losses import LOSSES

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

KINDS = {kind.name: kind for kind in LOSSES}
QUICK = {"n_centers": 16, "epochs": 20}


def policies(seed, rows=1200):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((rows, 3)), columns=["age", "power", "years"])
    rate = np.exp(1 - 2 * X["age"] + 1.5 * X["power"]).to_numpy()
    X.loc[0, "years"] = 0
    return X, rng.poisson(rate * X["years"]).astype(float), rate


def amounts(seed, rows=1200):
    X, _, rate = policies(seed, rows)
    return X, rate * np.random.default_rng(seed + 9).lognormal(0, 0.6, rows)


@pytest.mark.parametrize("name", ["poisson", "gamma", "tweedie", "quantile"])
def test_a_loss_is_scikit_learns_up_to_a_factor(name):
    y, other = (amounts(seed, 50)[1] for seed in (0, 1))
    y[:5] *= name == "gamma"
    loss = KINDS[name].fit(y, TrainSettings(quantile=0.8, tweedie_power=1.3))
    outputs, errors = torch.tensor(loss.link(other))[:, None], loss.errors(y, other)
    np.testing.assert_allclose(loss.inverse_link(outputs), other)
    power = {"poisson": 1, "gamma": 2, "tweedie": 1.3}.get(name)
    pinball = mean_pinball_loss(y, other, alpha=0.8)
    expected = mean_tweedie_deviance(y, other, power=power) if power else pinball
    assert errors.mean() == pytest.approx(expected)
    own = loss(outputs, torch.tensor(y)).numpy()
    np.testing.assert_allclose(own / own.sum(), errors / errors.sum(), atol=1e-12)


@pytest.fixture(scope="module")
def claims():
    return RBFRegressor(exposure="Years", **QUICK).fit(*policies(0)[:2])


def test_an_exposure_multiplies_the_prediction_and_totals_are_right(claims):
    (X, y, _), (new, _, rate) = policies(0), policies(1)
    assert claims.choice_["loss"] == "poisson"
    assert claims.predict(X).sum() == pytest.approx(y.sum(), rel=1e-4)
    yearly = claims.predict(new.assign(years=1))
    assert np.abs(np.log(yearly / rate)).mean() < 0.15
    for years in 0, 1e-3, 10, 1000:
        found = claims.predict(new.assign(years=years))
        np.testing.assert_allclose(found, years * yearly, rtol=1e-6, atol=1e-30)
    assert claims.decide(new.assign(years=10))["is_novel"].mean() < 0.1


def test_intervals_grow_with_an_exposure_beyond_training_which_is_no_reason(claims):
    X, _, rate = policies(1, 400)
    low, high = claims.predict_interval(X.assign(years=20)).T
    y = np.random.default_rng(0).poisson(20 * rate)
    assert np.mean((low <= y) & (y <= high)) > 0.88
    assert "years" not in claims.reasons(X[:20].assign(years=1)).to_numpy()


def test_explanations_sum_in_the_targets_units(claims):
    rows = policies(1)[0][:6]
    predicted = claims.predict(rows)
    for why, number in zip(claims.explain(rows, top=16), predicted, strict=True):
        assert why.bias + sum(r.share for r in why.reasons) == pytest.approx(number, abs=1e-9)
    np.testing.assert_allclose(claims.contributions(rows).sum(axis=1), predicted, atol=1e-9)


def test_onnx_takes_the_exposure_and_refuses_a_missing_one(claims, tmp_path):
    export_onnx(claims.model_, tmp_path / "m.onnx")
    session, X = onnxruntime.InferenceSession(tmp_path / "m.onnx"), policies(1)[0].to_numpy()
    feed = {"numbers": X[:, :2].copy(), "exposure": X[:, 2:].copy()}
    np.testing.assert_allclose(session.run(None, feed)[0], claims.predict(X), 1e-5, 1e-30)
    feed["exposure"][3] = np.nan
    with pytest.raises(Exception, match="exposure is missing"):
        session.run(None, feed)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "missing"), (-0.5, "-0.5")])
def test_a_bad_exposure_is_an_error_with_its_row(claims, value, word):
    X, y, _ = policies(0, 50)
    X.loc[17, "years"] = value
    for call in claims.predict, lambda X: RBFRegressor(exposure="years").fit(X, y):
        with pytest.raises(RBFlowError, match=f"'years' is {word} in row 17"):
            call(X)


@pytest.mark.parametrize(
    ("options", "first", "message"),
    [
        ({"loss": "poisson"}, -1, "0 or more.*Row 0 has -1"),
        ({"loss": "gamma"}, 0, "above 0.*Row 0 has 0"),
        ({"exposure": "years"}, 2, "Row 0 has a target above 0 and an exposure of 0"),
        ({"exposure": "years", "loss": "quantile"}, 0, "needs a log link"),
        ({"loss": "gamma", "quantile": 0.9}, 1, "takes no quantile"),
        ({"loss": "poison"}, 1, "Did you mean 'poisson'"),
        ({"loss": "poisson", "recipe": "solved"}, 1, "rules out"),
    ],
)
def test_targets_and_settings_that_a_loss_cannot_take(options, first, message):
    X, y = amounts(0, 50)
    with pytest.raises(RBFlowError, match=message):
        RBFRegressor(**options).fit(X, np.r_[first, y[1:]])


def test_auto_takes_the_log_link_for_skewed_amounts_and_lets_go_of_it(tmp_path):
    model, (X, y) = RBFRegressor(**QUICK).fit(*amounts(0)), amounts(1, 4000)
    assert model.choice_["loss"] == "poisson"
    (low, high), predicted = model.predict_interval(X).T, model.predict(X)
    assert np.mean(y < low) == pytest.approx(0.05, abs=0.025)
    assert np.mean(y > high) == pytest.approx(0.05, abs=0.025)
    assert np.median((high - predicted) / (predicted - low)) > 1.4
    model.save(tmp_path)
    assert load(tmp_path).add(X[:1], [-0.5]).choice_["loss"] == "squared_error"


@pytest.mark.parametrize("level", [0.1, 0.9])
def test_a_quantile_covers_its_share_of_small_and_of_large_targets(level):
    model, (X, y) = RBFRegressor(quantile=level, **QUICK).fit(*amounts(0)), amounts(1, 6000)
    under = y <= model.predict(X)
    assert under.mean() == pytest.approx(level, abs=0.025)
    assert under[X["age"] < 0.4].mean() == pytest.approx(level, abs=0.05)

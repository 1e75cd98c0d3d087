import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import RBFInterpolator

from rbflow import RBFlowError, RBFlowWarning, RBFRegressor, load
from rbflow.nn import KERNELS, METRICS

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"area": RNG.uniform(30, 200, 700).round(1), "town": RNG.choice(["a", "b"], 700)}
)
PRICES = (
    ROWS["area"] * np.where(ROWS["town"] == "a", 1000, 2500) * RNG.normal(1, 0.05, 700)
).round()
X, Y, X_TEST, Y_TEST = ROWS[:400], PRICES[:400], ROWS[400:], PRICES[400:]
QUICK = {"recipe": "exemplar", "epochs": 20, "n_centers": 24}


@pytest.fixture(scope="module")
def model():
    return RBFRegressor(**QUICK).fit(X, Y)


def test_the_defaults_come_near_the_noise():
    assert RBFRegressor().fit(X[:150], Y[:150]).score(X_TEST, Y_TEST) > 0.98


@pytest.mark.parametrize(
    "options",
    [
        *({"kernel": kernel, "refine": True} for kernel in KERNELS),
        *({"metric": metric, "refine": True} for metric in METRICS),
        {"refine": False},
        {"solve": False},
        {"n_layers": 2},
    ],
    ids=str,
)
def test_every_kernel_metric_and_phase_learns_a_number(options):
    assert RBFRegressor(16, n_folds=0, **options).fit(X, Y).score(X_TEST, Y_TEST) > 0.85


@pytest.mark.parametrize(
    ("kernel", "epsilon"), [("gaussian", 2 / 2**0.5), ("inverse_quadratic", 2), ("linear", 2)]
)
def test_with_a_center_on_every_point_and_no_ridge_it_interpolates(kernel, epsilon):
    points = RNG.uniform(-2, 2, (60, 2)).astype(np.float32).astype(float)
    x, y = points[:20], np.sin(points[:20]).sum(1)
    options = {"width": 0.5, "ridge": 0, "refine": False, "n_folds": 0, "scaling": "none"}
    model = RBFRegressor(20, kernel, "euclidean", **options).fit(x, y)
    expected = RBFInterpolator(x, y, kernel=kernel, epsilon=epsilon, degree=0)(points)
    np.testing.assert_allclose(model.predict(x), y, atol=1e-5)
    np.testing.assert_allclose(model.predict(points), expected, atol=1e-4)


def test_an_explanation_is_a_weighted_mean_in_the_targets_units(model):
    for why, price in zip(model.explain(X_TEST[:5], 24), model.predict(X_TEST[:5]), strict=True):
        assert why.label == why.lead == pytest.approx(price)
        assert why.bias == pytest.approx(model.predict(X).mean())
        assert sum(r.weight * r.output for r in why.reasons) == pytest.approx(price)
        assert sum(r.share for r in why.reasons) + why.bias == pytest.approx(price)
        assert all(r.prototype.label == Y[r.prototype.row] for r in why.reasons)


def test_one_wild_target_hardly_matters_and_leads_the_suspects(model):
    clean, model = model, RBFRegressor(**QUICK).fit(X, Y.mask(Y.index == 7, 1e12))
    assert model.score(X_TEST, Y_TEST) > 0.95
    assert model.suspects(1)["index"].tolist() == [7]
    usual, wide = (np.diff(one.predict_interval(X_TEST)).mean() for one in (clean, model))
    assert wide < 1.5 * usual


def test_mostly_zeros_keep_their_mean_and_no_interval_goes_below_zero():
    claims = PRICES.where(ROWS["area"] > 185, 0)
    model = RBFRegressor(**QUICK).fit(X, claims[:400])
    assert model.predict(X_TEST).mean() == pytest.approx(claims[400:].mean(), rel=0.25)
    assert (model.predict_interval(X_TEST)[:, 0] >= model.predict(X_TEST).clip(max=0)).all()


def test_a_target_as_people_write_it_is_the_same_target(model):
    written = pd.concat([Y.map("${:,.0f}".format), pd.Series(["NA", None], [900, 901])])
    with pytest.warns(RBFlowWarning, match="Left out 2 row.*position 400"):
        same = RBFRegressor(**QUICK).fit(ROWS[:402], written)
    assert (same.predict(X_TEST) == model.predict(X_TEST)).all()
    assert same.score(X, written[:400]) == model.score(X, Y)


@pytest.mark.parametrize(
    ("options", "cell", "message"),
    [
        ({}, "sold", "Row 7.*'sold' is not a number"),
        ({}, np.inf, "Row 7.*is infinite"),
        ({"class_weight": "balanced"}, 1, "is for classes"),
        ({"recipe": "discriminant"}, 1, "has only exemplar"),
    ],
)
def test_bad_input_is_named(options, cell, message):
    with pytest.raises(RBFlowError, match=message):
        RBFRegressor(**options).fit(X, Y.astype(object).mask(Y.index == 7, cell))


def test_beyond_the_training_range_it_stays_flat_and_is_flagged(tmp_path):
    wide = X.join(pd.DataFrame(RNG.normal(size=(400, 20))).add_prefix("noise "))
    model = RBFRegressor(**QUICK).fit(wide[:300], Y[:300])
    model.save(tmp_path, examples=False)
    edge, beyond = (wide[300:].assign(area=area) for area in (200, 215))
    np.testing.assert_allclose(model.predict(beyond), model.predict(edge))
    for one in model, load(tmp_path):
        assert one.decide(wide[300:])["is_novel"].mean() < 0.12
        assert one.decide(wide[300:].assign(area=245))["is_novel"].all()


def test_a_loaded_regressor_answers_identically(model, tmp_path):
    model.save(tmp_path)
    loaded = load(tmp_path)
    assert isinstance(loaded, RBFRegressor)
    pd.testing.assert_frame_equal(*(m.decide(X_TEST, coverage=0.7) for m in (loaded, model)))
    assert loaded.explain(X_TEST[:2]) == model.explain(X_TEST[:2])

"""What a user is told about the data, and that clean data is met with silence."""

import warnings

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFlowWarning, RBFRegressor
from rbflow.findings import collected, report

RNG, N = np.random.default_rng(0), 300
X = pd.DataFrame(
    {
        "income": np.where(RNG.random(N) < 0.08, np.nan, RNG.normal(100, 20, N)),
        "age": RNG.integers(20, 70, N),
        "debt": RNG.normal(5, 1, N),
        "home": RNG.choice(["rent", "own"], N),
    }
)
Y = np.where(X["age"] + RNG.normal(0, 9, N) > 45, "Good", "Bad")
QUICK = {"n_centers": 8, "refine": False, "n_folds": 2}


@pytest.fixture(scope="module")
def model():
    with warnings.catch_warnings(action="error"):
        return RBFClassifier(**QUICK).fit(X, Y)


def test_a_finding_is_a_warning_at_the_callers_line_unless_someone_listens():
    with pytest.warns(RBFlowWarning, match="Set aside 'id' as ids") as caught:
        RBFClassifier(**QUICK).fit(X.assign(id=range(N)), Y)
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"), collected() as found:
        report("once", "once")
    assert found == ["once"]


@pytest.mark.parametrize(
    ("table", "y", "options", "message"),
    [
        (X.assign(outcome=Y == "Good"), Y, {}, "'outcome' alone gives the label away"),
        (X, np.where(np.arange(N) < 9, "Good.", Y), {}, "'Good', 'Good.' differ only"),
        (X.assign(debt=np.where(np.arange(N) < 20, -9999, X["debt"])), Y, {}, "rows have -9999"),
        (X, Y, {"class_weight": {"good": 2}}, "not a class .* Did you mean 'Good'"),
    ],
)
def test_fitting_tells_of(table, y, options, message):
    with pytest.warns(RBFlowWarning, match=message):
        RBFClassifier(**QUICK, **options).fit(table, y)


def test_a_regressor_tells_of_a_leak():
    with pytest.warns(RBFlowWarning, match="'debt' alone gives the target away"):
        RBFRegressor(**QUICK).fit(X, X["debt"] ** 2)


def test_ordinary_rows_are_predicted_in_silence(model):
    with warnings.catch_warnings(action="error"):
        model.decide(X)
        model.explain(X[X["income"].isna()][:1])


@pytest.mark.parametrize(
    "method", ["predict", "predict_proba", "decide", "novelty", "similar", "predict_set", "explain"]
)
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"home": "boat"}, "in 20 rows, column 'home' holds a category .* 'boat'"),
        ({"income": np.nan}, "'income' is missing in 20 of 20 rows, against [5-9]%"),
        ({"home": None}, "'home' is missing in 20 of 20 rows, against 0%"),
        ({"debt": X["debt"][:20] * 1000}, "'debt' lie beyond their range"),
    ],
)
def test_predicting_tells_of(model, method, change, message):
    with pytest.warns(RBFlowWarning, match=message):
        getattr(model, method)(X[:20].assign(**change))


@pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")
def test_blank_rows_and_unseen_categories_are_novel(model):
    for odd in X[:30].assign(home="boat"), X[:30].assign(**dict.fromkeys(X, np.nan)):
        assert model.decide(odd)["is_novel"].all() and model.explain(odd[:1])[0].is_novel
    assert model.decide(X.assign(income=np.nan))["is_novel"].mean() < 0.5


@pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")
def test_a_new_category_is_ordinary_in_a_column_of_many_rare_ones():
    towns = X.assign(town=[f"t{n}" for n in RNG.zipf(1.4, N)])
    model = RBFClassifier(**QUICK).fit(towns, Y)
    assert model.decide(towns.assign(town="elsewhere"))["is_novel"].mean() < 0.3

import pickle

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFlowError, RBFlowWarning, RBFRegressor, load
from rbflow.model.costs import Costs
from rbflow.tasks import Classification

RNG, QUICK = np.random.default_rng(0), {"n_centers": 10, "refine": False, "n_folds": 3}
X = RNG.normal(size=(3000, 2))
Y = np.where(RNG.random(3000) < 1 / (1 + np.exp(1.3 - 1.5 * X[:, 0])), "bad", "good")


@pytest.fixture(scope="module")
def model():
    return RBFClassifier(**QUICK).fit(X[:1000], Y[:1000])


@pytest.mark.parametrize("seed", range(5))
def test_the_answer_has_the_least_expected_cost_under_any_matrix(seed):
    rng = np.random.default_rng(seed)
    matrix, p = rng.random((4, 4)) + 1 - np.eye(4), rng.dirichlet(np.ones(4), 200)
    costs, y = Costs.of(Classification(np.arange(4)), matrix), rng.integers(4, size=200)
    best = (p @ matrix).argmin(1)
    assert (costs.merits(np.log(p)).argmax(1) == best).all() and (
        costs.gains(p).argmax(1) == best
    ).all()
    np.testing.assert_allclose(costs.paid(y, best), matrix[y, best])


@pytest.mark.parametrize(
    "costs",
    [
        {"bad": 5},
        {"bad": {"good": 5}, "good": {"bad": 1}},
        {("bad", "good"): 10, ("good", "bad"): 2},
        [[0, 5], [1, 0]],
        pd.DataFrame([[0, 1], [5, 0]], ["good", "bad"], ["good", "bad"]),
    ],
)
def test_costs_of_five_to_one_are_a_threshold_of_a_sixth(model, costs):
    found = model.decide(X, costs=costs, margin=0.05)
    pd.testing.assert_frame_equal(
        found, model.decide(X, threshold=1 / 6, positive="bad", margin=0.05)
    )
    assert (found["label"].isna() == (abs(model.predict_proba(X)[:, 0] - 1 / 6) < 0.05)).all()


@pytest.mark.parametrize("stored", [{"costs": {("bad", "good"): 5}}, {"class_weight": {"bad": 5}}])
def test_weights_and_costs_move_the_decision_and_leave_the_probabilities(model, stored, tmp_path):
    RBFClassifier(**QUICK, **stored).fit(X[:1000], Y[:1000]).save(tmp_path)
    weighed = pickle.loads(pickle.dumps(load(tmp_path)))
    p, expected = (
        weighed.predict_proba(X),
        model.decide(X, threshold=1 / 6, positive="bad")["label"],
    )
    np.testing.assert_array_equal(p, model.predict_proba(X))
    assert p[1000:, 0].mean() == pytest.approx((Y[1000:] == "bad").mean(), abs=0.03)
    assert weighed.predict(X).tolist() == weighed.decide(X)["label"].tolist() == expected.tolist()
    assert [why.label for why in weighed.explain(X[:60])] == expected[:60].tolist()


def test_an_explanation_follows_a_threshold_or_a_label(model):
    rule = {"threshold": 1 / 6, "positive": "bad"}
    decided, found = model.decide(X[:60], **rule), model.explain(X[:60], **rule)
    assert (
        [why.label for why in found] == decided["label"].tolist() != model.predict(X[:60]).tolist()
    )
    np.testing.assert_allclose([why.confidence for why in found], decided["confidence"])
    p = model.predict_proba(X[:60])
    leads = [why.lead for why in model.explain(X[:60], label="bad")]
    np.testing.assert_allclose(leads, np.log(p[:, 0] / p[:, 1]))


def test_a_minimum_confidence_beside_a_threshold_is_warned_of(model):
    with pytest.warns(RBFlowWarning, match="Use a margin instead"):
        model.decide(X[:5], threshold=0.2, min_confidence=0.6)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"costs": {"bda": 5}}, "Did you mean 'bad'"),
        ({"costs": {"bad": -1}}, "must be 0 or more"),
        ({"costs": [1, 5]}, "a row for each true class"),
        ({"costs": {"bad": 0, "good": 0}}, "no mistake costs more"),
        ({"costs": {"bad": 5}, "threshold": 0.2}, "not both"),
        ({"margin": 2}, "between 0 and 1"),
    ],
)
def test_bad_rules_are_named(model, rules, message):
    with pytest.raises(RBFlowError, match=message):
        model.decide(X[:2], **rules)


def test_a_number_leans_to_the_quantile_of_least_cost():
    y = X[:, 0] + RNG.normal(size=3000)
    regressor = RBFRegressor(**QUICK).fit(X[:1000], y[:1000])
    leaning = regressor.decide(X[1000:], costs={"under": 3, "over": 1})["prediction"]
    assert (y[1000:] < leaning).mean() == pytest.approx(0.75, abs=0.04)

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

from rbflow import RBFClassifier, RBFlowError, RBFRegressor
from rbflow.inspection import adverse
from rbflow.inspection.contributions import contributions
from rbflow.inspection.quantities import code_of_interest
from rbflow.inspection.reasons import ReasonFinder
from rbflow.model.costs import Costs
from rbflow.nn import shapley
from rbflow.nn.base import Additive

pytestmark = pytest.mark.filterwarnings("ignore:.*(gives the target away|centers stand in)")


def reasons(model, X, label=None, top=4):
    return ReasonFinder(model, label).reasons(X, top).frame()


def stacked(found):
    """A line for each reason that was given."""
    table = pd.wide_to_long(
        found.reset_index(names="row"), ["reason", "value", "amount"], "row", "rank", "_"
    )
    return table.dropna(subset="reason").reset_index()


@cache
def lender():
    """Of nine numbers, of which the first two matter, and one category."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 9)).round(2)).add_prefix("x")
    X = X.assign(x0=rng.lognormal(0, 1.2, 400).round(2), kind=rng.choice(["a", "b"], 400))
    risk = X["x1"] - np.log(X["x0"]) + rng.normal(size=400)
    y = np.where(risk > risk.quantile(0.55), "bad", "good")
    return RBFClassifier(recipe="exemplar", epochs=10, n_folds=2).fit(X, y), X


def test_single_walks_add_up_to_the_sampled_values():
    rng = np.random.default_rng(0)
    others, own = torch.from_numpy(rng.normal(size=(5, 4, 3))), torch.tensor(np.eye(4, 3))
    orders = torch.from_numpy(rng.random((5, 1, 4)).argsort(2))

    def value(sums):
        return sums.prod(1).tanh()

    gains = shapley.all_gains(value, others, orders[:, 0])(own)
    torch.testing.assert_close(
        gains.sum(0), shapley.sampled(value, others.sum(1), own - others, orders)
    )
    for j in range(4):
        torch.testing.assert_close(shapley.column_gains(value, others, orders, j)(own), gains[:, j])


def test_they_are_the_largest_adverse_contributions_with_their_cells(known, any_model):
    X, label = known.draw(15, 5), "mid" if any_model.task.has_classes else None
    found, truth = reasons(any_model, X, label), contributions(any_model, X, label).frame()
    assert found.index.equals(X.index) and found.attrs["label"] == label
    assert list(found)[:4] == ["reason_1", "value_1", "amount_1", "reason_2"]
    truth, given = truth.drop(columns="base"), stacked(found)
    near = 0.15 * truth.sum(axis=1).std()
    for one in given.itertuples():
        assert truth.at[one.row, one.reason] > 0
        assert one.amount == pytest.approx(truth.at[one.row, one.reason], abs=near)
        cell = X.at[one.row, one.reason]
        assert one.value == cell or (pd.isna(cell) and pd.isna(one.value))
    amounts = found.filter(like="amount").fillna(0).to_numpy()
    assert (np.diff(amounts) <= 0).all() and (amounts[:, -1] == 0).any()
    assert amounts == pytest.approx(-np.sort(-truth.clip(lower=0))[:, :4], abs=near)


def ruled(X, examples, head):
    """A model of the table X, whose network is `head` of the standardised columns."""
    options = {"recipe": "exemplar", "epochs": 1, "n_folds": 0, "scaling": "zscore"}
    model = RBFRegressor(**options).fit(X, -X.iloc[:, 0]).model_
    model = model if examples else model.without_examples()
    form = Additive(lambda x: x.double().diag_embed(), lambda z: head(z)[:, None], X.shape[1])
    model.network.additive = lambda quick=False: form
    model.network.scores = lambda x: form.head(x.double())
    return model


@pytest.mark.parametrize(("columns", "examples"), [(6, True), (10, True), (10, False)])
def test_sampling_makes_no_helpful_or_idle_column_a_reason(columns, examples):
    """Three columns act only together, so that a few walks often give the wrong sign."""
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, columns))).add_prefix("x")
    model = ruled(X, examples, lambda z: z[:, :3].prod(1).tanh() + z[:, 3] / 4)
    given, truth = stacked(reasons(model, X[:80], top=10)), contributions(model, X[:80]).table
    assert set(given["reason"]) == {"x0", "x1", "x2", "x3"}
    assert min(truth.at[one.row, one.reason] for one in given.itertuples()) > 0


def test_a_rows_reasons_depend_on_neither_the_other_rows_nor_their_number(monkeypatch):
    estimator, X = lender()
    X = X[:12].assign(x2=[1e15, *X["x2"][1:12]]).set_axis([7] * 12)
    found = estimator.reasons(X, top=12)
    assert found["reason_11"].isna().all() and found["reason_1"].notna().any()
    monkeypatch.setattr(adverse, "TERMS", 1)
    some = estimator.reasons(X[:4:-1], top=2)
    pd.testing.assert_frame_equal(some, found.iloc[:4:-1, :6], rtol=1e-9)


@pytest.mark.parametrize("examples", [True, False])
def test_an_income_above_the_median_is_no_reason_where_income_lowers_the_risk(examples):
    """The risk is linear in a skewed income, so its contribution is adverse up to the mean."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.lognormal(4, 1, 300).round(), "unused": rng.normal(size=300)})
    model = ruled(X, examples, lambda z: -z[:, 0])
    usual = X["income"].median()
    rows = X[:3].assign(income=[0.8 * usual, 1.15 * usual, 100 * usual])
    assert (contributions(model, rows).table["income"] > 0).tolist() == [True, True, False]
    found = reasons(model, rows)
    assert found["reason_1"].tolist() == ["income", None, None] and found["reason_2"].isna().all()


def test_they_speak_of_the_class_of_interest():
    estimator, X = lender()
    model, row = estimator.model_, X[:1].assign(x0=0.1, x1=-2)
    assert estimator.reasons(row).loc[0, "reason_1"] == "x0"
    assert estimator.reasons(row, "good").loc[0, "reason_1"] == "x1"
    costly = replace(model, costs=Costs.of(model.task, {"good": 5, "bad": 1}))
    assert reasons(costly, row).attrs["label"] == "good"
    for named, label in (None, "good"), ("bad", "bad"):
        provenance = replace(model.provenance, parameters={"class_of_interest": named})
        assert reasons(replace(costly, provenance=provenance), row).attrs["label"] == label


def test_the_rarest_class_is_known_without_examples(known):
    for model in lender()[0].model_, known.fit(2), known.fit(3, "refined"):
        rarest, bare = (
            np.bincount(model.examples.labels).argmin(),
            model.without_examples(check=False),
        )
        assert code_of_interest(model) == code_of_interest(bare) == rarest
    # Most rows are nearest to a center of the rarer class, but only half of those are of it.
    summary = replace(
        bare.summary,
        center_labels=np.array([0, 1]),
        support=np.array([60, 40]),
        outcomes=np.array([0.5, 1]),
    )
    assert code_of_interest(replace(known.fit(2), stored_examples=None, summary=summary)) == 0


def test_the_answer_counts_the_first_reasons():
    estimator, X = lender()
    rows = X[:3].assign(x0=[0.05, 0.05, 9], x1=[-1, -1, 3])
    answer = ReasonFinder(estimator.model_).reasons(rows)
    assert [(bar.name, bar.value) for bar in answer.chart().bars] == [("x0", 2), ("x1", 1)]
    assert answer.text()[0] == "What most raises log-odds of bad in 3 rows."


def test_a_question_that_has_no_answer_is_refused(known, shades):
    estimator, X = lender()
    for options, message in [
        ({"top": 0}, "above 0"),
        ({"top": 2.5}, "whole number"),
        ({"top": 10**9}, "uses 10 columns"),
        ({"label": "bda"}, "no class 'bda'"),
    ]:
        with pytest.raises(RBFlowError, match=message):
            estimator.reasons(X[:1], **options)
    with pytest.raises(RBFlowError, match="predicts numbers"):
        ReasonFinder(known.fit(), "bad")
    with pytest.raises(RBFlowError, match="takes images"):
        ReasonFinder(shades[0])

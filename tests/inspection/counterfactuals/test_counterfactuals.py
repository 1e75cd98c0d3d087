from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFlowError, RBFRegressor
from rbflow.findings import collected
from rbflow.inspection.counterfactuals import counterfactual
from rbflow.model.costs import Costs

pytestmark = pytest.mark.filterwarnings("ignore:.*gives the target away")


def changes(X, found):
    return (found != X) & ~(X.isna() & found.isna())


def test_results_are_possible_rows_that_reach_the_goal(known, any_model):
    X, training = known.draw(12, 5), known.draw(800, 0)
    to = (5.0, 5.2) if any_model.task.n_outputs == 1 else "mid"
    for model in any_model, any_model.without_examples(check=False):
        found = counterfactual(model, X, to)
        assert found.index.equals(X.index) and found.dtypes.equals(X.dtypes)
        before, after = (pd.Series(model.predict(rows), X.index) for rows in (X, found))
        there = (lambda p: p == to) if to == "mid" else (lambda p: p.between(*to))
        assert there(after).all()
        changed = changes(X, found)
        assert changed.any(axis=1).equals(~there(before)) and not changed["id"].any()
        assert changed.sum(axis=1).mean() < 1.6
        assert not (changed & found.isna()).any(axis=None)
        assert (model.novelty(found) <= model.novelty(X).clip(model.detector.threshold)).all()
        assert found["city"].isin(training["city"]).all()
        for name in "income", "twin", "children", "debt", "since":
            assert found[name][changed[name]].between(*training[name].agg(["min", "max"])).all()
        for name, places in ("income", 2), ("twin", 1), ("debt", 0):
            assert found[name].equals(found[name].round(places))
        assert found["since"].equals(found["since"].dt.normalize())


@pytest.mark.parametrize("rise", [0.5, -0.5])
def test_a_move_is_no_longer_than_the_rule_needs(known, rise):
    model, X = known.fit(), known.draw(1, 5).assign(income=50.0, twin=50.0)
    goal = model.predict(X)[0] + rise
    found = counterfactual(model, X, goal, vary="Income")
    assert changes(X, found).sum().to_dict() == dict.fromkeys(X, 0) | {"income": 1}
    assert found["income"].item() == pytest.approx(50 + 10 * rise, abs=1.5)
    assert 0 <= (model.predict(found)[0] - goal) / rise < 0.03


def test_several_columns_change_where_one_cannot_do(known):
    X = known.draw(1, 5).assign(income=50.0, twin=50.0, city="Bath", children=4)
    model = known.fit()
    found = counterfactual(model, X, model.predict(X)[0] + 3.75, ["city", "children", "twin"])
    assert found[["city", "children", "twin"]].iloc[0].tolist() == ["York", 2, 50]


def test_the_label_is_the_models_decision_under_its_costs(known):
    plain, X = known.fit(2), known.draw(10, 5)
    wary = replace(plain, costs=Costs.of(plain.task, {"low": 9}))
    found = counterfactual(wary, X, "mid")
    assert plain.predict_proba(found)[:, 1].min() > 0.9


def test_rows_without_one_are_empty_and_reported_once(known):
    model, X = known.fit(2), known.draw(3, 5).assign(income=[11.0, 88, 12], twin=[11.0, 88, 12])
    with collected() as findings:
        found = counterfactual(model, X, "mid", vary=["since"])
    assert found.isna().all(axis=1).tolist() == [True, False, True]
    assert found["id"].iloc[1] == X["id"].iloc[1]
    assert len(findings) == 1 and "for 2 of 3 rows" in findings[0] and "no change" in findings[0]
    with collected() as findings:  # An income far from its twin is novel.
        assert (
            counterfactual(model, X[:1].assign(children=4), "mid", "income").isna().all(axis=None)
        )
    assert "unlike the training data" in findings[0]


ODD = {
    "decimal comma": lambda v: pd.Series([f"{x + 0.25:.2f}".replace(".", ",") for x in v]),
    "unit": lambda v: pd.Series([f"{x} mm" for x in v]),
    "clock": lambda v: pd.Series([f"{x}:30:00" for x in v]),
    "timedelta": lambda v: pd.Series(pd.to_timedelta(v, "h")),
    "date text": lambda v: pd.Series([f"2021-03-{x + 1:02}" for x in v]),
    "zoned": lambda v: pd.Series(
        pd.Timestamp("2021-03-01", tz="Asia/Tokyo") + pd.to_timedelta(v, "D")
    ),
    "float32": lambda v: pd.Series(v / 7, dtype="float32"),
    "nullable": lambda v: pd.Series(v, dtype="Int8"),
    "boolean": lambda v: pd.Series(v > 9),
    "categorical": lambda v: pd.Series(np.where(v > 9, "big", "small"), dtype="category"),
}


@pytest.mark.parametrize("kind", ODD)
def test_a_changed_cell_is_written_as_its_column_is(kind):
    v = np.arange(80) % 20
    X = pd.DataFrame({"x": ODD[kind](v)})
    model = RBFRegressor(recipe="solved").fit(X, v).model_
    found = counterfactual(model, X[:2], 12)
    assert found.dtypes.equals(X.dtypes) and (model.predict(found) >= 12).all()


def test_an_array_gives_a_frame_and_a_pool_is_never_the_answer():
    kinds = ["usual"] * 100 + [f"odd {i}" for i in range(10)] + [None] * 10
    X = np.array([kinds, np.arange(120) % 3], object).T
    model = RBFRegressor(recipe="solved").fit(X, np.arange(120.0) // 100).model_
    assert counterfactual(model, X[100:101], 0.2).to_numpy().tolist() == [["usual", 1]]
    with collected():
        assert counterfactual(model, X[:1], 0.8).isna().all(axis=None)


def test_bad_questions_are_refused(known, shades):
    for model, arguments, message in [
        (known.fit(), ["high"], "a number to reach"),
        (known.fit(), [(3, 2)], "low below high"),
        (known.fit(), [None], "a number to reach"),
        (known.fit(), [3, ["id"]], "no column that the model uses"),
        (known.fit(2), ["mid", ["cty"]], "Did you mean 'city'"),
        (known.fit(2), ["top"], "no class 'top'"),
        (shades[0], [1], "takes images"),
    ]:
        with pytest.raises(RBFlowError, match=message):
            counterfactual(model, known.draw(1, 5), *arguments)

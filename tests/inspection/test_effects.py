import numpy as np
import pandas as pd
import pytest

from rbflow import RBFlowError, RBFRegressor
from rbflow.inspection.effects import effect

pytestmark = pytest.mark.filterwarnings("ignore:.*gives the target away")


@pytest.mark.parametrize("recipe", ["exemplar", "solved"])
def test_curves_follow_the_rule_and_not_a_correlated_column(known, recipe):
    model, X = known.fit(0, recipe), known.draw(800, 0)
    income = effect(model, "Income").frame()
    assert income["effect"].tolist() == pytest.approx((income["value"] - 50) / 10, abs=0.4)
    assert income["value"].isin(X["income"]).all()
    assert effect(model, "twin").frame()["effect"].abs().max() < 0.4
    children = effect(model, "children").frame()
    assert children["value"].tolist() == [0, 1, 2, 3, 4] and children["value"].dtype.kind == "i"
    assert children["effect"].tolist() == pytest.approx([1, 0.5, 0, -0.5, -1], abs=0.15)
    assert children["share"].tolist() == X["children"].value_counts(True).sort_index().tolist()
    city = effect(model, "city").frame().set_index("value")["effect"].to_dict()
    assert city == pytest.approx({"Bath": -1.4, "Leeds": -0.4, "York": 1.6}, abs=0.15)
    debt = effect(model, "debt").frame()
    assert debt["value"].isna().tolist() == [False] * (len(debt) - 1) + [True]
    assert debt["effect"].tolist() == pytest.approx([0.4] * (len(debt) - 1) + [-1.6], abs=0.2)
    since = effect(model, "since").frame()
    assert since["value"].isin(X["since"]).all()
    assert np.ptp(since["effect"]) == pytest.approx(1, abs=0.25)


def test_a_curve_is_centred_and_its_shares_add_up(any_model):
    label = "top" if any_model.task.n_outputs == 3 else None
    for model in any_model, any_model.without_examples(check=False):
        for name in "children", "city":
            curve = effect(model, name, label).frame()
            assert curve["effect"] @ curve["share"] == pytest.approx(0, abs=1e-6)
        assert effect(model, "debt", label).frame()["share"].sum() == pytest.approx(1)
        income = effect(model, "income", label).frame()
        assert np.corrcoef(income["value"], income["effect"])[0, 1] > 0.9


def test_the_label_sets_the_sign(known):
    model = known.fit(2)
    low, mid = (effect(model, "income", label).frame()["effect"] for label in ("low", "mid"))
    assert mid.equals(effect(model, "income").frame()["effect"])
    assert low.tolist() == pytest.approx((-mid).tolist())


def test_durations_come_back_as_they_are_written():
    minutes = np.random.default_rng(0).integers(60, 600, 200)
    X = pd.DataFrame({"stay": [f"{m // 60}:{m % 60:02}:00" for m in minutes]})
    curve = effect(RBFRegressor(recipe="solved").fit(X, minutes).model_, "stay").frame()
    assert curve["value"].isin(X["stay"]).all()
    assert np.ptp(curve["effect"]) == pytest.approx(np.ptp(minutes), rel=0.05)


def test_what_has_no_curve_is_refused(known, shades):
    for model, arguments, message in [
        (known.fit(), ["id"], "does not use it"),
        (known.fit(), ["incme"], "Did you mean 'income'"),
        (known.fit(), ["income", "top"], "predicts numbers"),
        (known.fit(3, "refined"), ["income"], "'low', 'mid', 'top'"),
        (shades[0], ["income"], "takes images"),
    ]:
        with pytest.raises(RBFlowError, match=message):
            effect(model, *arguments).frame()


def test_a_duration_is_drawn_as_a_line_and_only_a_cycle_keeps_its_ends():
    hours = np.random.default_rng(0).lognormal(5, 1, 600)
    at = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(600) * 1.7, "h")
    X = pd.DataFrame({"wait": pd.to_timedelta((hours * 3600).round(), "s"), "at": at})
    y = np.log(hours) + np.sin(at.hour / 4)
    model = RBFRegressor(recipe="exemplar", epochs=2, n_folds=2).fit(X, y).model_
    whole = effect(model, "wait")
    inner = whole.without_tails()
    assert pd.to_timedelta(inner.table["value"]).max() < X["wait"].quantile(0.98)
    for found in whole, inner:
        chart, values = found.chart(), found.table["value"]
        seconds = pd.to_timedelta(values).dt.total_seconds()
        assert chart.series[0].x.tolist() == pytest.approx(seconds - seconds.min())
        places = dict(zip(chart.series[0].x, values, strict=True))
        assert all(text == places[x] for x, text in chart.x.ticks)
        assert len(chart.x.ticks[-1][1]) > 8
    day = effect(model, "at").pieces[0]
    assert len(day.without_tails().table) == 24 and day.chart().x.ticks[1] == (4, "4 am")

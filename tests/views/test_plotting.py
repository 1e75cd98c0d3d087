import io

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from rbflow import RBFlowError
from rbflow.inspection.curves import Effect
from rbflow.inspection.display.charts import Axis
from rbflow.views.plotting import plot


def drawn(answer):
    axes = plot(answer, Figure().subplots())
    axes.figure.savefig(io.BytesIO(), dpi=20)
    return axes


def widths(axes):
    names = [label.get_text() for label in axes.get_yticklabels()]
    return dict(zip(names, [bar.get_width() for bar in axes.patches], strict=True))


@pytest.mark.parametrize(("model", "target"), [("lender", "Defaulted"), ("assessor", "risk")])
def test_each_answer_is_drawn_with_its_own_numbers(request, model, target, loans):
    model, new = request.getfixturevalue(model), loans[700:].drop(columns=["risk", "Defaulted"])
    y, [why] = loans[target][700:], model.explain(new[:1])
    curve, parts = model.effect("debt"), model.contributions(new[:1])
    scores = model.group_scores(new, y, "region")

    assert widths(drawn(model))["debt"] == model.feature_importances_[0]
    assert widths(drawn(parts))["job"] == parts["job"].iloc[0]
    assert sum(widths(drawn(why)).values()) == pytest.approx(why.lead - why.bias)
    assert sum(widths(drawn(model.prototypes())).values()) == 700
    assert widths(drawn(model.effect("job")))["$casual$"] > 0
    assert list(widths(drawn(model.contributions(new[:5])))) == ["debt", "job", "noise"]
    assert next(iter(widths(drawn(model.drift(new.assign(debt=new["debt"] * 1.3)))))) == "debt"
    np.testing.assert_array_equal(drawn(curve).lines[0].get_xydata(), curve[["value", "effect"]])
    assert drawn(scores).lines[1].get_xdata() == scores["score"][0]
    weak = model.weak_segments(new, y)
    assert len(drawn(weak).lines) == 2 * len(weak)


def test_a_counterfactual_shows_each_change(lender):
    row = pd.DataFrame({"debt": [70.0], "job": "fixed", "noise": 1})
    found = lender.counterfactual(row, to=0, vary=["debt"])

    assert drawn(found).texts[0].get_text() == f"70 → {found['debt'][0]:g}"


def test_without_axes_a_figure_is_made_in_which_users_text_is_no_formula():
    matplotlib.use("agg")
    axes = plot(pd.Series({r"$\nonsense{$": 0.75, "b": 0.25}))

    axes.figure.savefig(io.BytesIO(), dpi=20)
    assert axes.figure.number in pyplot.get_fignums()
    pyplot.close(axes.figure)


def test_anything_else_is_refused(lender, loans):
    with pytest.raises(RBFlowError, match="Cannot plot this DataFrame"):
        plot(loans)
    with pytest.raises(RBFlowError, match="2 explanations"):
        plot(lender.explain(loans[:2]))


def test_a_curve_of_dates_keeps_their_distances():
    days = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-11"])

    table = pd.DataFrame({"value": days, "effect": [0, 1, 2], "share": 1 / 3})
    chart = Effect(table, "day", "sales", ("earlier", "later")).chart()

    assert (chart.series[0].x / 86_400).tolist() == [0, 1, 10]
    assert chart.x.ticks[-1] == (864_000, "2020-01-11")


@pytest.mark.parametrize(
    ("values", "ticks"),
    [([1990, 2010], "1990 1995 2000 2005 2010"), ([0, 4e5], "0 100k 200k 300k 400k")],
)
def test_ticks_are_short(values, ticks):
    assert " ".join(text for _, text in Axis.around("", values).ticks) == ticks

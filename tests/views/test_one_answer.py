"""The terminal, a notebook, a page and a plot all show one typed answer."""

import pickle
import re
from html import unescape

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_wine

from rbflow import RBFClassifier, RBFRegressor, plot
from rbflow.findings import collected
from rbflow.inspection import listings
from rbflow.inspection.contributions import contributions
from rbflow.inspection.counterfactuals.changes import find_changes
from rbflow.inspection.display.answer import FrameAnswer
from rbflow.inspection.display.tables import Table
from rbflow.inspection.drift import drift
from rbflow.inspection.effects import effect
from rbflow.inspection.examples import ExampleIndex
from rbflow.inspection.groups import find_weak_segments, score_groups
from rbflow.inspection.importance import importances
from rbflow.views import terminal
from rbflow.views.report.render import write_page


def words(html):
    return " ".join(unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", html, flags=re.S)).split())


def page_of(why, folder):
    write_page("explanations", folder / "why.html", title="", answers=[why.answer], examples=True)
    return words((folder / "why.html").read_text("utf-8"))


def test_every_view_names_the_column_with_the_largest_contribution_first(tmp_path):
    X, y = load_wine(return_X_y=True, as_frame=True)
    model, new = RBFClassifier(recipe="solved", n_folds=2).fit(X[1::2], y[1::2]), X[::2][::4]
    largest = model.contributions(new).drop(columns="base").abs().idxmax(axis=1)
    found = model.explain(new)

    at_average = [max(w.feature_effects, key=lambda c: abs(w.feature_effects[c])) for w in found]
    assert (largest != at_average).any()  # The other measure, which a notebook once showed.
    for why, column in zip(found, largest, strict=True):
        for shown in words(why._repr_html_()), page_of(why, tmp_path), terminal.text(why.answer):
            assert why.answer.sentence in shown and why.answer.sentence in repr(why)
            table = shown[shown.index("typical row") :]
            assert re.search("|".join(name[:12] for name in X), table)[0] == column[:12]


def test_every_view_keeps_a_timestamps_time(tmp_path):
    rng = np.random.default_rng(0)
    minutes = rng.integers(1, 1440, 200)
    X = pd.DataFrame({"at": pd.Timestamp("2024-03-01") + pd.to_timedelta(minutes, "min")})
    model = RBFRegressor(6, recipe="exemplar", epochs=5, n_folds=2).fit(X, minutes / 60)

    [why] = model.explain(pd.DataFrame({"at": [pd.Timestamp("2024-03-01 14:35")]}))

    for shown in why._repr_html_(), repr(why), page_of(why, tmp_path), terminal.text(why.answer):
        assert "at is 2024-03-01 14:35:00" in shown
    assert re.search(r"median at is 2024-03-01 \d\d:\d\d", model.prototypes()._repr_html_())
    assert re.search(r"2024-03-01 \d\d:\d\d", terminal.text(effect(model.model_, "at")))


@pytest.mark.parametrize(
    ("name", "target", "to"), [("lender", "Defaulted", 1), ("assessor", "risk", 70)]
)
def test_each_answer_says_the_same_everywhere(request, loans, name, target, to):
    estimator, new = request.getfixturevalue(name), loans[700:].drop(columns=["risk", "Defaulted"])
    model, y, index = estimator.model_, loans[target][700:], ExampleIndex(estimator.model_)
    answers = [
        importances(model),
        effect(model, "debt"),
        effect(model, "job"),
        contributions(model, new[:1]),
        find_changes(model, new[:3], to),
        drift(model, [new.assign(debt=new["debt"] * 1.3)]),
        score_groups(model, new, y, "job"),
        find_weak_segments(model, new, y),
        estimator.prototypes(),
        estimator.explain(new[:1])[0].answer,
        listings.suspects(index, 3),
        *listings.similar(index, new[:1], ["a row"], 3),
    ]

    for answer in answers:
        views = words(answer._repr_html_()), " ".join(terminal.text(answer).split())
        for part in answer.text():
            cells = [*part.header, *part.rows[0]] if isinstance(part, Table) else [part]
            for text in (" ".join(cell.split()) for cell in cells if isinstance(cell, str)):
                assert all(text in view for view in views)
        title = plot(answer, Figure().subplots()).get_title("left")
        assert title == answer.chart().title and isinstance(answer.frame(), pd.DataFrame)
        if isinstance(answer, FrameAnswer):
            assert answer.from_frame(answer.frame()).text() == answer.text()


def test_a_filtered_frame_is_plotted_with_its_own_rows(lender):
    rows = pd.DataFrame({"debt": [70.0, 80.0], "job": "fixed", "noise": 1}, [5, 9])
    found = lender.counterfactual(rows, to=0, vary=["debt"])

    axes = plot(found[1:], Figure().subplots())

    assert [label.get_text() for label in axes.get_yticklabels()] == ["row 9: debt"]


def test_a_pickled_explanation_shows_the_same_and_holds_no_model(lender, loans):
    with collected():
        [why] = lender.explain(loans[:1])

    saved = pickle.dumps(why)

    assert pickle.loads(saved)._repr_html_() == why._repr_html_()
    assert b"rbflow.model" not in saved

"""Scores, intervals and novelty for later dates and for new groups."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import r2_score

from rbflow import RBFlowWarning, RBFRegressor, load
from rbflow.export import export_onnx
from rbflow.training.trends import continuation

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

RNG = np.random.default_rng(0)
X = pd.DataFrame({"day": pd.date_range("2021-01-01", periods=1000), "offer": RNG.random(1000)})
MEAN = (100 + X.index / 10 + 20 * (X["day"].dt.weekday > 4) + 10 * X["offer"]).to_numpy()
Y = MEAN + RNG.normal(0, 3, 1000)
QUICK = {"n_centers": 24, "epochs": 20}


@pytest.fixture(scope="module")
def model():
    return RBFRegressor(**QUICK).fit(X[:850][::-1], Y[:850][::-1])


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def test_the_trend_goes_on_and_intervals_cover_the_next_months(model):
    assert "by time" in model.split_ and "time` to None" in model.split_
    assert np.abs(model.predict(X[850:]) - MEAN[850:]).mean() < 2
    assert covered(model, X[850:], Y[850:]) >= 0.86
    assert np.ptp(model.predict_interval(X[850:]), axis=1).mean() < 2 * 3.29 * 3


def test_the_trend_fades(model):
    far = model.predict(X[:1].loc[[0] * 3].assign(day=["2040-01-02", "2140-01-04", "1901-01-07"]))
    assert abs(far[0] - far[1]) < 3 and Y[:850].max() < far[0] + 30 < Y[:850].max() + 90
    assert far[2] > Y.min() - 60


def test_a_later_date_alone_is_not_novel_but_a_strange_value_is(model, tmp_path):
    model.save(tmp_path, examples=False)
    for one in model, load(tmp_path):
        assert one.decide(X[850:])["is_novel"].mean() < 0.15
        assert one.decide(X[850:].assign(offer=4.0))["is_novel"].all()


def test_onnx_and_explanations_have_the_trend(model, tmp_path):
    export_onnx(model.model_, tmp_path / "m.onnx", novelty=True)
    feed = {"numbers": model.model_.encoder.cells(later := X[840::10]).to_numpy()}
    predicted, novelty = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, feed)
    np.testing.assert_allclose(predicted, model.predict(later), rtol=1e-6)
    np.testing.assert_allclose(novelty, model.model_.without_examples().novelty(later), atol=1e-5)
    np.testing.assert_allclose([why.lead for why in model.explain(later)], predicted, rtol=1e-6)
    parts = model.contributions(later[-1:])
    assert parts["day"].item() > 30 and parts.sum(axis=1).item() == pytest.approx(predicted[-1])


def test_added_rows_are_the_latest_that_validate(model, tmp_path):
    model.save(tmp_path)
    edited = load(tmp_path).add(X[850:900], Y[850:900]).model_
    days, held = edited.examples.cells["day"], edited.examples.held_out
    assert edited.structure.time == "day" and held[-50:].all()
    assert days[held].min() > days[~held].max()


@pytest.mark.parametrize(
    ("kind", "level", "slope"), [("line", 0, 2), ("noise", 0, 0), ("step", 1, 0)]
)
def test_a_series_of_levels_is_continued_as_its_past_suggests(kind, level, slope):
    times, noise = np.linspace(-1, 0, 40), np.random.default_rng(0).normal(0, 0.1, 40)
    levels = noise + {"line": 2 * times, "noise": 0, "step": np.abs(times + 0.5) > 0.25}[kind]
    found = continuation(times, levels[:, None], np.ones(40, int))[:, 0]
    assert found[0] + 0.1 * found[1] == pytest.approx(level + 0.1 * slope, abs=0.15)


def test_shuffled_rows_get_a_score_and_wider_intervals_for_later_dates(tmp_path):
    rows = RNG.permutation(850)
    with pytest.warns(RBFlowWarning, match="random split flatters.*later dates in 'day'"):
        model = RBFRegressor(**QUICK).fit(X.iloc[rows], Y[rows])
    model.save(tmp_path, examples=False)
    assert "at random" in model.split_ and load(tmp_path).split_ == model.split_
    assert covered(load(tmp_path), X[850:], Y[850:]) > 0.86
    assert np.ptp(model.predict_interval(X[:850]), axis=1).mean() < 15


def people(count, seed):
    rng = np.random.default_rng(seed)
    who = np.arange(7 * count) // 7
    traits = pd.DataFrame(rng.random((count, 3))[who], columns=list("abc"))
    y = 3 * traits["a"] + rng.normal(size=count)[who] + rng.normal(0, 0.2, len(who))
    return traits, [f"P{1000 * seed + n:04}" for n in rng.permutation(count)[who]], y.to_numpy()


def test_the_held_out_error_of_grouped_rows_is_that_of_new_people():
    (X, names, y), (new, others, truth) = people(200, 0), people(400, 1)
    model = RBFRegressor(**QUICK).fit(X.assign(person_id=names), y)
    assert "by 'person_id'" in model.split_
    expected = r2_score(y, model.model_.examples.suggested)
    assert expected == pytest.approx(model.score(new.assign(person_id=others), truth), abs=0.12)
    assert covered(model, new.assign(person_id=others), truth) > 0.85


def test_a_category_that_the_model_leans_on_gets_a_score_for_unseen_values():
    (X, names, y), (new, others, truth) = people(300, 0), people(400, 1)
    model = RBFRegressor(**QUICK).fit(X.assign(clerk=names), y)
    [outlook], new = model.model_.outlooks, new.assign(clerk=others)
    assert "values of 'clerk' that the model has not seen" in model.split_
    assert outlook.scores["r2"] == pytest.approx(model.score(new, truth), abs=0.25)
    assert outlook.usual["r2"] > outlook.scores["r2"] + 0.3
    assert covered(model, new, truth) > 0.8

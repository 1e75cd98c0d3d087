"""The questions through the estimators, on data whose true rule is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.inspection import permutation_importance

from rbflow import RBFClassifier, RBFlowWarning, RBFRegressor, load, plot

pytestmark = pytest.mark.filterwarnings("ignore:Set aside")


def people(count, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "id": range(count),
            "noise": rng.normal(size=count),
            "<debt>": rng.normal(50, 10, count).round(),
            "town": rng.choice([*"abcdefghijkl"], count),
            "job": rng.choice(["fixed", "none"], count, p=[0.7, 0.3]),
        }
    )
    risk = (X["<debt>"] - 50) / 4 + 2 * (X["job"] == "none") - 1.5
    return X, risk, np.where(risk + rng.logistic(size=count) > 0, "bad", "good")


X, RISK, Y = people(600, 0)
NEW, _, NEW_Y = people(1500, 1)


@pytest.fixture(scope="module")
def model():
    return RBFClassifier(12, recipe="exemplar", epochs=15).fit(X, Y)


def test_importances_are_by_input_column_and_agree_with_scikit_learns_on_new_rows(model, tmp_path):
    found = permutation_importance(
        model, NEW, NEW_Y, scoring="neg_log_loss", n_repeats=2, random_state=0
    )
    expected = found.importances_mean / found.importances_mean.sum()
    np.testing.assert_allclose(model.feature_importances_, expected, atol=0.08)
    assert model.feature_importances_[0] == 0 and model.feature_importances_.sum() == pytest.approx(
        1
    )
    model.save(tmp_path, examples=False)
    assert (load(tmp_path).feature_importances_ == model.feature_importances_).all()
    assert not load(tmp_path).drift(NEW).attrs["drifted"]


@pytest.mark.parametrize(
    "options", [{"recipe": "refined", "epochs": 8}, {"recipe": "solved"}, {"n_folds": 0}]
)
def test_every_recipe_finds_what_matters_to_a_number(options):
    found = (
        RBFRegressor(30, **{"n_folds": 2, "metric": "diagonal"} | options)
        .fit(X, RISK)
        .feature_importances_
    )
    assert found[2] > 0.75 and 0.05 < found[4] < 0.25 and found[[1, 3]].sum() < 0.03


def test_a_memorised_column_is_important_only_on_the_training_rows():
    learner = RBFClassifier(300, recipe="solved", ridge=1e-6, metric="euclidean", n_folds=2)
    learner.fit(X[:300], Y[:300])
    held_out = learner.feature_importances_[[1, 3]].sum()
    learner.model_ = replace(learner.model_, importances=None)
    with pytest.warns(RBFlowWarning, match="measured on its training rows"):
        assert learner.feature_importances_[[1, 3]].sum() > held_out + 0.15


def test_a_prototype_tells_how_its_rows_turned_out_and_what_sets_them_apart(model, tmp_path):
    found = model.prototypes()
    for label in "bad", "good":
        assert sum(one.outcomes.get(label, 0) for one in found) == (label == Y).sum()
    for one in filter(lambda one: one.support, found):
        assert sum(one.outcomes.values()) == one.support
        assert one.outcome == pytest.approx(one.outcomes.get(one.label, 0) / one.support)
    worst = max(found, key=lambda one: one.outcomes.get("bad", 0) - one.outcomes.get("good", 0))
    debt = {trait.column: trait for trait in worst.traits}["<debt>"]
    assert debt.value > 55
    assert debt.text == f"their median <debt> is {debt.value} ({debt.usual} over all rows)"
    assert debt.usual == X["<debt>"].quantile(0.5, "lower")
    model.save(tmp_path, examples=False)
    assert [one.outcome for one in load(tmp_path).prototypes()] == [one.outcome for one in found]


@pytest.mark.parametrize("code", [0, 1])
def test_a_typical_example_is_one_that_the_model_is_sure_of(model, code):
    most, least = (model.typical(model.classes_[code], least=end) for end in (False, True))
    p = model.predict_proba(X)[:, code]
    assert p[most].min() > 0.85 and p[least].max() < 0.4


def test_a_notebook_gets_tables_in_which_text_stays_text(model):
    for answer in model.explain(NEW[:7]), model.explain(NEW[:1])[0], model.prototypes()[1:]:
        html = answer._repr_html_()
        assert "<table" in html and "&lt;debt&gt;" in html and "<debt>" not in html
    assert len(repr(model.explain(NEW[:1]))) < 200


def test_a_counterfactual_lists_its_changes(model):
    rows = NEW[model.predict(NEW) == "bad"][:5]
    found = model.counterfactual(rows, "good", vary=["<debt>"])
    pairs = zip(rows["<debt>"], found["<debt>"], strict=True)
    assert found.attrs["changes"] == [{"<debt>": pair} for pair in pairs]
    assert (model.predict(found) == "good").all() and (found["<debt>"] < rows["<debt>"]).all()


def test_a_counterfactual_keeps_an_order_between_columns():
    rng = np.random.default_rng(0)
    houses = (
        pd.DataFrame(rng.normal(size=(500, 12)))
        .add_prefix("other")
        .assign(area=rng.integers(50, 300, 500))
    )
    houses["floor"] = (houses["area"] * rng.uniform(0.3, 1, 500)).astype(int)
    model = RBFRegressor(12, recipe="exemplar", epochs=15).fit(
        houses, houses["floor"] + rng.normal(0, 9, 500)
    )
    found = model.counterfactual(houses[houses["area"] < 130][:8], 150, vary=[12, 13])
    assert (found["floor"] <= found["area"]).all() and (model.predict(found) >= 150).all()
    assert plot(model.contributions(houses.assign(other0=9)[:1])) and plot(
        model.feature_importances_
    )


def test_a_threshold_for_the_commoner_class_is_queried(model):
    with pytest.warns(RBFlowWarning, match="applies to 'good'.* If you mean 'bad'"):
        model.decide(NEW[:3], threshold=1 / 6)


def test_groups_may_be_named_or_given_and_training_rows_are_warned_of(model):
    region = pd.Series(np.where(NEW["noise"] > 0, "north", "south"), name="region")
    y = np.where(region == "north", NEW_Y, NEW_Y[::-1])
    named = model.group_scores(table := NEW.assign(region=region), y, "Region")
    pd.testing.assert_frame_equal(named, model.group_scores(NEW, y, region))
    pd.testing.assert_frame_equal(named, model.group_scores(table.assign(y=y), "y", "region"))
    accuracy = named[named["metric"] == "accuracy"].set_index("value")["score"]
    assert accuracy["north"] == pytest.approx(
        model.score(NEW[region == "north"], y[region == "north"])
    )
    assert "south" in model.weak_segments(table.drop(columns="id").assign(noise=0), y)["segment"][0]
    with pytest.warns(RBFlowWarning, match="are training rows"):
        model.group_scores(X, Y, "job")


def test_a_fit_shows_progress_only_on_request(capsys):
    for verbose in False, True:
        RBFClassifier(4, refine=False, n_folds=2, verbose=verbose).fit(X, Y)
        assert ("Trying recipes" in capsys.readouterr().err) == verbose

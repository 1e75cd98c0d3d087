import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, fisher_exact, ttest_1samp
from scipy.stats.contingency import relative_risk

from rbflow import RBFlowError
from rbflow.inspection.groups.intervals import impact_ratios
from rbflow.inspection.groups.scores import group_scores
from rbflow.inspection.groups.segments import weak_segments


def test_rates_are_counted_for_each_value(known):
    predicted, y = np.array([1, 1, 0, 0, 1, 0]), np.array([1, 0, 0, 1, 2, 0])  # 2 is unknown.
    groups = pd.DataFrame({"sex": ["f", "f", "f", "f", None, None]})
    table = group_scores(known.fit(2), np.eye(2)[predicted], y, groups).frame()
    found = table.fillna({"label": ""}).set_index(["value", "metric", "label"])
    assert found.loc[("f", "accuracy", ""), ["rows", "score", "overall"]].tolist() == [4, 0.5, 0.5]
    assert found.loc[("(missing)", "accuracy", ""), "score"] == 0.5
    alarms = found.loc["f", "false_positive_rate", "mid"]
    wilson = binomtest(1, 2).proportion_ci(method="wilson")
    assert alarms[["count", "score", "low", "high"]].tolist() == pytest.approx([2, 0.5, *wilson])
    assert found.loc[("(missing)", "false_negative_rate", "low"), "score"] == 0
    assert np.isnan(found.loc[("(missing)", "false_negative_rate", "mid"), "score"])
    with pytest.raises(RBFlowError, match="same number"):
        group_scores(known.fit(2), np.eye(2)[predicted], y, groups[:3]).frame()


def test_errors_of_numbers_and_the_names_of_groups(known):
    model, age = known.fit(), np.arange(100)
    outputs, errors = np.zeros((100, 1)), np.random.default_rng(0).normal(age // 20, 1)
    groups = pd.DataFrame(
        {
            "age": age,
            "text": [f"{a},5" for a in age],
            "zeros": (age - 79).clip(0),
            "town": ["Ely"] * 94 + list("abcde") + [""],
            "day": pd.date_range("2020-01-01", periods=100),
        }
    )
    table = group_scores(model, outputs, model.choose(outputs) - errors, groups).frame()
    names = table.groupby("column")["value"].unique().map(list)
    assert names["age"] == ["0 to 19", "20 to 39", "40 to 59", "60 to 79", "80 to 99"]
    assert names["zeros"] == ["0", "1 to 20"] and names["town"] == ["Ely", "(other)", "(missing)"]
    assert (names["day"][0], names["text"][0]) == ("2020-01-01 to 2020-01-20", "0,5 to 19,5")
    found, own = table[table["value"] == "80 to 99"].set_index("metric"), errors[80:]
    truth = {"mae": np.abs(own).mean(), "rmse": np.mean(own**2) ** 0.5, "bias": own.mean()}
    assert found["score"].to_dict() == pytest.approx(truth)
    interval = ttest_1samp(own, 0).confidence_interval()
    assert found.loc["bias", ["low", "high"]].tolist() == pytest.approx(interval)
    assert ((found["low"] < found["score"]) & (found["score"] < found["high"])).all()


def segments(known, classes, X, weak, seed):
    """Where `weak`, errors are four times as common, or as large."""
    model, rng, size = known.fit(classes), np.random.default_rng(seed), np.where(weak, 4, 1)
    outputs = np.tile([1.0, 0.0][: classes or 1], (len(X), 1))
    y = rng.random(len(X)) < 0.15 * size if classes else model.choose(outputs) + rng.normal(0, size)
    return weak_segments(model, outputs, y.astype(int) if classes else y, X).frame()


@pytest.mark.parametrize("classes", [0, 2])
def test_a_weak_segment_is_named_once_and_with_no_needless_condition(known, classes):
    X = known.draw(2000, 5)
    for weak, text in [
        (X["debt"].isna(), "debt is missing"),
        ((X["children"] >= 3) & (X["city"] == "York"), "children is at least 3 and city is York"),
    ]:
        found = segments(known, classes, X, weak, 0)
        assert found[["segment", "rows"]].to_numpy().tolist() == [[text, weak.sum()]]
        assert found["score"].item() / found["rest"].item() == pytest.approx(4, rel=0.25)


@pytest.mark.parametrize("classes", [0, 2])
def test_even_errors_seldom_raise_an_alarm(known, classes):
    X = known.draw(400, 5)
    assert sum(len(segments(known, classes, X, [False] * 400, seed)) for seed in range(10, 70)) <= 3
    assert segments(known, classes, X[:10], [True] * 10, 0).empty


def test_a_later_segment_is_shown_among_the_rows_in_which_it_was_tested(known):
    """Among all rows, women fare no worse than men: the men include the weakest segment."""
    rng, n = np.random.default_rng(0), 2000
    deck, sex = rng.choice(["lower", "upper"], n, p=[0.2, 0.8]), rng.choice(["f", "m"], n)
    sex[deck == "lower"] = "m"
    wrong = rng.random(n) < np.select([deck == "lower", sex == "f"], [0.7, 0.25], 0.05)
    X, outputs = pd.DataFrame({"deck": deck, "sex": sex}), np.tile([1.0, 0.0], (n, 1))
    first, second = weak_segments(known.fit(2), outputs, wrong.astype(int), X).frame().itertuples()
    assert (first.segment, first.rows + first.rest_rows) == ("deck is lower", n)
    assert second.segment == "sex is f, among the rows not listed above"
    women, men = (wrong[(deck == "upper") & (sex == one)] for one in "fm")
    assert (second.rows, second.rest_rows) == (len(women), len(men))
    assert (second.score, second.rest) == (women.mean(), men.mean())
    counts = [[rows.sum(), (~rows).sum()] for rows in (women, men)]
    trials = second.p_value / fisher_exact(counts, alternative="greater").pvalue
    assert trials == pytest.approx(2 * 4)


def test_a_difference_too_small_to_list_hides_no_rows_from_the_next_comparison(known):
    model, rng, n = known.fit(), np.random.default_rng(0), 20_000
    X = pd.DataFrame({"half": rng.choice(["a", "b"], n), "few": np.arange(n) < 60})
    errors = rng.normal(1, 0.05, n) + 0.15 * (X["half"] == "a") + X["few"]
    outputs = np.zeros((n, 1))
    found = weak_segments(model, outputs, model.choose(outputs) + errors, X).frame()
    assert found[["segment", "rows", "rest_rows"]].to_numpy().tolist() == [
        ["few is True", 60, n - 60]
    ]


def test_selection_rates_are_set_against_the_highest_of_a_sizeable_group(known):
    sex = np.repeat(["f", "m", "x"], [200, 300, 5])
    chosen = np.r_[np.arange(200) < 80, np.arange(300) < 180, np.ones(5)].astype(int)
    groups = pd.DataFrame({"sex": sex})
    answer = group_scores(known.fit(2), np.eye(2)[chosen], chosen, groups, selected=1)
    found = answer.frame().query("label == 'mid'").set_index(["metric", "value"])
    assert found.loc["selection_rate", "score"].tolist() == [0.4, 0.6, 1]
    ratios = found.loc["adverse_impact_ratio"]
    assert ratios["score"].tolist() == pytest.approx([2 / 3, 1, 5 / 3])
    katz = relative_risk(80, 200, 180, 300).confidence_interval()
    assert ratios.loc["f", ["low", "high"]].tolist() == pytest.approx(katz, abs=0.01)
    assert any("0.67 (0.55 to 0.80)" in row for row in answer.text()[0].rows)
    nobody = impact_ratios(np.zeros(len(sex), bool), [sex == "f", sex == "m"])
    assert np.isnan(nobody[0][1:]).all()


def test_among_many_equal_groups_the_luckiest_puts_no_other_in_the_wrong():
    rng, groups = np.random.default_rng(0), [np.arange(800) % 8 == j for j in range(8)]
    highs = [[r[3] for r in impact_ratios(rng.random(800) < 0.5, groups)] for _ in range(100)]
    assert np.mean(np.less(highs, 1)) < 0.04


@pytest.mark.parametrize("classes", [0, 2])
def test_a_few_hard_patients_are_no_segment_but_a_weak_kind_of_patient_is(known, classes):
    model, rng, units = known.fit(classes), np.random.default_rng(0), np.arange(60).repeat(10)
    outputs = np.tile([1.0, 0.0][: classes or 1], (600, 1))

    def found(seed, factor, units_given):
        X = known.draw(60, seed)[["income", "city"]].iloc[units]
        errors = rng.normal(size=60)[units] + rng.normal(0, 0.5, 600)
        errors += factor * (X["city"] == "Leeds").to_numpy()
        y = (errors > 0.8).astype(int) if classes else model.choose(outputs) + errors
        return weak_segments(model, outputs, y, X, units_given).sentence

    assert sum(bool(found(seed, 0, None)) for seed in range(8)) > 3
    assert sum(bool(found(seed, 0, units)) for seed in range(8)) <= 1
    assert "city is Leeds" in found(0, 3, units)

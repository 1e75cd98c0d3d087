import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, roc_auc_score

from rbflow.inspection.explainer import Explainer
from rbflow.model.costs import Costs
from rbflow.views.report import summary
from rbflow.views.report.page import write_report
from rbflow.views.report.sections import groups, thresholds
from rbflow.views.report.sections.examples import largest_prototypes
from rbflow.views.report.sections.importance import what_matters
from rbflow.views.report.sections.probabilities import ranking_charts


@pytest.fixture
def costly(lending):
    model = replace(lending.model, costs=Costs.of(lending.model.task, {1: 4}))
    answers = model.choose(model.outputs(lending.features))
    return replace(lending, model=model, predictions={"rbf": answers})


def test_the_first_screen_counts_right_and_speaks_plainly(lending, tmp_path, show):
    page = show(write_report(lending, tmp_path))

    (right, alarms), (missed, found) = confusion_matrix(lending.y, lending.predictions["rbf"])
    text = page.inner_text("#verdict")
    assert page.inner_text("h1") == (
        f"The model gets Defaulted right for {(right + found) / 700:.0%} of rows. Always answering "
        f"“Defaulted = 0” would be right for {(right + alarms) / 700:.0%}."
    )
    assert f"Of {missed + found} “Defaulted = 1” rows, it misses {missed} " in text
    assert f"wrongly flags {alarms} " in text
    assert "“Defaulted = 1” is likelier where debt is higher, and job is $casual$" in text
    assert not re.search("log.odds|log loss|bias|novelty|noise of|p [=<]", text)
    assert page.locator("#verdict dl").bounding_box()["y"] < 200


def test_a_model_that_only_matches_a_guess_is_said_to(lending):
    guessing = replace(lending, predictions={"rbf": np.zeros(700, int)})
    guessing = replace(guessing, metrics={"rbf": lending.metrics["rbf"]})

    assert "not clearly better" in summary.questions(guessing, "", "")["How often is it right?"]
    assert "fewer mistakes" in summary.questions(lending, "", "")["How often is it right?"]


def test_the_saving_and_the_cost_curve_are_those_of_counting_mistakes(costly, lender, loans):
    p, y = lender.predict_proba(loans[700:])[:, 1], costly.y

    def cost(flagged):
        return np.mean(4 * (y == 1) * ~flagged + (y == 0) * flagged)

    saved = thresholds.saving(costly, costly.model.costs, costly.predictions["rbf"])
    curve = thresholds.threshold_charts(costly)[0].series[0]
    assert thresholds.own_threshold(costly) == 0.2
    assert saved == pytest.approx((cost(p > 0.2), cost(p > 0.5), cost(p >= 0), 1))
    np.testing.assert_allclose(curve.y, [cost(p >= at) for at in curve.x])


def test_each_offered_threshold_finds_what_it_says(lending, lender, loans):
    decided = lender.decide(loans[700:], threshold=1 / 6, positive=1)["label"].to_numpy()

    [option] = [one for one in thresholds.options(lending) if one.ratio == 5]

    assert option.found == decided[lending.y == 1].mean()
    assert option.false_alarms == decided[lending.y == 0].mean()


def test_the_roc_curve_is_of_the_rarer_class_unless_another_is_chosen(lending):
    area = roc_auc_score(lending.y, lending.probabilities[:, 1])

    for results, label in (lending, 1), (replace(lending, of_interest="0"), 0):
        curve = ranking_charts(results)[0].series[-1]
        assert curve.name == f"“Defaulted = {label}”, area {area:.2f}"
        assert np.trapezoid(curve.y, curve.x) == pytest.approx(area, abs=0.005)


def test_the_chance_rises_with_debt_and_noise_hardly_matters(lending):
    found = what_matters(lending)

    curve = found.effects[0].series[0]
    assert [bar.name for bar in found.importances.bars] == ["debt", "job", "noise"]
    assert 0 < curve.y[0] < 0.2 and 0.7 < curve.y[-1] < 1


def test_a_group_that_training_never_saw_is_scored_and_named_as_weak(lending, loans):
    results = replace(lending, groups=["region"])
    north = (loans["region"][700:] == "north").to_numpy()

    [grouping] = groups.groupings(results)

    rows, ((right, _, stands_out), *_) = {name: rest for name, *rest in grouping.groups}["north"]
    assert rows == north.sum() and stands_out
    assert right == f"{np.mean((lending.predictions['rbf'] == lending.y)[north]):.1%}"
    assert "region is north" in groups.weakest(results).table["segment"][0]


def test_without_examples_a_group_of_one_row_is_left_out(lending):
    rows = lending.rows.assign(region=["secret", *["common"] * 699])

    for shown, names in (True, ["common", "secret"]), (False, ["common"]):
        results = replace(lending, rows=rows, groups=["region"], include_examples=shown)
        assert [name for name, *_ in groups.groupings(results)[0].groups] == names


@pytest.mark.parametrize("examples", [True, False])
def test_a_prototype_is_shown_by_how_its_rows_turned_out(lending, lender, examples):
    model = lending.model if examples else lending.model.without_examples()

    shown = largest_prototypes(replace(lending, model=model), Explainer(model))

    true = [lender.prototypes()[one.center] for one in shown]
    shares = [one.outcomes.get(1, 0) / one.support for one in true]
    assert len(shown) > 5 and shares == sorted(shares, reverse=True)
    for segment, share in zip(shown, shares, strict=True):
        [said] = re.findall(r"rows?: ([\d.]+)% “Defaulted = 1”$", segment.summary)
        assert float(said) == pytest.approx(100 * share, abs=0.51)


def test_the_table_by_group_has_the_impact_ratio_and_counts_units(lending):
    results = replace(lending, groups=["job"])
    good = lending.predictions["rbf"] == 0
    casual, fixed = (good[lending.rows["job"] == job].mean() for job in ("$casual$", "fixed"))

    [grouping] = groups.groupings(results)

    *_, selection, ratio = grouping.groups[0][2]
    assert grouping.headings[-2:] == ["Selection rate", "Adverse-impact ratio"]
    assert (selection[0], ratio[0]) == (f"{casual:.1%}", f"{casual / fixed:.2f}")
    [blocked] = groups.groupings(replace(results, units=good.astype(int)))
    assert blocked.groups[0][2][-2][1] != selection[1]

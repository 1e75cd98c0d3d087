"""The report's record, from a file to the page."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

import rbflow
from rbflow.errors import naming_keys
from rbflow.pipeline.split_origin import split_sentence
from rbflow.pipeline.stages.report import _results
from rbflow.views.report.page import write_report
from rbflow.views.report.sections import actuarial, constraints, timeline

QUICK = {"recipe": "exemplar", "epochs": 15, "keep_examples": False}


def reported(project):
    """The results, and the text of each section."""
    project.set(prepare={"n_folds": 2}).run_through("evaluate")
    with naming_keys():
        results = _results(project.workspace, project.params)
        page = write_report(results, project.path / "page").read_text("utf-8")
    parts = re.findall(r'(?s)<section id="(\w+)">(.*?)</section>', page)
    return results, {name: unescape(html) for name, html in parts}


def test_claims_with_a_given_test_file_are_judged_as_an_actuary_would(
    table_project, tmp_path, capsys
):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"years": rng.uniform(0.2, 2, 900).round(2), "car": ["van", "city"] * 450})
    rows["age"] = rng.uniform(18, 80, 900).round(3)
    rows["claims"] = rng.poisson(rows["years"] * np.where(rows["car"] == "van", 6, 2))
    rows.loc[899, "claims"] = -1
    (test := rows[600:]).to_csv(tmp_path / "later.csv", index=False)
    project = table_project(rows[:600]).set(data={"test_source": str(tmp_path / "later.csv")})
    project.set(train=QUICK | {"exposure": "years"}, baselines={"models": ["linear"]})

    results, page = reported(project)

    model, found = rbflow.load(project.workspace.model), actuarial.review(results)
    predicted, printed = model.predict(test), capsys.readouterr().out
    deviance = mean_poisson_deviance(test["claims"][:-1], predicted[:-1])
    assert project.metrics["rbf"]["deviance"] == pytest.approx(deviance)
    assert "By deviance" in page["comparison"] and "RMSE" not in page["verdict"]
    assert "leaves out 1 test row " in page["limits"]
    for text in printed, page["verdict"], page["data"]:
        assert "The test rows are those of later.csv" in text and "at random" not in text
    assert all(source["sha256"] in page["data"] for source in project.workspace.sources.values())
    totals = test.assign(p=predicted).groupby("car")[["years", "claims", "p"]].sum()
    np.testing.assert_allclose([line[2:5] for line in found.columns["car"]], totals)
    np.testing.assert_allclose(
        [one.exposure for one in found.deciles], test["years"].sum() / 10, 0.1
    )
    van, city = (np.log(model.predict(test.assign(car=car))).mean() for car in ("van", "city"))
    high, low = found.factors[0].bars
    assert high.value - low.value == pytest.approx(van - city, abs=0.05)
    assert float(high.text[1:]) / float(low.text[1:]) == pytest.approx(3, rel=0.2)


def test_a_monotone_quantile_of_later_days_is_swept_and_drawn_over_time(table_project):
    rng, days = np.random.default_rng(0), pd.date_range("2024-01-01", periods=200).repeat(3)
    price = rng.uniform(5, 9, 600).round(2)
    sold = 60 - 5 * price + 20 * (days.day_of_week > 4) + rng.normal(0, 2, 600)
    rows = pd.DataFrame({"day": days, "price": price, "sold": sold.round(1)})
    project = table_project(rows).set(prepare={"time": "day"}, baselines={"models": ["knn"]})
    project.set(train=QUICK | {"quantile": 0.8, "monotonic_cst": {"price": -1}})

    results, page = reported(project)

    summary, overrule = page["verdict"].split("</dl>")
    assert "split by time" in summary and "prepare." not in summary and "prepare.time" in overrule
    assert not any("RMSE" in text for text in page.values())
    pinball = mean_pinball_loss(results.y, results.seasonal.values[:, 0], alpha=0.8)
    assert "weekday" in summary and f"the guess's {pinball:.3g}." in summary

    [chart] = timeline.charts(results)
    band, _, actual, _ = chart.series
    test = rows.iloc[results.names - 2]
    weeks = (test["day"] - test["day"].min()).dt.days // 7
    np.testing.assert_allclose(actual.y, test.groupby(weeks)["sold"].mean())
    assert len(band.y) == 2 * len(actual.y) and 'class="band"' in page["time"]

    [sweep] = constraints.sweeps(results)
    assert sweep.broken == 0 < sweep.moved and ">holds<" in page["constraints"]
    reverse = replace(results.model, encoder=replace(results.model.encoder, signs={"price": 1}))
    assert constraints.sweeps(replace(results, model=reverse))[0].broken == sweep.moved


def test_a_test_file_that_was_refused_is_not_named_as_the_test(table_project, customers):
    project = table_project(customers, "churn")
    project.set(data={"test_source": project.params.data.source}).run("fetch", "prepare")

    assert split_sentence(project.data).startswith("The rows were split")


def test_images_are_said_to_have_a_given_split_only_if_they_do(image_project, tmp_path):
    assert split_sentence(image_project.run("fetch", "prepare").data) == ""
    for number, file in enumerate(sorted((tmp_path / "images").glob("*/*.png"))):
        folder = tmp_path / "images" / ("train" if number % 3 else "test") / file.parent.name
        folder.mkdir(parents=True, exist_ok=True)
        file.rename(folder / file.name)
    for name in "röt", "blue sky":
        (tmp_path / "images" / name).rmdir()

    assert "the data marks" in split_sentence(image_project.run("fetch", "prepare").data)

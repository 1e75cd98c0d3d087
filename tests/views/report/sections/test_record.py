from dataclasses import replace

import numpy as np
import pandas as pd

from rbflow.comparison.seasons import Guess, Past
from rbflow.data.structure import Structure
from rbflow.model.outlooks import Outlook
from rbflow.views.report.sections import record, timeline
from rbflow.views.report.sections.comparison import headline


def test_an_outlook_stands_beside_the_test_score_and_its_setting_apart(lending):
    outlook = Outlook(
        "job", None, 50, {"accuracy": 0.5}, {"accuracy": 0.9}, lending.model.conformal
    )
    results = replace(lending, model=replace(lending.model, outlooks=[outlook]))

    assert record.tested(results) == (
        "The rows were split at random, because no time order and no groups were found. "
        "For new values of 'job', expect an accuracy of 50.0%, against "
        f"{lending.metrics['rbf']['accuracy']:.1%} on the test rows."
    )
    assert record.overrule(results).endswith("set `group` to 'job'.")


def test_warnings_keep_their_finding_and_fold_their_setting_away(lending):
    notes = ["data.csv has an id. List it in prepare.keep.", "prepare.keep names a leak.", "Odd."]

    found = record.warnings(replace(lending, settings=["prepare.keep"]), notes)

    assert found == (["data.csv has an id.", "a setting names a leak.", "Odd."], notes[:2])


def test_classes_in_time_order_are_drawn_as_shares_beside_the_latest_ones(lending):
    model = replace(lending.model, structure=Structure(ordered=True))
    past = Past(np.arange(100.0), np.repeat([1, 0], [80, 20]), np.ones(100))
    results = replace(lending, model=model, past=past)

    shares, right = timeline.charts(results)

    assert f"the guess's {np.mean(lending.y == 0):.1%}." in timeline.verdict(results)
    assert results.guess_name == "simple guess"
    jobs = pd.Series(np.resize(kinds := lending.table["job"].unique()[:2], 100), name="job")
    by_job = replace(results, past=past._replace(y=np.arange(100) % 2), past_categories=jobs)
    for code, job in enumerate(kinds):
        assert (by_job.seasonal.values[lending.table["job"] == job, code] > 0.9).all()
    copies = replace(lending, units=np.arange(len(lending.y)) // 2)
    assert "copies" in copies.counting and "time" in replace(copies, model=model).counting
    assert shares.series[2].y[0] == lending.y[:31].mean()
    assert right.series[1].y[0] == (lending.predictions["rbf"] == lending.y)[:31].mean()


def test_a_model_that_trails_the_seasonal_guess_says_so_first(lending, monkeypatch):
    results = replace(lending)
    monkeypatch.setitem(
        vars(results), "seasonal", Guess("the same month", np.eye(2)[lending.y] + 0.01)
    )

    assert headline(results).startswith("The RBF network does worse than a seasonal guess. By acc")

"""Drift where rows come in groups or follow in time, and where dates move on."""

import shlex
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from rbflow import RBFRegressor, load
from rbflow.cli import main
from rbflow.data.structure import Structure
from rbflow.findings import collected
from rbflow.inspection.drift import drift
from rbflow.inspection.drift.dependence import Series

QUICK = {"n_centers": 12, "recipe": "exemplar", "epochs": 1, "n_folds": 2}


def patients(count, seed):
    rng, who = np.random.default_rng(seed), np.arange(count).repeat(10)
    own = {"age": rng.normal(60, 10, count), "ward": rng.choice(list("abc"), count)}
    X = pd.DataFrame(own).iloc[who].reset_index(drop=True)
    X = X.assign(pulse=rng.normal(70, 8, len(X)), patient=[f"p{seed}-{n}" for n in who])
    return X.assign(y=X["age"] / 10 + rng.normal(size=count)[who] + rng.normal(0, 0.3, len(X)))


def days(start, count, seed):
    rng, day = np.random.default_rng(seed), start + np.arange(count)
    date = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    X = pd.DataFrame({"date": date, "due": date + pd.to_timedelta(rng.integers(1, 30, count), "D")})
    X["warmth"] = np.cos(2 * np.pi * day / 365) + rng.normal(0, 0.2, count)
    X["level"] = lfilter([0.19**0.5], [1, -0.9], rng.normal(size=count + 50))[50:]
    return X.assign(price=rng.normal(size=count))


@pytest.fixture(scope="module")
def grouped():
    X = patients(100, 0)
    with collected():
        return RBFRegressor(**QUICK, group="patient").fit(X.drop(columns="y"), X["y"])


@pytest.fixture(scope="module")
def dated():
    X = days(0, 1100, 0)
    with collected():
        y = X["price"] + X["warmth"] + (X["date"].dt.day_of_week > 4)
        return RBFRegressor(**QUICK, time="date").fit(X, y).model_


def alarms(model, batches):
    return sum(drift(model, [X]).drifted for X in batches)


def test_new_patients_are_no_drift_but_older_ones_are(grouped):
    model, batches = grouped.model_, [patients(43, seed) for seed in range(1, 13)]
    examples = replace(model.examples, groups=None)
    assert alarms(replace(model, structure=Structure(), stored_examples=examples), batches) > 6
    assert alarms(model, (X.drop(columns="patient") for X in batches)) <= 1
    for one in model, model.without_examples():
        assert alarms(one, batches) <= 1
        moved = batches[0].assign(age=batches[0]["age"] + 12, pulse=batches[0]["pulse"] + 4)
        assert drift(one, [moved]).table["drifted"].tolist() == [True, False, True, False]


def test_a_group_may_lie_in_several_blocks(grouped):
    X, model = patients(43, 1).sample(frac=1, random_state=0), grouped.model_.without_examples()
    whole, parts = (drift(model, blocks).frame() for blocks in ([X], [X[:99], X[99:]]))
    pd.testing.assert_frame_equal(whole, parts)


def test_python_and_the_commands_count_patients(grouped, tmp_path, monkeypatch, capsys):
    def run(command):
        monkeypatch.setattr(sys, "argv", ["rbflow", *shlex.split(command)])
        with pytest.raises(SystemExit) as end:
            main()
        assert end.value.code == 0
        return capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    grouped.save("model", examples=False)
    (X := patients(43, 1)).to_csv("new.csv", index=False)
    X.drop(columns="patient").to_csv("bare.csv", index=False)
    assert "independent" not in run("drift model new.csv --out drift.csv")
    own = load("model").drift(X)["p_value"].to_numpy()
    assert pd.read_csv("drift.csv")["p_value"].to_numpy() == pytest.approx(own, nan_ok=True)
    assert "independent" not in run("groups model new.csv --by ward --out new.out.csv")
    assert "Add the column 'patient'" in run("groups model bare.csv --by ward --out bare.out.csv")
    counted, bare = (pd.read_csv(f"{n}.out.csv").eval("high - low") for n in ("new", "bare"))
    own = grouped.group_scores(X, "y", "ward").eval("high - low")
    assert counted.tolist() == pytest.approx(own.tolist()) and (counted > 2 * bare).all()


def test_the_design_effect_of_a_series_is_the_sum_of_its_autocorrelations():
    values = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=20_000))[:, None]
    times = np.arange(20_000.0)
    for step, now in (1, 9), (1000, 1):
        series = Series(values, times, step * times[:200], (20_000, 200))
        assert series.effect(values)[:2] == pytest.approx((9, now), rel=0.25)


def test_later_months_are_no_drift_but_another_column_is_found(dated):
    months = [days(1100 + 45 * n, 30, n) for n in range(1, 13)]
    assert alarms(dated, months) <= 1
    X = days(1100, 365, 1)
    for model in dated, dated.without_examples():
        assert not drift(model, [X]).drifted
        found = drift(model, [X.assign(price=X["price"] + 0.6)]).table
        assert found.index[found["drifted"]].tolist() == ["price"]
    found = drift(dated, [months[0].assign(warmth=32 + 1.8 * months[0]["warmth"])]).table
    assert found.index[found["drifted"]].tolist() == ["warmth"]


def test_a_date_that_is_missing_or_follows_another_more_slowly_is_drift(dated):
    X = days(1100, 365, 1)
    found = drift(dated, [X.assign(due=X["due"] + pd.Timedelta(days=20))]).table
    assert found.loc["due", "change"].startswith("Days since date. Higher")
    found = drift(dated, [X.assign(date=X["date"].mask(X.index % 4 == 0))]).table
    assert found.loc["date", "change"].startswith("Missing in 25%")


@pytest.mark.parametrize("later", [300, 3000])
def test_a_date_that_is_not_the_time_may_be_later_too(known, later):
    model, X = known.fit(), known.draw(1000, 5)
    X["since"] += pd.Timedelta(days=later)
    for one in model, model.without_examples():
        assert not drift(one, [X]).drifted
    X["since"] = X["since"].mask(X.index % 10 == 0, pd.Timestamp("1970-01-01"))
    assert "outside the training range" in drift(model, [X]).table.loc["since", "change"]

"""The truth is known here: each test makes the file from training rows and from new ones."""

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFRegressor
from rbflow.comparison.overlap import trained_rows
from rbflow.findings import collected

QUICK = {"refine": False, "n_folds": 2}


def shops(count, seed):
    rng = np.random.default_rng(seed)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(700, size=count), "D")
    table = pd.DataFrame(
        {
            "area": rng.normal(150, 30, count),
            "staff": np.where(rng.random(count) < 0.1, np.nan, rng.integers(1, 9, count)),
            "town": rng.choice(["Ely", "Rye", "Diss"], count),
            "opened": days,
        }
    )
    return table.assign(y=table["area"] + rng.normal(0, 9, count))


def survey(count, seed, questions=3):
    """With 3 questions every row is common, and with 7 many are rare."""
    rng = np.random.default_rng(seed)
    answers = rng.random((count, questions)) < 0.35
    table = pd.DataFrame(np.where(answers, "yes", "no")).add_prefix("q")
    return table.assign(y=np.where(rng.random(count) < 0.2 + 0.6 * answers[:, 0], "a", "b"))


def fitted(table, estimator=RBFClassifier):
    with collected():
        return estimator(4, **QUICK).fit(table.drop(columns="y"), table["y"]).model_


def seen(model, table):
    table = table.reset_index(drop=True)
    with collected():
        features = model.encode(X := table.drop(columns="y")).features
        return trained_rows(model, X, features, model.task.known(table["y"].to_numpy()))[0]


@pytest.fixture(scope="module")
def model():
    return fitted(shops(300, 0), RBFRegressor)


@pytest.mark.parametrize(
    "respell",
    [
        lambda t: t[t.columns[::-1]],
        lambda t: t.astype({"area": "float32", "y": "float32"}),
        lambda t: t.assign(area=t["area"].map("{:.6g}".format)),
        lambda t: t.round({"area": 2, "y": 1}),
        lambda t: t.assign(town=" " + t["town"].str.upper()),
        lambda t: t.assign(opened=t["opened"].dt.strftime("%d.%m.%Y")),
        lambda t: t.assign(y=t["y"] + 1),
    ],
    ids=["order", "float32", "digits", "rounded", "case", "dates", "corrected"],
)
def test_training_rows_are_found_in_another_spelling(model, respell):
    table = pd.concat([shops(300, 0)[:120].assign(old=True), shops(200, 1).assign(old=False)])
    table = table.sample(frac=1, random_state=0)
    assert (seen(model, respell(table.drop(columns="old"))) == table["old"]).all()


def test_copies_of_oversampled_rows_are_training_rows():
    table = shops(200, 0).assign(y=lambda t: np.where(t["y"] > 180, "big", "small"))
    big = table[table["y"] == "big"]
    model = fitted(pd.concat([table, big, big, big], ignore_index=True))
    assert seen(model, big[::-1][:9]).all()


@pytest.fixture(scope="module", params=[3, 7])
def repetitive(request):
    """A model, the file that it was drawn from, its training rows, and a source of new rows."""
    history = survey(600, 0, request.param)
    train = history.sample(420, random_state=0).sort_index()
    return fitted(train), history, train, lambda count, seed: survey(count, seed, request.param)


def test_new_rows_that_merely_equal_training_rows_are_kept(repetitive):
    model, _, _, new = repetitive
    for seed, count in enumerate([30, 200, 600, 3000], 1):
        table = new(count, seed)
        assert not seen(model, table).any()
        assert not seen(model, table.sort_values(list(table))).any()


@pytest.mark.parametrize("start", [0, 400])
def test_a_repetitive_file_that_grew_loses_just_the_rows_that_trained(repetitive, start):
    model, history, train, new = repetitive
    table = pd.concat([history, new(300, 1)], ignore_index=True)[start:]
    assert (seen(model, table) == table.index.isin(train.index)).all()


def test_a_repetitive_file_that_was_shuffled_loses_as_many_rows_of_each_kind(repetitive):
    model, _, train, new = repetitive
    table = pd.concat([train, new(80, 1)]).sample(frac=1, random_state=1)
    assert table[seen(model, table)].value_counts().to_dict() == train.value_counts().to_dict()

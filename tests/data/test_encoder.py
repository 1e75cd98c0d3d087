import json

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import StandardScaler

from rbflow.data import encoder, limits
from rbflow.data.columns import categories
from rbflow.data.columns import numbers as columns
from rbflow.data.columns.scaling import Scale
from rbflow.data.encoder import TableEncoder
from rbflow.errors import RBFlowError

N = 120
RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame(
    {
        "height": np.where(np.arange(N) % 9, RNG.normal(170, 9, N).round(1), np.nan),
        "city": RNG.choice(["Leeds", "Oslo", "NA"], N),
        "children": RNG.integers(0, 4, N),
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 900, N), "D"),
    }
)


def fitted(values, name="column", **asked):
    frame = pd.DataFrame({name: values, "other": np.arange(N) / 7})
    return TableEncoder.fit(frame, **asked).columns[0]


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("x", RNG.permutation(N) + 1, "id"),
        ("customerID", RNG.integers(0, 10**9, N), "id"),
        ("x", [f"{i:04}-AB" for i in range(N)], "id"),
        ("income", RNG.integers(0, 10**9, N), "number"),
        ("humid", RNG.integers(0, 100, N), "number"),
        ("x", [f"{i / 4} mm" for i in range(N)], "number"),
        ("x", [" " if i % 9 == 0 else str(i / 4) for i in range(N)], "number"),
        ("store_id", np.arange(N) % 5, "category"),
        ("x", ["0", "1", "2", "3+"] * 30, "category"),
        ("x", ["01234", "90210"] * 60, "category"),
        ("x", pd.Categorical(np.arange(N) % 3), "category"),
        ("x", np.arange(N) % 2 == 0, "category"),
        ("x", PEOPLE["joined"].dt.strftime("%d/%m/%Y"), "date"),
        ("x", [f"called about order {i}" for i in range(N)], "text"),
        ("x", [7] * N, "constant"),
        ("x", [None] * N, "constant"),
        ("x", ["Anvers"] * (N - 1) + ["ANVERS."], "constant"),
    ],
)
def test_a_columns_role_follows_its_values(name, values, role):
    assert fitted(values, name).role == role


def test_the_user_can_overrule_a_role():
    assert fitted(np.arange(N), keep=["column"]).role == "number"
    assert fitted(np.arange(N) % 3, categorical="column").categories == ["0", "1", "2"]
    assert fitted(np.arange(N) % 3, drop=["Column"]).role == "dropped"
    with pytest.raises(RBFlowError, match=r"Did you mean 'column'\? Set `drop`"):
        fitted(np.arange(N), drop=["colum"])
    with pytest.raises(RBFlowError, match="both `keep` and `drop`"):
        fitted(np.arange(N), keep=["column"], drop=["column"])
    with pytest.raises(RBFlowError, match=r"no column to learn from.*`keep`"):
        TableEncoder.fit(pd.DataFrame({"id": range(N)}))


def test_an_arrays_counter_is_a_feature():
    assert TableEncoder.fit(np.arange(2 * N).reshape(N, 2)).n_features == 2


def test_z_scores_match_scikit_learn():
    train, test = RNG.normal(5, 3, (2, 50, 4))
    features = TableEncoder.fit(train, scaling="zscore").transform(test)
    assert features.dtype == np.float32
    np.testing.assert_allclose(features, StandardScaler().fit(train).transform(test), atol=1e-6)


def test_numeric_blocks_equal_the_column_by_column_encoding(monkeypatch):
    monkeypatch.setattr(columns, "BLOCK_CELLS", 14)
    scales = iter([Scale(1, 2), Scale(0.5, 2, 1, 3), Scale(3, 4), Scale(0, 1, 2, 0.1)])
    monkeypatch.setattr(Scale, "fit", lambda *_: next(scales))
    X = RNG.normal(size=(40, 4))
    X[::11, 1:3] = np.nan
    coder = TableEncoder.fit(X)
    X[5, 0] = np.nan
    as_objects = pd.DataFrame(X).astype(object)
    np.testing.assert_array_equal(coder.transform(X), coder.transform(as_objects))


def test_decoding_gives_the_rows_back_after_a_trip_through_json():
    stored = json.dumps(TableEncoder.fit(PEOPLE).to_dict(), allow_nan=False)
    coder = TableEncoder.from_dict(json.loads(stored))
    back = coder.decode(coder.transform(PEOPLE))
    back["joined"] = back["joined"].dt.round("min")  # float32 keeps a date to a few seconds
    pd.testing.assert_frame_equal(back, PEOPLE, check_dtype=False)


def test_columns_are_found_by_name_whatever_their_order_and_type():
    coder = TableEncoder.fit(PEOPLE)
    other = PEOPLE.iloc[:, ::-1].astype({"children": "Int64", "city": "category", "joined": str})
    other = other.rename(columns=str.upper).assign(extra=1)
    np.testing.assert_array_equal(coder.transform(other), coder.transform(PEOPLE))
    assert coder.transform(PEOPLE[:0]).shape == (0, coder.n_features)


def test_an_unseen_category_sets_no_feature_and_is_counted():
    coder = TableEncoder.fit(PEOPLE)
    rows = PEOPLE[:4].assign(city=["Lima", "OSLO", None, "Lima"])
    cities = coder.decode(coder.transform(rows))["city"]
    assert list(cities) == ["(unseen)", "Oslo", "NA", "(unseen)"]
    assert {name: rows.sum() for name, rows in coder.encode(rows).unseen.items()} == {"city": 2}


def test_rare_categories_share_a_feature():
    column = fitted(["AA"] * 60 + ["B"] * 57 + ["w", "x", "y"])
    assert (column.categories, column.rare_count, column.width) == (["AA", "B"], 3, 3)


def test_only_the_unit_of_training_is_taken_off():
    coder = TableEncoder.fit(pd.DataFrame({"x": [f"{i / 4} kg" for i in range(N)]}))
    rows = pd.DataFrame({"x": ["2.5kg", "3"]})
    assert list(coder.decode(coder.transform(rows))["x"]) == [2.5, 3]
    with pytest.raises(RBFlowError, match="'500 g' is not a number"):
        coder.transform(pd.DataFrame({"x": ["500 g"]}))


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (np.array([[1, 2], [np.nan, -np.inf]]), "Row 1, column 'column_2': '-inf' is infinite"),
        (np.array([[1e200, 2]]), "too large"),
        ([[1, "tall"]], "'tall' is not a number"),
        ([[1, {}]], "holds a dict"),
        (np.ones((2, 3)), "3 features, but the model is expecting 2"),
        (np.ones(2), "Reshape your data"),
    ],
)
def test_bad_rows_are_named(X, message):
    with pytest.raises(RBFlowError, match=message):
        TableEncoder.fit(RNG.normal(size=(9, 2))).transform(X)


def test_tables_past_a_limit_are_refused(monkeypatch):
    with pytest.raises(RBFlowError, match="25,001 columns"):
        TableEncoder.fit(np.zeros((2, limits.MAX_COLUMNS + 1)))
    monkeypatch.setattr(encoder, "MAX_FEATURES", 6)
    with pytest.raises(RBFlowError, match=r"7 features.*`drop`"):
        TableEncoder.fit(PEOPLE)
    monkeypatch.setattr(categories, "MAX_CATEGORIES", 2)
    with pytest.raises(RBFlowError, match="'city' has 3 categories"):
        TableEncoder.fit(PEOPLE)

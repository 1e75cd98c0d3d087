import datetime as dt
from collections import namedtuple
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from rbflow import RBFClassifier, RBFlowError
from rbflow.data.encoder import TableEncoder

RNG, N = np.random.default_rng(0), 60
TABLE = pd.DataFrame(
    {"a": RNG.normal(size=N), "b": RNG.normal(5, 1, N), "c": RNG.choice(["x", "y"], N)}
)
Y = TABLE["a"].to_numpy() > 0
KINDS = {
    "Polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "Arrow": pa.table,
    "batch": pa.RecordBatch.from_pandas,
    "Arrow types": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "structured": lambda frame: frame.to_records(index=False),
    "columns": lambda frame: frame.to_dict("list"),
    "records": lambda frame: frame.to_dict("records"),
    "tuples": lambda frame: list(map(namedtuple("Row", frame)._make, frame.to_numpy())),
}


@pytest.fixture(scope="module")
def model():
    return RBFClassifier(4, refine=False, n_folds=0).fit(TABLE, Y)


@pytest.mark.parametrize("kind", KINDS)
def test_names_count_in_every_kind_of_table(model, kind):
    other = KINDS[kind](TABLE[["c", "b", "a"]])
    np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(TABLE))
    assert TableEncoder.fit(other).input_names == ["c", "b", "a"]


def test_numbered_columns_keep_their_numbers():
    array = TABLE[["a", "b"]].to_numpy()
    frame, encoder = pd.DataFrame(array), TableEncoder.fit(array)
    for other in frame[[1, 0]], pl.DataFrame(array), pl.DataFrame(array)[:, ::-1]:
        np.testing.assert_array_equal(encoder.transform(other), encoder.transform(array))
    swapped = TableEncoder.fit(frame[[1, 0]])
    np.testing.assert_array_equal(swapped.transform(frame), swapped.transform(frame[[1, 0]]))


NUMBERS = [None, *(n * 7 % 40 for n in range(N - 1))]


def each(make):
    return [None if n is None else make(n) for n in NUMBERS]


@pytest.mark.parametrize("library", ["Arrow", "Polars", "pandas", "pandas on Arrow"])
@pytest.mark.parametrize(
    ("column", "role", "unit"),
    [
        (pa.array(NUMBERS, pa.uint8()), "number", 1),
        (pa.array(NUMBERS, pa.float32()), "number", 1),
        (pa.array(each(lambda n: Decimal(n) / 8), pa.decimal128(6, 3)), "number", 1 / 8),
        (pa.array(each(lambda n: dt.date(1970, 1, 1) + dt.timedelta(n))), "date", 1),
        (
            pa.array(each(lambda n: (24 * n - 9) * 3_600_000), pa.timestamp("ms", "Asia/Tokyo")),
            "date",
            1,
        ),
        (pa.array(each(lambda n: dt.timedelta(hours=n))), "duration", 3600),
        (pa.array(each(lambda n: dt.time(0, n))), "duration", 60),
        (pa.array(each(lambda n: n % 2 == 0)), "category", None),
        (pa.array(each(lambda n: str(n % 3))).dictionary_encode(), "category", None),
        (pa.array(each(lambda n: "ab"[n % 2]), pa.string_view()), "category", None),
        (pa.array(each(lambda n: b"ab"[: n % 2 + 1])), "category", None),
        (pa.array(each(lambda n: [n])), None, None),
        (pa.array(each(lambda n: {"n": n})), None, None),
    ],
    ids=lambda part: str(getattr(part, "type", "")),
)
def test_every_column_type_is_read_or_refused_by_name(library, column, role, unit):
    table = pa.table({"v": column})
    table = {
        "Arrow": lambda: table,
        "Polars": lambda: pl.from_arrow(table),
        "pandas": table.to_pandas,
        "pandas on Arrow": lambda: table.to_pandas(types_mapper=pd.ArrowDtype),
    }[library]()
    if role is None:
        with pytest.raises(RBFlowError, match="column 'v' holds a"):
            TableEncoder.fit(table)
        return
    encoder = TableEncoder.fit(table, scaling="none")
    encoded = encoder.encode(table)
    assert encoder.columns[0].role == role and not encoded.unseen
    assert np.flatnonzero(encoded.missing["v"]).tolist() == [0]
    if unit:
        np.testing.assert_allclose(encoded.features[1:, 0], np.array(NUMBERS[1:]) * unit)


def test_the_types_of_one_library_alone():
    wide = pl.DataFrame(
        {"v": pl.Series(NUMBERS, dtype=pl.Int128), "o": pl.Series(NUMBERS, dtype=pl.Object)}
    )
    thin = pd.DataFrame({"v": pd.arrays.SparseArray(np.array(NUMBERS, float))})
    for table in wide, thin:
        assert (
            TableEncoder.fit(table, scaling="none").transform(table)[1:, -2].tolist() == NUMBERS[1:]
        )
    with pytest.raises(RBFlowError, match=r"column 'z'.* is a complex number"):
        TableEncoder.fit(pd.DataFrame({"z": [1j, 2, 3]}))


def test_a_sparse_matrix_that_cannot_be_made_dense_is_refused():
    with pytest.raises(RBFlowError, match=r"sparse 90,000,000 x 20,000 matrix dense needs .* GB"):
        RBFClassifier().fit(sparse.coo_array((90_000_000, 20_000)), [0, 1])


def test_numpys_booleans_and_object_arrays_stand_for_pythons(model):
    other = RBFClassifier(np.int64(4), refine=np.False_, classwise=np.True_, n_folds=0)
    other.set_params(drop=np.array([], object)).fit(TABLE.astype(object), Y.astype(object))
    assert other.classes_.dtype == bool and other.score(TABLE, Y.astype(object)) > 0.8
    found = other.decide(TABLE, probabilities=np.True_, per_class=np.False_)
    pd.testing.assert_frame_equal(found, model.decide(TABLE, probabilities=True))
    with pytest.raises(RBFlowError, match="per_class must be True or False"):
        model.decide(TABLE, per_class="no")


@pytest.mark.parametrize("kind", [pl.Categorical, pl.Enum(["y", "x", "never"])])
@pytest.mark.parametrize("level", [pl.CompatLevel.oldest(), pl.CompatLevel.newest()])
def test_categories_from_polars_are_read_by_every_route(kind, level):
    plain = TABLE.assign(c=TABLE["c"].mask(TABLE.index == 3))
    polars = pl.from_pandas(plain).with_columns(pl.col("c").cast(kind))
    arrow, encoder = polars.to_arrow(compat_level=level), TableEncoder.fit(plain)
    on_arrow = pd.DataFrame({n: pd.arrays.ArrowExtensionArray(arrow[n]) for n in plain})
    chunked = pa.concat_tables([arrow[:9], arrow[9:]])
    for table in polars, arrow, pa.table(polars), arrow.to_batches()[0], chunked, on_arrow:
        features = TableEncoder.fit(table).transform(table)
        np.testing.assert_array_equal(features, encoder.transform(plain))

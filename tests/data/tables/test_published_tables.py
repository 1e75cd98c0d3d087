"""Real files, untouched. They are no part of the project, so these tests skip without them."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from rbflow.data.audit import check_target, leak_warnings
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables.reading import iter_rows, read_labelled

PENGUIN_EXTRAS = ["Sample Number", "Region", "Stage", "Individual ID"]
# file: (target, rows, classes, number columns, columns set aside)
FILES = {
    "Iris.csv": ("Species", 150, 3, 4, ["Id"]),
    "iris.data": (None, 150, 3, 4, []),
    "penguins.csv": ("species", 344, 3, 5, []),
    "penguins_raw.csv": ("Species", 344, 3, 6, PENGUIN_EXTRAS),
    "titanic.csv": ("Survived", 891, 2, 5, ["PassengerId", "Name", "Ticket", "Cabin"]),
    "adult.data": ("Label", 32_561, 2, 6, []),
    "bank-additional.csv": ("y", 4_119, 2, 10, []),
    "breast-cancer-data.csv": ("diagnosis", 569, 2, 30, ["id"]),
    "WA_Fn-UseC_-Telco-Customer-Churn.csv": ("Churn", 7_043, 2, 4, ["customerID"]),
    "Dry_Bean_Dataset.csv": ("Class", 13_611, 7, 16, []),
    "pendigits.tra": (None, 7_494, 10, 16, []),
    "pendigits.tes": (None, 3_498, 10, 16, []),
}


read = cache(read_labelled)


@pytest.mark.parametrize("file", FILES)
def test_a_published_file_needs_only_its_target(real_data, file):
    named, rows, classes, numbers, aside = FILES[file]
    table, target = read(path := real_data / "as-published" / file, named)
    check_target(table[target], target)
    encoder = TableEncoder.fit(table.drop(columns=target))
    assert (len(table), table[target].nunique()) == (rows, classes)
    assert sum(column.role == "number" for column in encoder.columns) == numbers
    assert [name for name in encoder.input_names if name not in encoder.groups] == aside
    assert leak_warnings(encoder, table, table[target]) == []
    streamed = [encoder.transform(frame) for frame in iter_rows(path, encoder)]
    np.testing.assert_array_equal(np.concatenate(streamed), encoder.transform(table))


@pytest.mark.parametrize("suffix", ["xlsx", "arff"])
def test_the_dry_bean_files_give_one_table(real_data, suffix):
    stem = real_data / "as-published" / "Dry_Bean_Dataset"
    ours, csv = (read(stem.with_suffix(f".{end}"), "Class")[0] for end in (suffix, "csv"))
    # The CSV was saved with ten digits.
    pd.testing.assert_frame_equal(ours.set_axis(csv.index), csv, rtol=1e-9, atol=1e-9)

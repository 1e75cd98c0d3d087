"""The benchmark's tables of numbers, split for training and testing."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rbflow.data.sources.builtin import builtin_table
from rbflow.data.splits import split_rows
from rbflow.data.tables.reading import read_labelled

BUILTIN = ("iris", "wine", "breast_cancer", "digits")
# File, target, and the published split: a count of leading rows or a test file.
FILES = {
    "satellite": ("tables/satellite.csv", "classes", 4_435),
    "letter": ("tables/letter.csv", "lettr", 16_000),
    "shuttle": ("tables/shuttle.csv", "Class", 43_500),
    "pendigits": ("as-published/pendigits.tra", None, "as-published/pendigits.tes"),
    "Dry Bean": ("as-published/Dry_Bean_Dataset.csv", "Class", None),
    "bank": ("as-published/bank-additional.csv", "y", None),
}
SPLITS = {"iris": 20, "wine": 20, "breast_cancer": 20, "digits": 3}
NAMES = (*BUILTIN, *FILES)


class Split(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    seed: int


def splits(name: str, data: Path) -> list[Split]:
    """The published split or, without one, stratified 70/30 ones: many of a small table."""
    if name in BUILTIN:
        (frame, target), published = builtin_table(name), None
    else:
        file, column, published = FILES[name]
        frame, target = read_labelled(data / file, column)
    if isinstance(published, str):
        parts = [(frame, read_labelled(data / published, target, like=frame)[0])]
    elif published:
        parts = [(frame.iloc[:published], frame.iloc[published:])]
    else:
        rows = [split_rows(frame[target], seed=seed) for seed in range(SPLITS.get(name, 1))]
        parts = [(frame.iloc[train], frame.iloc[test]) for train, test in rows]

    def separated(part: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        return part.drop(columns=target), part[target].to_numpy(object)

    return [Split(*separated(a), *separated(b), seed) for seed, (a, b) in enumerate(parts)]

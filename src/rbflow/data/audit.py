"""Reasons to doubt a result, found before training."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from rbflow.data.codes import looks_like_measurements
from rbflow.data.columns.base import OrderedColumn
from rbflow.data.encoder import TableEncoder, by_kind
from rbflow.data.limits import MAX_CLASSES
from rbflow.data.tables import cells, names
from rbflow.errors import RBFlowError, setting

MIN_TEST_ROWS = 5
LEAK_SAMPLE, LEAK_CELLS = 50_000, 500_000


def check_target(labels: ArrayLike, name: str = "the target") -> None:
    """Refuse one class, too many, and a column that has hardly two labels alike."""
    counts = _counts(labels)
    rows, classes = int(counts.sum()), len(counts)
    column = name if name == "the target" else f"the target {name!r}"
    if classes < 2:
        found = f"only one class, {counts.index[0]!r}" if classes else "no labels"
        raise RBFlowError(
            f"There is {found} in {column}; a classifier needs at least two. Check data.target."
        )
    if classes > max(rows / 2, 10):
        numbers = looks_like_measurements(labels)
        what = "measurements" if numbers else "ids or free text"
        raise RBFlowError(
            f"The values of {column} look like {what}: "
            f"{classes:,} different ones in {rows:,} rows. Set "
            + ("data.task to regression." if numbers else "data.target to a column of classes.")
        )
    if classes > MAX_CLASSES:
        raise RBFlowError(
            f"There are {classes:,} classes in {column}; the limit is {MAX_CLASSES:,}. "
            "Merge some, or check data.target."
        )


def column_warnings(
    encoder: TableEncoder, train: pd.DataFrame, y: ArrayLike, classes: bool
) -> list[str]:
    """What became of the training columns, and any that gives the target away."""
    found = [text for kind, own in by_kind(encoder.columns).items() for text in kind.findings(own)]
    return found + (leak_warnings if classes else _number_leaks)(encoder, train, y)


def _number_leaks(encoder: TableEncoder, train: pd.DataFrame, y: ArrayLike) -> list[str]:
    rows = _sample(len(train), len(encoder.used))
    sample = encoder.select(train.iloc[rows])
    numbers = [column for column in encoder.used if isinstance(column, OrderedColumn)]
    ranks = pd.DataFrame({c.name: c.read(sample[c.name], encoder.spelling) for c in numbers}).rank()
    with np.errstate(all="ignore"):
        agreement = ranks.corrwith(pd.Series(np.asarray(y)[rows]).rank()).abs()
    return _leaks(list(agreement.index[(agreement > 0.999) & (ranks.count() >= 30)]), "target")


def _sample(rows: int, columns: int) -> NDArray[np.int64]:
    count = min(LEAK_SAMPLE, max(LEAK_CELLS // columns, 1000))
    return np.random.default_rng(0).permutation(rows)[:count]


def leak_warnings(encoder: TableEncoder, train: pd.DataFrame, labels: ArrayLike) -> list[str]:
    """Columns that alone tell the label: sorted by one, neighbours almost never differ in it."""
    rows = _sample(len(train), len(encoder.used))
    y = pd.factorize(np.asarray(labels)[rows])[0]
    chance = 1 - ((np.bincount(y) / len(y)) ** 2).sum()
    sample, leaks = encoder.select(train.iloc[rows]), []
    for column in (column for column in encoder.used if column.movable):
        key = column.read(sample[column.name], encoder.spelling)
        if isinstance(column, OrderedColumn):
            order, pairs, borders = key.argsort(kind="stable"), np.ones(len(y) - 1, bool), y.max()
        else:
            column.encode(key, features := np.zeros((len(y), column.width), np.float32))
            features[:, column.learned] = 0
            key = (features * np.random.default_rng(0).random(column.width)).sum(1)
            order = key.argsort(kind="stable")
            pairs, borders = np.diff(key[order]) == 0, 0
        changes, expected = (np.diff(y[order]) != 0)[pairs].sum(), chance * pairs.sum()
        if expected >= 10 + borders and changes <= borders + 0.02 * expected:
            leaks.append(column.name)
    return _leaks(leaks, "label")


def _leaks(leaks: list[str], what: str) -> list[str]:
    if not leaks:
        return []
    subject = "Column" if len(leaks) == 1 else "Each of the columns"
    return [
        f"{subject} {names.listing(leaks)} alone gives the {what} away. If it will not be known "
        f"when you predict, list it in {setting('prepare.drop')}."
    ]


def class_warnings(train_labels: ArrayLike, test_labels: ArrayLike | None = None) -> list[str]:
    """Classes too rare to evaluate, never trained on, or likely to be a slip of the pen."""
    train, test = _counts(train_labels), _counts([] if test_labels is None else test_labels)
    classes = sorted({*train.index, *test.index})
    warnings = []
    rare = [c for c in classes if c in train.index and test.get(c, 0) < MIN_TEST_ROWS]
    if rare and test_labels is not None:
        warnings.append(
            f"Too rare to evaluate, with fewer than {MIN_TEST_ROWS} test rows: "
            f"{_classes(rare)}. Precision and recall say little there."
        )
    if unseen := [c for c in classes if c not in train.index]:
        warnings.append(
            f"No training row has {_classes(unseen)}, so those test rows count as errors."
        )
    if missing := [c for c in classes if c.lower() in cells.MISSING_WORDS - {"none", "-"}]:
        warnings.append(
            f"Training on {_classes(missing)}. If it means that the label is unknown, "
            "leave those rows out, or list it in data.missing."
        )
    spellings: dict[str, list[str]] = {}
    for label in classes:
        stem = label.strip().removesuffix(".0").rstrip(".")
        stem = re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])", " ", stem)  # Between two letters.
        spellings.setdefault(stem.casefold() if len(stem) > 1 else stem, []).append(label)
    if alike := [c for same in spellings.values() if len(same) > 1 for c in same]:
        warnings.append(
            f"The {_classes(alike)} differ only in case, spaces or a final '.' or '.0'. If they "
            "are meant to be the same, spell them alike."
        )
    return warnings


def _counts(labels: ArrayLike) -> pd.Series:
    return pd.Series(np.asarray(labels)).value_counts().rename(index=str)


def _classes(labels: Iterable[str]) -> str:
    labels = list(labels)
    return f"{'class' if len(labels) == 1 else 'classes'} {names.listing(labels)}"

"""Edits of a workspace's model, which `prepare` makes again in the training rows.

edits.json lists them in order. It names a row by a hash of its cells, or an image by one of its
file, so an edit finds its row wherever that has moved. Added rows lie in data/added, under DVC.

An edit of a test row reaches only the model on all rows. People correct the labels that the model
disagrees with, so a score on corrected test rows would flatter it.
"""

import hashlib
import subprocess
import sys
from collections.abc import Set
from typing import Any

import numpy as np
import pandas as pd

from rbflow.data.tables.cells import as_text
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.pipeline.targets import usable_rows
from rbflow.pipeline.workspace import Edits, Workspace
from rbflow.tasks import Classification, Regression

BY_CHANCE = 0.1  # Where chance gives this many equal rows, one more is evidence and no copy.
SKIPPED = "Skipped"  # How a finding starts that tells of edits which were not made.


def replay(
    workspace: Workspace,
    train: pd.DataFrame,
    test: pd.DataFrame,
    target: str,
    group: str | None = None,
    recorded: Edits | None = None,
) -> pd.DataFrame:
    """The training rows with the edits made. The test rows only keep their copies out."""
    if not (recorded := recorded or workspace.edits()).edits:
        return train
    keys, tested = (row_keys(rows, recorded.columns) for rows in (train, test))
    by_inputs, tested_inputs = (row_keys(rows, recorded.inputs) for rows in (train, test))
    labels, skipped, withheld = dict(train[target].items()), [], 0
    for edit in recorded.edits:
        if "add" in edit:
            train, rows = train.loc[keys.index], added_rows(workspace, edit["add"])
            if len(rows := _new_rows(workspace, rows, train, test, target, group)):
                train, labels = appended(train, rows), labels | dict(rows[target].items())
                keys = pd.concat([keys, row_keys(train[-len(rows) :], recorded.columns)])
            continue
        rows, is_tested = keys.index[keys == edit["row"]], edit["row"] in tested.array
        if not (len(rows) or is_tested):  # A column that the model does not use may have changed.
            _check_columns(recorded.inputs, train)
            rows = keys.index.intersection(by_inputs.index[by_inputs == edit.get("inputs")])
            is_tested = edit.get("inputs") in tested_inputs.array
        if is_tested and edit.get("test"):
            withheld += 1
            continue
        found = [row for row in rows if label_key(edit["row"], labels[row]) == edit["was"]]
        if not found:
            why = "is now a test row" if is_tested else "is gone or has changed"
            skipped.append(("has since been corrected" if len(rows) else why, edit["name"]))
            continue
        row = next((row for row in found if str(row) == edit["name"]), found[0])
        if "label" in edit:
            labels[row] = edit["label"]
        else:
            keys = keys.drop(row)
    for why, names in pd.DataFrame(skipped, columns=["why", "name"]).groupby("why")["name"]:
        _report_skipped(names, f"edit(s) whose row {why}")
    if withheld:
        report(
            f"Edits of test rows ({withheld:,}) reach only the model on all rows. The scores take "
            "those rows as the data gives them."
        )
    kind = float if train[target].dtype.kind == "f" else str
    return train.loc[keys.index].assign(**{target: [kind(labels[r]) for r in keys.index]})


def _check_columns(inputs: list[str], train: pd.DataFrame) -> None:
    if absent := [name for name in inputs if name not in train]:
        raise RBFlowError(
            f"edits.json knows its rows by the column {absent[0]!r}, which the data no longer has. "
            "Put it back and list it in prepare.drop or, to drop the edits, delete edits.json."
        )


def row_keys(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    """A hash of each row's cells in those of the `columns` that it fills."""
    texts = _texts(rows.filter(columns))
    cells = (zip(texts.columns, row, strict=True) for row in texts.to_numpy())
    return pd.Series([_hash([p for p in row if p[1]]) for row in cells], rows.index, object)


def label_key(row: str, label: object) -> str:
    return _hash([row, as_text(label)])


def entry(recorded: Edits, row: pd.DataFrame, was: Any, name: str, unique: Set[str]) -> dict:
    """For an edit of that one row, whose inputs also name it if their key is `unique`."""
    key, inputs = (row_keys(row, some).iloc[0] for some in (recorded.columns, recorded.inputs))
    found = {"row": key, "was": label_key(key, was), "name": name or key}
    return found | ({"inputs": inputs} if inputs in unique else {})


def unique_inputs(recorded: Edits, table: pd.DataFrame) -> set[str]:
    return set(row_keys(table, recorded.inputs).drop_duplicates(keep=False))


def added_rows(workspace: Workspace, name: str) -> pd.DataFrame:
    if not (file := workspace.added / f"{name}.parquet").is_file():
        raise RBFlowError(
            f"{file} is missing, and edits.json adds its rows. Run `dvc pull`, or delete that edit."
        )
    rows = pd.read_parquet(file)
    for name in rows.attrs.get("images", ()):
        rows[name] = rows[name].map(lambda path: workspace.locate(path).as_posix(), "ignore")
    return workspace.read_manifest(file) if rows.attrs["kind"] == "image" else rows


def track_added(workspace: Workspace) -> None:
    if workspace.added.is_dir() and (workspace.root / "dvc.yaml").is_file():
        command = [sys.executable, "-m", "dvc", "add", workspace.portable(workspace.added)]
        if subprocess.run(command, cwd=workspace.root, capture_output=True).returncode:
            report("DVC does not have the added rows yet. Run `dvc add data/added`.")


def _new_rows(
    workspace: Workspace,
    rows: pd.DataFrame,
    train: pd.DataFrame,
    test: pd.DataFrame,
    target: str,
    group: str | None,
) -> pd.DataFrame:
    """Those of the added `rows` that are new to the data, and tell nothing of the test rows."""
    inputs = rows.attrs["inputs"]
    if not {*inputs, target} <= set(rows) & set(train):
        _report_skipped(rows.index, "added row(s) whose columns the data no longer has")
        return rows[:0]
    numbers = train[target].dtype.kind == "f"
    rows = usable_rows(
        rows.astype({target: str}), target, Regression if numbers else Classification
    )
    data = pd.concat([train, test])
    if workspace.kind == "image":
        from rbflow.data.images.splits import _picture_digests

        new, known = (
            _picture_digests(list(some["path"]), list(some["digest"]), workspace.cache)
            for some in (rows, data)
        )
        copies = np.isin(new, known)
    else:  # Equal inputs make a copy although the ids differ. So do equal ids among common inputs.
        shared = [name for name in rows if name in data and name != target]
        copies = _copies(rows[inputs], data[inputs]) | _copies(rows[shared], data[shared])
    _report_skipped(rows.index[copies], "added row(s) already present, for training or testing")
    if group in rows and group in test:
        tested = _texts(rows[[group]])[group].isin(set(map(as_text, test[group])) - {""})
        _report_skipped(rows.index[tested & ~copies], "added row(s) in a group of the test rows")
        copies |= tested.to_numpy()
    return rows[~copies]


def _copies(rows: pd.DataFrame, data: pd.DataFrame) -> Any:
    """Which `rows` are in `data`, although few equal ones would be if columns were independent."""
    rows, data = _texts(rows), _texts(data)
    shares = [(rows[c].map(data[c].value_counts()).fillna(1) - 1) / len(data) for c in rows]
    present = pd.MultiIndex.from_frame(rows).isin(pd.MultiIndex.from_frame(data))
    return present & (len(data) * np.prod(shares, axis=0) < BY_CHANCE)


def appended(train: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    both = pd.concat([train, rows.dropna(axis="columns", how="all")])[train.columns]
    both = both.astype(dict.fromkeys(train.select_dtypes("category"), "category"))
    both.attrs = train.attrs
    return both


def _texts(rows: pd.DataFrame) -> pd.DataFrame:
    """Cells as text, so that 3 and 3.0 are equal."""
    return rows.astype(object).map(as_text)


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:24]


def _report_skipped(names: Any, what: str) -> None:
    if len(names):
        report(f"{SKIPPED} {len(names):,} {what}, the first at row {next(iter(names))}.")

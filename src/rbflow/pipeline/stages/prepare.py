"""Stage 2: split the rows, and only then learn how to encode them."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rbflow.data.audit import class_warnings, column_warnings, duplicate_warnings
from rbflow.data.checks import Tally
from rbflow.data.encoder import TableEncoder
from rbflow.data.splits import Split
from rbflow.data.tables.names import find_column
from rbflow.errors import RBFlowError
from rbflow.findings import collected, report
from rbflow.pipeline.dataset import TEST_ROWS, Dataset, features_file, read_table, write_targets
from rbflow.pipeline.edits import appended, edits_digest, replay
from rbflow.pipeline.targets import choose_task, table_inputs, usable_rows, weight_column
from rbflow.pipeline.workspace import Record, Workspace, read_json, write_json
from rbflow.pipeline.workspace.params import Params
from rbflow.settings import ValidationSettings
from rbflow.tasks import Classification, Task
from rbflow.training.data import Targets

MAX_CROSS_VALIDATED_ROWS = 20_000
_LISTED_COLUMNS = 40


def run(workspace: Workspace, params: Params, *, all_rows: bool = False) -> Record:
    """With `all_rows`, the test rows join the training rows."""
    edits = edits_digest(workspace)
    with workspace.writing("prepare") as folder, workspace.writing("resamples") as resamples:
        prepare = {"table": _prepare_table, "image": _prepare_images}[workspace.kind]
        with collected() as notes:
            prepare(folder, resamples, workspace, params, all_rows)
        about = read_json(folder / "dataset.json")
        write_json(folder / "dataset.json", about | {"notes": notes, "edits": edits})
        # DVC warns of an empty folder.
        write_json(resamples / "count.json", len(list(resamples.iterdir())))
    data = Dataset.of(workspace)
    data.report_choices(params)  # A typo should not wait for the training.
    sizes = {"training_rows": len(data.y("train")), "test_rows": len(data.y("test"))}
    _describe(data, **sizes)
    task = data.targets.task
    classes = {"n_classes": task.n_outputs} if data.labels else {}
    return Record(choices={"kind": data.kind, "task": task.name, **classes, **sizes})


class _Roles(NamedTuple):
    """What is predicted, and the columns that are no inputs."""

    task: type[Task]
    target: str
    weight: str | None


def _prepare_table(
    folder: Path, resamples: Path, workspace: Workspace, params: Params, all_rows: bool
) -> None:
    table, target = read_table(workspace, params)
    task = choose_task(table[target], params.task, table_inputs(table, target, params))
    roles = _Roles(task, target, weight_column(table, target, params))
    table = usable_rows(table, target, task, roles.weight)
    if params.cross_validation.repeats and not all_rows:
        with collected():  # The main split has the findings that matter.
            _write_resamples(resamples, workspace, table, roles, params)
    if params.data.test_source is not None:
        with collected() as notes:
            train, test = table, read_table(workspace, params, (table, target))[0]
            # Test rows are not weighted, unless they are to be trained on.
            if (weight := roles.weight if all_rows else None) and weight not in test:
                test = test.assign(**{weight: table[weight].mean()})
            test = usable_rows(test, target, task, weight)
        report(*(f"In the test file: {note}" for note in notes))
        if all_rows:  # The second file's row numbers carry on from the first's.
            train, test = appended(train, test.set_axis(test.index + train.index.max())), test[:0]
    elif all_rows:
        train, test = table, table.iloc[:0]
    else:
        labels, groups = task.split_labels(table[target]), _groups(table, params)
        split = Split.of(labels, groups, ordered=params.prepare.ordered)
        tested = split.test_rows(params.prepare.test_size, params.seed)
        train, test = table[~tested], table[tested]
    del table  # A large one should not stay in memory beside its two parts.
    train = _edited(workspace, train, test, roles, params)
    encoder = _fit_encoder(train, roles, params)
    inputs = train.drop(columns=target)
    report(*column_warnings(encoder, inputs, train[target], task is Classification))
    report(*duplicate_warnings(encoder, train, test))
    if task is Classification:
        report(*class_warnings(train[target], None if all_rows else test[target]))
    _write_table(folder, encoder, train, test, roles, params)
    used = test.reindex(columns=list(encoder.groups))
    used.attrs = {key: test.attrs[key] for key in ("file", "spelling") if key in test.attrs}
    used.to_parquet(folder / TEST_ROWS, index=False)


def _edited(
    workspace: Workspace, train: pd.DataFrame, test: pd.DataFrame, roles: _Roles, params: Params
) -> pd.DataFrame:
    rows = replay(workspace, train, test, roles.target, _group_column(train, params))
    return rows.fillna({roles.weight: train[roles.weight].mean()}) if roles.weight else rows


def _group_column(table: pd.DataFrame, params: Params) -> str | None:
    if params.prepare.group is None:
        return None
    file = table.attrs.get("file", params.data.source)
    return find_column(params.prepare.group, list(table), "prepare.group in params.yaml", file)


def _groups(table: pd.DataFrame, params: Params) -> pd.Series | None:
    column = _group_column(table, params)
    return None if column is None else table[column]


def _targets(values: pd.Series, params: Params, **how: Any) -> Targets:
    validation, ordered = ValidationSettings.among(vars(params.prepare)), params.prepare.ordered
    return Targets.of(values.to_numpy(), validation, params.seed, ordered=ordered, **how)


def _fit_encoder(train: pd.DataFrame, roles: _Roles, params: Params) -> TableEncoder:
    asked, target = params.prepare, roles.target
    # A test row's group is never seen in training, so its name tells the model nothing.
    group = _group_column(train, params)
    unused = [] if group in (None, target) or asked.group in asked.keep else [str(group)]
    unused += [] if roles.weight is None or roles.weight in asked.keep else [roles.weight]
    return TableEncoder.fit(
        train.drop(columns=target),
        scaling=asked.scaling,
        keep=asked.keep,
        drop=[*asked.drop, *unused],
        categorical=asked.categorical,
        targets=train[target].to_numpy(),
        weights=None if roles.weight is None else train[roles.weight].to_numpy(),
    )


def _write_table(
    folder: Path,
    encoder: TableEncoder,
    train: pd.DataFrame,
    test: pd.DataFrame,
    roles: _Roles,
    params: Params,
) -> None:
    task, target, weight = roles
    for part, rows in (("train", train), ("test", test)):
        inputs = rows.drop(columns=target, errors="ignore")
        features = (encoded := encoder.encode(inputs)).features
        if part == "train":
            extremes = np.stack([features.min(0), features.max(0)])
            tally = Tally(encoder.habits(features.mean(0, np.float64), extremes))
            encoder.cells(inputs).to_parquet(folder / "cells.parquet")
        else:
            tally.add(encoded)
            report(*(f"Among the test rows: {note}" for note in tally.findings()))
        np.save(features_file(folder, part), features)
        np.save(folder / f"{part}.names.npy", np.array(rows.index.tolist()))
    write_json(folder / "encoder.json", encoder.to_dict())
    weights, groups = None if weight is None else train[weight].to_numpy(), _groups(train, params)
    targets = _targets(
        train[target], params, task_type=task, name=target, weights=weights, groups=groups
    )
    about = {"columns": encoder.summary(), "layout": encoder.layout}
    write_targets(folder, targets, test[target], kind="table", **about)


def _write_resamples(
    folder: Path, workspace: Workspace, table: pd.DataFrame, roles: _Roles, params: Params
) -> None:
    """Every row tests once in each repeat. Each split learns its own encoding."""
    if len(table) > MAX_CROSS_VALIDATED_ROWS:
        raise RBFlowError(
            f"Cross-validation is for tables of up to {MAX_CROSS_VALIDATED_ROWS:,} rows. With "
            f"{len(table):,}, one split says enough: set cross_validation.repeats to 0."
        )
    settings, groups = params.cross_validation, _groups(table, params)
    for repeat in range(settings.repeats):
        seed = params.seed + repeat
        labels = roles.task.split_labels(table[roles.target])
        folds = Split.of(labels, groups).folds(settings.n_folds, seed=seed)
        for fold in range(folds.max() + 1):
            split = folder / f"split-{repeat:03}-{fold:03}"
            split.mkdir()
            train, test = table[folds != fold], table[folds == fold]
            train = _edited(workspace, train, test, roles, params)
            _write_table(split, _fit_encoder(train, roles, params), train, test, roles, params)


def _prepare_images(
    folder: Path, resamples: Path, workspace: Workspace, params: Params, all_rows: bool
) -> None:
    from rbflow.data.images.splits import split_images

    fetched = workspace.output_of("fetch")
    images = workspace.read_manifest(fetched / "source.parquet")
    task = choose_task(images["label"], workspace.sources["source"].get("task", params.task))
    if params.data.test_source is not None:
        given = workspace.read_manifest(fetched / "test_source.parquet")
        images = images.assign(split=images["split"].replace({"test": "train"}))
        images = pd.concat([images, given.assign(split="test")], ignore_index=True)
    images = usable_rows(images, "label", task)
    split = split_images(
        images,
        workspace.cache,
        skip_broken=params.prepare.skip_broken,
        test_fraction=params.prepare.test_size,
        seed=params.seed,
        ordered=params.prepare.ordered,
        stratify=task.split_labels,
    )
    train, test, folds = split.train, split.test, split.folds
    if all_rows:
        train, test, folds = pd.concat([train, test]), test.iloc[:0], None
    else:
        report(*split.notes)
    edited = replay(workspace, train.reset_index(drop=True), test, "label")
    if folds is not None:  # Added images join the training images, and not those that validate.
        folds = pd.Series(folds).reindex(edited.index, fill_value=-1).to_numpy()
    train = edited
    if task is Classification:
        report(*class_warnings(train["label"], None if all_rows else test["label"]))
    workspace.write_manifest(train, folder / "train.parquet")
    workspace.write_manifest(test, folder / "test.parquet")
    targets = _targets(train["label"], params, task_type=task, folds=folds)
    write_targets(folder, targets, test["label"], kind="image", columns=[])


def _describe(data: Dataset, training_rows: int, test_rows: int) -> None:
    unit = {"table": "rows", "image": "images"}[data.kind]
    target, y = f" of {data.about['target']!r}" if data.about["target"] else "", data.targets.y
    kinds = f"in {data.targets.task.n_outputs:,} classes{target}"
    kinds = kinds if data.labels else f"with values{target} from {y.min():,.7g} to {y.max():,.7g}"
    print(f"{training_rows:,} training and {test_rows:,} test {unit}, {kinds}")
    columns = shown = data.about["columns"]
    if len(columns) > _LISTED_COLUMNS:
        shown = [column for column in columns if column["detail"]][:_LISTED_COLUMNS]
    width = max((len(column["column"]) for column in shown), default=0)
    for column in shown:
        print(f"  {column['column']:{min(width, 40)}}  {column['role']:9} {column['detail']}")
    if len(shown) < len(columns):
        print(f"  The report lists all {len(columns):,} columns.")
    report(*data.about["notes"])

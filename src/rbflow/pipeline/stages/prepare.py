"""Stage 2: split the rows, and only then learn how to encode them."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbflow.data.audit import class_warnings, column_warnings
from rbflow.data.checks import InputChecks
from rbflow.data.columns.overrides import ROLES
from rbflow.data.detection import encoder_settings, find_structure, groups_of, times_of
from rbflow.data.encoder import TableEncoder
from rbflow.data.images.manifests import given_splits, with_full_paths
from rbflow.data.images.splits import split_images, without_broken
from rbflow.data.splits import Split
from rbflow.data.structure import Structure
from rbflow.data.tables.names import locate
from rbflow.data.target_units import target_unit
from rbflow.findings import collected, report
from rbflow.pipeline.dataset import TEST_ROWS, Dataset, read_table, write_encoded, write_targets
from rbflow.pipeline.edits import appended, replay
from rbflow.pipeline.split_origin import split_sentence
from rbflow.pipeline.splits import Parts, Splitter
from rbflow.pipeline.targets import choose_task, table_inputs, usable_rows, weight_column
from rbflow.pipeline.workspace import Record, Workspace, read_json, write_json
from rbflow.pipeline.workspace.params import Params
from rbflow.settings import StructureSettings, ValidationSettings
from rbflow.training.data import Targets, candidate_tasks

_LISTED_COLUMNS = 40


def run(workspace: Workspace, params: Params, *, all_rows: bool = False) -> Record:
    """With `all_rows`, the test rows join the training rows."""
    edits = workspace.edits().digest
    with workspace.writing("prepare") as folder, workspace.writing("resamples") as resamples:
        prepare = {"table": _prepare_table, "image": _prepare_images}[workspace.kind]
        with collected() as notes:
            prepare(folder, resamples, workspace, params, all_rows)
        about = read_json(folder / "dataset.json")
        write_json(folder / "dataset.json", about | {"notes": notes, "edits": edits})
        # DVC warns of an empty folder.
        write_json(resamples / "count.json", len(list(resamples.iterdir())))
    data = replace(Dataset.of(workspace), as_prepared=True)
    data.report_choices(params)  # A typo should not wait for the training.
    sizes = {"training_rows": len(data.y("train")), "test_rows": len(data.y("test"))}
    _describe(data, **sizes)
    task = data.targets.task
    classes = {"n_classes": task.n_outputs} if data.labels else {}
    return Record(choices={"kind": data.kind, "task": task.name, **classes, **sizes})


def _prepare_table(
    folder: Path, resamples: Path, workspace: Workspace, params: Params, all_rows: bool
) -> None:
    table, target = read_table(workspace, params)
    task = choose_task(table[target], params.task, table_inputs(table, target, params))
    unit = {} if task.has_classes else target_unit(table[target])
    weight = weight_column(table, target, params)
    table = usable_rows(table, target, task, weight)
    readable = without_broken if params.prepare.skip_broken else lambda rows: rows
    table = readable(table)
    splitter = Splitter(task, target, weight, _structure(table, target, params), params)
    if params.cross_validation.repeats and not all_rows:
        with collected():  # The main split has the findings that matter.
            for name, parts in splitter.resamples(table):
                (resamples / f"split-{name}").mkdir()
                _write_table(resamples / f"split-{name}", workspace, parts, splitter)
    test = None
    if (splits := workspace.sources["source"].get("split")) and params.data.test_source is None:
        tested = given_splits(table, splits) == "test"  # As a table of images alone is obeyed.
        table, test = table[~tested], table[tested] if tested.any() else None
    if params.data.test_source is not None:
        with collected() as notes:
            test = read_table(workspace, params, (table, target))[0]
            # Test rows are not weighted, unless they are to be trained on.
            if (weight := weight if all_rows else None) and weight not in test:
                test = test.assign(**{weight: table[weight].mean()})
            test = readable(usable_rows(test, target, task, weight))
        report(*(f"In the test file: {note}" for note in notes))
    if all_rows:
        if test is not None:
            if params.data.test_source:  # The second file's row numbers carry on from the first's.
                test = with_full_paths(test).set_axis(test.index + table.index.max())
            table = appended(table, test)
        parts = Parts(table, table[:0])
    else:
        parts = splitter.drawn(table) if test is None else splitter.given(table, test)
    del table, test  # A large one should not stay in memory beside its two parts.
    _write_table(folder, workspace, parts, splitter)
    write_json(folder / "dataset.json", read_json(folder / "dataset.json") | {"unit": unit})


def _structure(table: pd.DataFrame, target: str, params: Params) -> Structure:
    """The target may be named as the group, but is never found as one."""
    asked = StructureSettings.among(vars(params.prepare))
    roles = {name: getattr(params.prepare, name) for name in ROLES}
    grouped = asked.group not in (None, "auto") and locate([str(asked.group)], [target])
    return find_structure(table if grouped else table.drop(columns=target), asked, roles)


def _targets(values: pd.Series, params: Params, **how: Any) -> Targets:
    validation = ValidationSettings.among(vars(params.prepare))
    targets = Targets.of(values.to_numpy(), validation, params.seed, **how)
    candidate_tasks(targets, params.train, values.index)  # A fault should not wait for training.
    return targets


def _write_table(folder: Path, workspace: Workspace, parts: Parts, splitter: Splitter) -> None:
    """Make the recorded edits in the training rows, and learn the encoding from those alone."""
    (task, target, weight, structure, params), test = splitter, parts.test
    train, asked = replay(workspace, parts.train, test, target, structure.group), params.prepare
    inputs, y = train.drop(columns=target), train[target]
    weights = train[weight].fillna(train[weight].mean()).to_numpy() if weight else None
    unused = list(workspace.sources["source"].get("aside", []))
    unused += [] if weight in (None, params.train.exposure, *asked.keep) else [weight]
    roles: Any = {name: getattr(asked, name) for name in ROLES} | {"drop": [*asked.drop, *unused]}
    roles = encoder_settings(inputs, roles, structure, params.train)
    encoder = TableEncoder.fit(inputs, **roles, targets=y.to_numpy(), weights=weights)
    features = encoder.from_cells(cells := encoder.cells(inputs))
    how = {
        "weights": weights,
        "groups": groups_of(train, structure),
        "times": times_of(train, structure),
        "structure": structure,
        "columns": encoder.hashes(cells, features),
        "kin": encoder.kin(cells),
    }
    targets = _targets(y, params, task_type=task, name=target, features=features, **how)
    encoder, cells, features = encoder.learn(cells, features, **targets.lesson)
    report(*column_warnings(encoder, inputs, y, task.has_classes))
    if task.has_classes:
        report(*class_warnings(y, test[target] if len(test) else None))
    extremes = np.stack([features.min(0), features.max(0)])
    checks = InputChecks(encoder.statistics(features.mean(0, np.float64), extremes))
    encoded = encoder.encode(test.drop(columns=target))
    checks.add(replace(encoded, samples={}))  # The findings go to MLflow, so they quote no cell.
    report(*(f"Among the test rows: {note}" for note in checks.findings()))
    for part, rows in ("train", train), ("test", test):
        np.save(folder / f"{part}.names.npy", np.array(rows.index.tolist()))
    used = test.reindex(columns=list(encoder.groups))
    for column in (images := [column for column in encoder.used if column.names_files]):
        paths = pd.Series(column.read(used[column.name], encoder.spelling), used.index)
        for rows, own in (used, paths), (cells, cells[column.name]):
            rows[column.name] = own.map(lambda path: path and workspace.portable(path))
    used.attrs = {key: test.attrs[key] for key in ("file", "spelling") if key in test.attrs}
    used.to_parquet(folder / TEST_ROWS, index=False)
    write_encoded(folder, encoder, cells, train=features, test=encoded.features)
    about: Any = {"kind": "table", "images": [column.name for column in images]}
    about["given"] = parts.given
    if images:  # DVC runs `embed` only if this folder changes, so it holds all that counts there.
        about["digests"] = [source.get("images") for source in workspace.sources.values()]
        about["resamples"] = asdict(params.cross_validation)
    write_targets(folder, targets, test[target], parts.test_units, **about)


def _prepare_images(
    folder: Path, resamples: Path, workspace: Workspace, params: Params, all_rows: bool
) -> None:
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
    if task.has_classes:
        report(*class_warnings(train["label"], None if all_rows else test["label"]))
    for part, rows in ("train", train), ("test", test):
        workspace.write_manifest(rows.drop(columns="picture"), folder / f"{part}.parquet")
    # Added images have no picture, and stand alone.
    how = {"groups": train["picture"], "structure": Structure(ordered=params.prepare.ordered)}
    targets = _targets(train["label"], params, task_type=task, folds=folds, **how)
    copies = Split.of(test["label"], test["picture"])
    units = copies.units if copies.grouped else None
    write_targets(folder, targets, test["label"], units, kind="image", columns=[])


def _describe(data: Dataset, training_rows: int, test_rows: int) -> None:
    unit = {"table": "rows", "image": "images"}[data.kind]
    target, y = f" of {data.about['target']!r}" if data.about["target"] else "", data.targets.y
    kinds = f"in {data.targets.task.n_outputs:,} classes{target}"
    kinds = kinds if data.labels else f"with values{target} from {y.min():,.7g} to {y.max():,.7g}"
    print(f"{training_rows:,} training and {test_rows:,} test {unit}, {kinds}")
    if test_rows and (sentence := split_sentence(data)):
        print(sentence)
    columns = shown = data.about["columns"]
    if len(columns) > _LISTED_COLUMNS:
        shown = [column for column in columns if column["detail"]][:_LISTED_COLUMNS]
    width = max((len(column["column"]) for column in shown), default=0)
    for column in shown:
        print(f"  {column['column']:{min(width, 40)}}  {column['role']:9} {column['detail']}")
    if len(shown) < len(columns):
        print(f"  The report lists all {len(columns):,} columns.")
    report(*data.about["notes"])

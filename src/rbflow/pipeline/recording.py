"""From an edit of models/rbf to its entries in edits.json, which `edits.replay` reads."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbflow.atomic import atomic_file, check_writable
from rbflow.data.images.manifests import file_digests
from rbflow.data.options import ReadOptions
from rbflow.data.tables.names import locate
from rbflow.data.tables.reading import read_labelled
from rbflow.errors import RBFlowError
from rbflow.findings import collected, report
from rbflow.model.fitted import Model
from rbflow.pipeline.dataset import read_table
from rbflow.pipeline.edits import (
    added_rows,
    appended,
    can_be_made_again,
    label_key,
    row_keys,
    track_added,
)
from rbflow.pipeline.workspace import Workspace, write_json
from rbflow.pipeline.workspace.params import load_params

Addition = tuple[Path, ReadOptions, str | None, str | None]  # DATA, --set, --target and --weight.


@contextmanager
def recording(
    workspace: Workspace, before: Model, after: Model, addition: Addition | None, in_place: bool
) -> Iterator[None]:
    """Around the saving of `after` as the workspace's model, which was `before` if `in_place`."""
    edits = None
    try:
        if not (in_place and can_be_made_again(workspace)):
            raise RBFlowError("The model has changes that edits.json does not list.")
        with collected():  # The data's findings are those of `prepare`.
            edits = workspace.edits()["edits"] + _entries(workspace, before, after, addition)
    except (RBFlowError, OSError) as error:
        report(
            f"The pipeline cannot make this edit again, so it will refuse to replace the model "
            f"until you move that elsewhere. {error}"
        )
    check_writable(workspace.edits_file)
    yield
    if edits is not None:
        write_json(workspace.edits_file, {"model": workspace.model_digest(), "edits": edits})
        print(f"{workspace.edits_file} records the edit, for `dvc repro` and `rbflow refit`.")
        if addition:
            track_added(workspace)
    report("The report and MLflow still hold the model as it was before this edit.")


def _entries(
    workspace: Workspace, before: Model, after: Model, addition: Addition | None
) -> list[dict[str, Any]]:
    old, new, images = _examples(before), _examples(after), before.encoder.kind == "image"
    if addition:
        rows = new.drop(old.index)
        rows = _images(workspace, rows) if images else _rows(workspace, after, rows, addition)
        return [{"add": _store(workspace, rows)}]
    earlier = [added_rows(workspace, e["add"]) for e in workspace.edits()["edits"] if "add" in e]
    key_of, entries = (_image_keys if images else _table_keys)(workspace, before, earlier), []
    for index, name, label in old[old["label"] != new["label"].reindex(old.index)].itertuples():
        key = key_of(index, name)
        entry = {"row": key, "was": label_key(key, label), "name": key if images else name}
        entries.append(entry | ({"label": new["label"][index]} if index in new.index else {}))
    return entries


def _examples(model: Model) -> pd.DataFrame:
    examples = model.examples
    index = examples.given(np.arange(len(examples.labels)))
    names = map(str, index if examples.names is None else examples.names)
    labels = model.task.decode(examples.labels).tolist()
    return pd.DataFrame({"name": list(names), "label": labels}, index, dtype=object)


def _table_keys(
    workspace: Workspace, model: Model, added: list[pd.DataFrame]
) -> Callable[[int, str], str]:
    """The data may have changed since training, so a row counts only if its features agree."""
    table, target = read_table(workspace, load_params(workspace.params_file))
    rows = reduce(appended, added, table)
    features, names = model.encoder.transform(rows.drop(columns=target)), rows.index.astype(str)

    def key_of(index: int, name: str) -> str:
        own = model.examples.features[model.examples.kept(index)]
        for among in names == name, slice(None):
            same = np.isclose(features[among], own, atol=1e-5).all(axis=1)
            if len(keys := set(row_keys(workspace, rows[among][same], target))) == 1:
                return keys.pop()
        raise RBFlowError(f"Row {name} is not in the data as it was in training.")

    return key_of


def _image_keys(
    workspace: Workspace, model: Model, added: list[pd.DataFrame]
) -> Callable[[int, str], str]:
    """The workspace may have moved since training, so the end of a path is enough."""
    trained = pd.read_parquet(workspace.output_of("prepare") / "train.parquet")
    known = dict(zip(map(Path, trained["path"]), trained["digest"], strict=True))
    for part in added:
        known |= dict(zip(map(Path, part["origin"]), part["digest"], strict=True))

    def key_of(index: int, name: str) -> str:
        for path in (Path(*Path(name).parts[start:]) for start in range(len(Path(name).parts))):
            if path in known:
                return known[path]
        raise RBFlowError(f"{name} is not among the pipeline's training images.")

    return key_of


def _rows(
    workspace: Workspace, model: Model, added: pd.DataFrame, addition: Addition
) -> pd.DataFrame:
    """The added rows, read as the data is. Their names start with their numbers in the file."""
    (file, options, label, weight), params = addition, load_params(workspace.params_file)
    table, target = read_table(workspace, params)
    texts = [name for name in table if table[name].dtype.kind == "O"]
    rows, label = read_labelled(file, label or target, options, like=table, keep_text=texts)
    rows = rows.loc[[int(name.split()[0]) for name in added["name"]]]
    rows = rows.assign(**{target: added["label"].astype(str).to_numpy()})
    if weight and not params.data.weight:
        raise RBFlowError("The rows have weights, and data.weight in params.yaml names no column.")
    for at in locate(filter(None, [params.data.weight]), list(table)).values():
        given = [rows.iloc[:, j] for j in locate(filter(None, [weight]), list(rows)).values()]
        rows[table.columns[at]] = given[0] if given else np.nan
    rows = rows[[name for name in table if name in rows]].set_axis(added["name"].tolist())
    inputs = [name for name in model.encoder.groups if name in rows]
    for name in inputs:
        if (table[name].dtype.kind == "M") != (rows[name].dtype.kind == "M") and rows[name].count():
            raise RBFlowError(f"{file.name} does not write the dates in {name!r} as the data does.")
    rows.attrs = {"kind": "table", "inputs": inputs}
    return rows


def _images(workspace: Workspace, added: pd.DataFrame) -> pd.DataFrame:
    """The manifest of copies of the added images, which keep their file's name and folder's."""
    files, copies = list(map(Path, added["name"])), []
    for file, digest in zip(files, digests := file_digests(files, workspace.cache), strict=True):
        copies.append(copy := workspace.added / digest / file.parent.name / file.name)
        if not copy.exists():
            with atomic_file(copy) as scratch:
                shutil.copyfile(file, scratch)
    paths = list(map(workspace.portable, copies))
    rows = added.astype(str).rename(columns={"name": "origin"}).assign(path=paths, digest=digests)
    rows = rows.set_axis(paths)
    rows.attrs = {"kind": "image", "inputs": ["digest"]}
    return rows[~rows.index.duplicated()]


def _store(workspace: Workspace, rows: pd.DataFrame) -> str:
    name = hashlib.sha256(content := rows.to_parquet()).hexdigest()[:24]
    with atomic_file(workspace.added / f"{name}.parquet") as scratch:
        scratch.write_bytes(content)
    return name

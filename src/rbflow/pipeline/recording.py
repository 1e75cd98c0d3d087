"""From an edit of models/rbf to its entries in edits.json, which `edits.replay` reads."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from rbflow.atomic import atomic_file, check_writable
from rbflow.data.images.decoding import located
from rbflow.data.images.manifests import file_digests
from rbflow.data.options import ReadOptions
from rbflow.data.tables.names import find_column
from rbflow.data.tables.reading import read_labelled
from rbflow.errors import RBFlowError
from rbflow.findings import collected, report
from rbflow.model.fitted import Model
from rbflow.pipeline.dataset import read_table
from rbflow.pipeline.edits import (
    added_rows,
    appended,
    entry,
    row_keys,
    track_added,
    unique_inputs,
)
from rbflow.pipeline.lineage import origin, origin_of
from rbflow.pipeline.targets import weight_column
from rbflow.pipeline.workspace import Edits, Workspace
from rbflow.pipeline.workspace.params import load_params
from rbflow.storage import FILES, is_edited

Addition = tuple[Path, ReadOptions, str | None, str | None]  # DATA, --set, --target and --weight.
Finder = Callable[[int, str], pd.DataFrame]  # From an example's index and name to its rows.


@contextmanager
def recording(
    workspace: Workspace, before: Model, after: Model, addition: Addition | None, in_place: bool
) -> Iterator[None]:
    """Around the saving of `after` as the workspace's model, which was `before` if `in_place`."""
    recorded = None
    try:
        if not in_place or (is_edited(workspace.model) and not workspace.model_is_recorded):
            raise RBFlowError("The model has changes that edits.json does not list.")
        with collected():  # The data's findings are those of `prepare`.
            recorded = _extended(workspace, before, after, addition)
    except (RBFlowError, OSError) as error:
        report(
            f"The pipeline cannot make this edit again, so it will refuse to replace the model "
            f"until you move that elsewhere. {error}"
        )
    check_writable(workspace.edits_file)
    yield
    if recorded:
        workspace.save_edits(recorded)
        print(f"{workspace.edits_file} records the edit, for `dvc repro` and `rbflow refit`.")
        if addition:
            track_added(workspace)
    report(*left_behind(workspace))


def left_behind(workspace: Workspace) -> list[str]:
    """What lacks the edits of models/rbf, and the command that mends it."""
    root, found = workspace.root, []
    if is_edited(workspace.model):
        start = "" if (root / "dvc.yaml").is_file() else "`rbflow init .` and then "
        found.append(
            "The report and MLflow still hold the model as it was before it was edited."
            + f" To renew them, run {start}`dvc repro` in {root}." * workspace.model_is_recorded
        )
    with suppress(RBFlowError, OSError):  # There may be no models/final.
        if workspace.edits().of_test_rows and not workspace.final.exists():
            found.append(
                "The edits of test rows are for models/final, which does not exist. To fit it, run "
                f"`rbflow refit` in {root}."
            )
        fitted = (workspace.final / FILES[0]).stat().st_mtime
        files = filter(Path.exists, [workspace.model / FILES[0], workspace.edits_file])
        is_older = any(file.stat().st_mtime > fitted for file in files)
        wanted = origin(workspace, load_params(workspace.params_file))
        if is_edited(workspace.final):
            found.append(
                "models/final has edits of its own, which edits.json does not record, and gets "
                f"none from models/rbf. To replace it, move it away, and run `rbflow refit` in "
                f"{root}."
            )
        elif is_older and origin_of(workspace, workspace.final) != wanted:
            found.append(
                "models/final, the model for use, is out of date: it was fitted before the latest "
                f"edit or change to models/rbf. To fit it again, run `rbflow refit` in {root}."
            )
    return found


def unrecorded(workspace: Workspace, model: Path) -> str:
    """Of a `model` that lies beside models/rbf."""
    return (
        f"Edits of models/{model.resolve().name} are not recorded in edits.json, so no later fit "
        f"and no report has them. To record them, make them in `rbflow app {workspace.model}`, "
        "which also has the test rows, and fits models/final again. It does not replace an edited "
        "models/final, so bring back the earlier model first."
    )


def _extended(
    workspace: Workspace, before: Model, after: Model, addition: Addition | None
) -> Edits:
    old, new, recorded = _examples(before), _examples(after), workspace.edits()
    source = _Images(workspace) if before.encoder.kind == "image" else _Table(workspace, before)
    if not recorded.edits:
        recorded.columns, recorded.inputs = source.columns, list(before.encoder.groups)
    if addition:
        recorded.edits.append(
            {"add": _store(workspace, source.read(new.drop(old.index), addition))}
        )
        return recorded
    find = source.finder([added_rows(workspace, e["add"]) for e in recorded.edits if "add" in e])
    table = source.table if isinstance(source, _Table) else pd.DataFrame()
    unique = unique_inputs(recorded, table)
    for index, name, label in old[old["label"] != new["label"].reindex(old.index)].itertuples():
        if row_keys(rows := find(index, name), recorded.columns).nunique() != 1:
            title = before.encoder.title(name)
            raise RBFlowError(f"The data no longer has {title} as it was in training.")
        number = name if isinstance(source, _Table) else ""  # An image's path may name a person.
        edit = entry(recorded, rows, label, number, unique)
        recorded.edits.append(edit | ({"label": new["label"][index]} if index in new.index else {}))
    return recorded


def _examples(model: Model) -> pd.DataFrame:
    examples = model.examples
    index = examples.given(np.arange(len(examples.labels)))
    names = map(str, index if examples.names is None else examples.names)
    labels = model.task.decode(examples.labels).tolist()
    return pd.DataFrame({"name": list(names), "label": labels}, index, dtype=object)


class _Table:
    def __init__(self, workspace: Workspace, model: Model) -> None:
        self.params, self.model = load_params(workspace.params_file), model
        self.workspace = workspace
        self.table, self.target = read_table(workspace, self.params)
        self.columns = sorted(self.table.columns.drop(self.target))

    def finder(self, added: list[pd.DataFrame]) -> Finder:
        """The data may have changed since training, so a row counts only if its features agree."""
        rows, examples = reduce(appended, added, self.table), self.model.examples
        encoder, inputs, names = self.model.encoder, rows[self.columns], rows.index.astype(str)
        inputs.attrs = inputs.attrs | {"cache": self.workspace.cache}
        features = encoder.steady(encoder.transform(inputs))

        def find(index: int, name: str) -> pd.DataFrame:
            own = encoder.steady(examples.features[examples.kept(index)])
            for among in names == name, slice(None):
                if (same := np.isclose(features[among], own, atol=1e-5).all(axis=1)).any():
                    break
            return rows[among][same]

        return find

    def read(self, added: pd.DataFrame, addition: Addition) -> pd.DataFrame:
        """The added rows, read as the data is. Their names start with their numbers in the file."""
        (file, options, label, weight), table = addition, self.table
        texts = [name for name in table if table[name].dtype.kind == "O"]
        rows, _ = read_labelled(file, label or self.target, options, like=table, keep_text=texts)
        rows = rows.loc[[int(name.split()[0]) for name in added["name"]]]
        rows = rows.assign(**{self.target: added["label"].astype(str).to_numpy()})
        if weighted := weight_column(table, self.target, self.params):
            given = weight and find_column(weight, list(rows), "--weight", file.name)
            rows[weighted] = rows[given] if given else np.nan
        elif weight:
            raise RBFlowError("The rows have weights, and data.weight in params.yaml names none.")
        rows = rows.filter(table.columns).set_axis(added["name"].tolist())
        inputs = [name for name in self.model.encoder.groups if name in rows]
        for name in inputs:
            if (
                rows[name].count()
                and [part[name].dtype.kind for part in (table, rows)].count("M") == 1
            ):
                raise RBFlowError(f"{file.name} writes the dates in {name!r} unlike the data.")
        used = getattr(self.model.encoder, "used", ())
        for name in (images := [c.name for c in used if c.names_files and c.name in rows]):
            files = [located(cell, file.parent) for cell in rows[name].dropna()]
            rows.loc[rows[name].notna(), name] = _copied(self.workspace, files)[0]
        rows.attrs = {"kind": "table", "inputs": inputs, "images": images}
        return rows


class _Images:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.columns = workspace, ["digest"]

    def finder(self, added: list[pd.DataFrame]) -> Finder:
        """The workspace may have moved since training, so the end of a path is enough."""
        trained = pd.read_parquet(self.workspace.output_of("prepare") / "train.parquet")
        images = pd.concat([trained, *(part.assign(path=part["origin"]) for part in added)])
        places = {Path(path): [at] for at, path in enumerate(images["path"])}

        def find(index: int, name: str) -> pd.DataFrame:
            ends = (Path(*Path(name).parts[start:]) for start in range(len(Path(name).parts)))
            return images.iloc[next((places[end] for end in ends if end in places), [])]

        return find

    def read(self, added: pd.DataFrame, addition: Addition) -> pd.DataFrame:
        """The manifest of copies of the added images, which keep their names and their folders'."""
        paths, digests = _copied(self.workspace, list(map(Path, added["name"])))
        rows = added.astype(str).rename(columns={"name": "origin"}).set_axis(paths)
        rows = rows.assign(path=paths, digest=digests)
        rows.attrs = {"kind": "image", "inputs": self.columns}
        return rows[~rows.index.duplicated()]


def _copied(workspace: Workspace, files: list[Path]) -> tuple[list[str], list[str]]:
    """The paths of the files' copies among the added rows, and their digests."""
    paths, digests = [], file_digests(files, workspace.cache)
    for file, digest in zip(files, digests, strict=True):
        with atomic_file(copy := workspace.added / digest / file.parent.name / file.name) as new:
            shutil.copyfile(file, new)
        paths.append(workspace.portable(copy))
    return paths, digests


def _store(workspace: Workspace, rows: pd.DataFrame) -> str:
    name = hashlib.sha256(content := rows.to_parquet()).hexdigest()[:24]
    with atomic_file(workspace.added / f"{name}.parquet") as scratch:
        scratch.write_bytes(content)
    return name

"""The cases that the page offers: the rows or images of a file, or else the model's examples."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbflow.cli.sources import Source
from rbflow.cli.training_rows import FileRows, workspace_around
from rbflow.data.images.decoding import find_images, is_image, located
from rbflow.data.tables.cells import as_text
from rbflow.data.targets import measurements
from rbflow.errors import RBFlowError
from rbflow.inspection.display.wording import count, printable
from rbflow.inspection.examples import Example
from rbflow.inspection.identities import id_title
from rbflow.inspection.reference import evenly
from rbflow.model.fitted import Model
from rbflow.views.app.catalogue import Catalogue
from rbflow.views.app.controls import IMAGE

MOST_UNSEEN_ROWS, MOST_UNSEEN_IMAGES = 20_000, 300


@dataclass(frozen=True, eq=False)
class Cases:
    """Each case has a name, and may have a target, `cells`, and `files` for its pictures.

    `answers` are the model's predictions, where those are quick to make. `unseen` are the inputs
    and the positions of cases that have a target, and that the model was not trained on.
    """

    origin: str
    names: Sequence[str] = ()
    targets: Any = None
    cells: pd.DataFrame | None = None
    files: dict[str, Any] = field(default_factory=dict)
    answers: Any = None
    unseen: tuple[Any, np.ndarray] | None = None

    def files_of(self, at: int) -> dict[str, Path]:
        return {name: Path(paths[at]) for name, paths in self.files.items() if paths[at]}

    def search(self, text: str, target: str = "") -> pd.Series:
        """How well they match, by position and the best first: by their name or predicted class.

        A class may follow the `target`'s name, as in "deny = yes".
        """
        if not (text := text.strip().casefold()):
            return pd.Series(np.ones(len(self.names), int))
        names = pd.Series(self.names, dtype=str).str.casefold()
        ranks = 2 * (" " + names).str.endswith(f" {text}") + names.str.contains(text, regex=False)
        if self.answers is not None and self.answers.dtype.kind != "f":
            bare = re.sub(
                rf"^{re.escape(target.casefold())}\s*(=|:| is )\s*", "", text.strip('“”"')
            )
            ranks += pd.Series(self.answers).astype(str).str.casefold().isin([text, bare])
        return ranks[ranks > 0].sort_values(ascending=False, kind="stable")


def of_examples(catalogue: Catalogue) -> Cases:
    model, examples = catalogue.model, catalogue.model.examples
    titles = list(map(catalogue.title, range(len(examples.labels))))
    files = {} if model.encoder.groups or examples.names is None else {IMAGE: examples.names}
    answers = _answers(model, examples.features) if model.encoder.groups else None
    targets = model.task.decode(examples.labels)
    return Cases("the training examples", titles, targets, examples.cells, files, answers)


def of_rows(rows: FileRows, origin: str) -> Cases:
    model, table = rows.model, rows.table
    encoder: Any = model.encoder
    names = [
        id_title(rows.id_column, own) if own else encoder.title(number)
        for own, number in zip(rows.ids, table.index, strict=True)
    ]
    given, folder = encoder.select(table), table.attrs.get("folder", "")
    files = {
        column.name: [(text := as_text(c)) and located(text, folder) for c in given[column.name]]
        for column in encoder.used
        if column.names_files
    }
    answers = None if files else _answers(model, encoder.transform(table))
    targets, unseen = known_targets(model, table.get(model.target)), None
    if targets is not None and model.has_examples:
        most = MOST_UNSEEN_IMAGES if files else MOST_UNSEEN_ROWS
        at = evenly(np.flatnonzero(rows.is_unseen & pd.notna(targets)), most)
        unseen = table.iloc[at], at
    elif targets is not None:
        at = evenly(np.flatnonzero(pd.notna(targets)), MOST_UNSEEN_ROWS)
        unseen = table.iloc[at], at
    return Cases(origin, names, targets, rows.cells, files, answers, unseen)


def of_images(model: Model, folder: Path, source: Source | None) -> Cases | None:
    """Of a folder, whose subfolders may name classes, or else of the workspace's test images."""
    if source:
        paths = find_images(source.path) if source.path.is_dir() else [source.path]
        if not paths or not (paths[0].is_file() and is_image(paths[0])):
            raise RBFlowError(f"This model takes images, and {source.path} is no folder of them.")
        labels = pd.Series([path.parent.name for path in paths], dtype=object)
        labels, origin = labels if model.task.has_classes else None, source.path.resolve().name
    elif (workspace := workspace_around(folder)) and (
        manifest := workspace.stages / "prepare" / "test.parquet"
    ).is_file():
        listed = workspace.read_manifest(manifest)
        paths, labels, origin = list(map(Path, listed["path"])), listed["label"], "the test set"
    else:
        return None
    targets, unseen = known_targets(model, labels), None
    if targets is not None:
        trained = model.examples.names if model.has_examples else None
        known = set() if trained is None else {_ending(name) for name in trained}
        is_new = np.array([_ending(path) not in known and path.is_file() for path in paths], bool)
        at = evenly(np.flatnonzero(is_new & pd.notna(targets)), MOST_UNSEEN_IMAGES)
        unseen = [paths[one] for one in at], at
    names = [printable(Example(str(path)).short_name) for path in paths]
    return Cases(origin, names, targets, None, {IMAGE: paths}, None, unseen)


def unseen_origin(model: Model, cases: Cases, size: int) -> str:
    """Without its examples, a model cannot tell which cases it was trained on."""
    trained = " that the model was not trained on" * model.has_examples
    return f"{count(size, model.encoder.noun)} of {cases.origin}{trained}"


def _ending(path: Any) -> tuple[str, ...]:
    """A folder may have moved since training, while train/ and test/ may reuse files' names."""
    return Path(os.path.realpath(path)).parts[-3:]


def _answers(model: Model, features: Any) -> np.ndarray:
    return model.task.decode(model.choose(model.outputs(features)))


def known_targets(model: Model, labels: pd.Series | None) -> np.ndarray | None:
    """NaN or None where a case has no number, or none of the model's classes."""
    if labels is None:
        return None
    if model.task.has_classes:
        classes = {as_text(label): label for label in model.classes.tolist()}
        return np.array([classes.get(as_text(label)) for label in labels], object)
    with suppress(RBFlowError):
        return measurements(labels, "")
    return None

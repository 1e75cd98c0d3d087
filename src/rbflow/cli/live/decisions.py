"""A reviewer's decisions on labels, in the order in which they were made.

They are kept in the user's folder of settings, since an edit replaces the model's whole folder.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import typer

from rbflow.atomic import locked
from rbflow.errors import RBFlowError
from rbflow.model.fitted import Model
from rbflow.pipeline.workspace import read_json, write_json

Action = Literal["keep", "correct", "remove"]


@dataclass(frozen=True)
class Decision:
    """`example` is the `fingerprint` of the one at that `index`, and `label` the corrected one.

    One that is `applied` stands for a correction that the model now has, and cannot be undone.
    """

    index: int
    example: str
    action: Action
    label: Any = None
    applied: bool = False


def review_folder(model: Path) -> Path:
    name = hashlib.sha256(bytes(model.resolve())).hexdigest()[:24]
    return Path(typer.get_app_dir("rbflow"), "reviews", name)


def fingerprint(model: Model, index: int) -> str | None:
    """Of an example's name, cells and label: after training again, an index may mean another."""
    examples = model.examples
    if index < 0:
        return None
    try:
        [row] = examples.kept([index])
    except RBFlowError:
        return None
    name = index if examples.names is None else examples.names[row]
    cells = () if examples.cells is None else examples.cells.iloc[row].tolist()
    parts = [name, *cells, *model.task.decode(examples.labels[[row]]).tolist()]
    return hashlib.sha256(json.dumps(list(map(str, parts))).encode()).hexdigest()[:24]


class Decisions:
    def __init__(self, folder: Path) -> None:
        self.file = folder / "decisions.json"

    def read(self, model: Model) -> list[Decision]:
        """Those that are about the examples as this model has them."""
        return [one for one in self._all() if one.example == fingerprint(model, one.index)]

    def latest(self, model: Model) -> dict[int, Decision]:
        return {one.index: one for one in self.read(model)}

    def add(self, *decisions: Decision) -> None:
        with self._changing() as found:
            found += decisions

    def undo(self, model: Model) -> int | None:
        """The index of the example whose decision was taken back."""
        with self._changing() as found:
            if not (valid := self.read(model)) or valid[-1].applied:
                return None
            del found[max(at for at, one in enumerate(found) if one == valid[-1])]
            return valid[-1].index

    def _all(self) -> list[Decision]:
        """Applied ones stay, and so hold again if the earlier model is brought back."""
        try:
            return [Decision(**one) for one in read_json(self.file)] if self.file.exists() else []
        except (ValueError, TypeError):
            raise RBFlowError(f"{self.file} is damaged. Delete it to start again.") from None

    @contextmanager
    def _changing(self) -> Iterator[list[Decision]]:
        self.file.parent.mkdir(0o700, parents=True, exist_ok=True)
        with locked(self.file):
            yield (found := self._all())
            write_json(self.file, list(map(asdict, found)))

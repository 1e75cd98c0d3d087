"""Training examples and their right labels, as a list names them after a spreadsheet saved it."""

import math
import os
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rbflow.cli import spreadsheet
from rbflow.cli.image_inputs import text_cells
from rbflow.cli.sources import Source
from rbflow.data.columns.spellings import likeness
from rbflow.data.tables.cells import as_text
from rbflow.data.tables.names import find_column, listing, locate
from rbflow.data.targets import measurements
from rbflow.errors import RBFlowError, suggestion
from rbflow.findings import report
from rbflow.inspection.display.wording import count, printable
from rbflow.model.fitted import Model
from rbflow.tasks import Classification

LISTED = 20
ROUNDING = 1e-9  # Spreadsheets save about ten digits of a number.


class ExampleNames:
    """`titles` and `labels` hold each example's name in the lists, and its label, by its index."""

    def __init__(self, model: Model, new_classes: bool = False) -> None:
        examples, self.model, self.new_classes = model.examples, model, new_classes
        index = examples.given(np.arange(len(examples.labels))).tolist()
        names = index if examples.names is None else pd.Series(examples.names)
        self.titles = dict(zip(index, map(model.encoder.title, names), strict=True))
        self.labels = dict(zip(index, model.task.decode(examples.labels).tolist(), strict=True))
        self._named: dict[str, list[int]] = defaultdict(list)
        for at, title in self.titles.items():
            # The terminal shows only an image's folder and file.
            ends = (as_text("/".join(Path(title).parts[-depth:])) for depth in (1, 2))
            for name in {*_spellings(title), *ends}:
                self._named[name].append(at)

    def chosen(self, names: Sequence[str], indices: Sequence[int]) -> list[int]:
        self.model.examples.kept(indices)
        return [*(self._find(name, "--example") for name in names), *indices]

    def listed(self, file: Path, reading: Sequence[str]) -> list[int]:
        return self._examples_in(_read(file, reading), file)

    def labelled(self, indices: list[int], label: str) -> list[tuple[int, Any]]:
        [target] = self._targets(pd.Series([label], name="--label"))
        return [(index, target) for index in indices]

    def corrected(self, file: Path, reading: Sequence[str], column: str) -> list[tuple[int, Any]]:
        """The examples whose label in the file is not the model's."""
        table = _read(file, reading)
        cells = table[find_column(column, list(table), "--column", file.name)]
        if (empty := cells == "").any():
            raise RBFlowError(
                f"Row {empty.idxmax()} of {file.name} has no label in {column!r}. Fill it in, or "
                "delete the row. To forget an example, use rbflow remove."
            )
        pairs = zip(self._examples_in(table, file), self._targets(cells), strict=True)
        shown = set(cells)
        if changes := [(at, new) for at, new in pairs if self._differs(at, new, shown)]:
            return changes
        raise RBFlowError(
            f"Every label in {file.name} is the one that the model has. Unless they are "
            f"applied already, make your corrections in the column {column!r}. To accept the "
            "suggestions instead, delete the rows where they are wrong, and add --column suggested."
        )

    def _examples_in(self, table: pd.DataFrame, file: Path) -> list[int]:
        """The commands write a column `example`, and `suspects()` in Python one called `index`."""
        header = list(table)
        if not (found := locate(["example"], header) or locate(["index"], header)):
            raise RBFlowError(
                f"{file.name} has no column 'example' or 'index'. Give a list as "
                "`rbflow suspects --out FILE.csv` writes it."
            )
        cells = table.iloc[:, min(found.values())]
        if "example" in found:
            return [self._find(cell, f"Row {row} of {file.name}") for row, cell in cells.items()]
        if (wrong := ~cells.str.fullmatch(r"[0-9]{1,18}")).any():
            raise RBFlowError(
                f"Row {wrong.idxmax()} of {file.name} has no whole number in 'index'."
            )
        return self.chosen([], list(map(int, cells)))

    @cached_property
    def _by_path(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for at, title in self.titles.items():
            found[os.path.realpath(title)].append(at)
        return found

    def _find(self, name: str, where: str) -> int:
        found = self._named.get(as_text(name), [])
        if not found and self.model.encoder.kind == "image":
            found = self._by_path.get(os.path.realpath(name), [])
        exact = [at for at in found if as_text(name) in _spellings(self.titles[at])]
        if len(found := exact or found) == 1:
            return found[0]
        if found:
            raise RBFlowError(
                f"{where} names {name!r}, and the model has {len(found):,} examples of that name. "
                f"Choose one with --index, such as {found[0]} or {found[1]}."
            )
        first = next(iter(self.titles.values()))
        raise RBFlowError(
            f"{where} names {name!r}, which the model does not have. It may have been removed, or "
            f"kept for testing. The examples have names such as {first!r}."
        )

    def _targets(self, cells: pd.Series) -> list[Any]:
        """A spreadsheet may have turned 01 into 1, or True into TRUE."""
        if not isinstance(task := self.model.task, Classification):
            numbers = measurements(cells, "Give a number.")
            if (missing := np.isnan(numbers)).any():
                raise RBFlowError(f"{cells.iloc[missing.argmax()]!r} is no number. Give one.")
            return numbers.tolist()
        classes = task.classes.tolist()
        found = {text: label for label in classes for text in _spellings(label)}
        for text in sorted(set(cells) - found.keys()):
            alike = [label for label in classes if _alike(text, label)]
            if len(alike) != 1 and not self.new_classes:
                row = "" if cells.name == "--label" else f", in row {(cells == text).idxmax()}"
                raise RBFlowError(
                    f"The model has no class {text!r}{row}.{suggestion(text, classes)} To make it "
                    "a new class, add --new-classes."
                )
            found[text] = alike[0] if len(alike) == 1 else text
        return [found[text] for text in cells]

    def _differs(self, index: int, new: Any, shown: set[str]) -> bool:
        old = self.labels[index]
        if not isinstance(self.model.task, Classification):
            return not math.isclose(old, new, rel_tol=ROUNDING)
        if new != old and _alike(str(new), old) and shown.isdisjoint(_spellings(old)):
            report(
                f"A spreadsheet may have turned the label {old!r} into {new!r}, so that is not "
                "taken for a correction. If it is one, use --example and --label."
            )
            return False
        return new != old


def describe_edit(before: Model, after: Model, folder: Path) -> str:
    old, new = ExampleNames(before), ExampleNames(after)
    changed = {at: label for at, label in old.labels.items() if new.labels.get(at) != label}
    if len(new.labels) > len(old.labels):
        done, lines = f"Added {count(len(new.labels) - len(old.labels), 'example')}", []
        if isinstance(after.task, Classification) and (
            more := {*after.classes} - {*before.classes}
        ):
            done += f", among them the new {listing(sorted(more), LISTED)}"
    else:
        gone = changed.keys() - new.labels.keys()
        sizes = {"relabelled": len(changed) - len(gone), "removed": len(gone)}
        parts = [f"{verb} {count(size, 'example')}" for verb, size in sizes.items() if size]
        done = " and ".join(parts).capitalize() or "Relabelled 0 examples"
        lines = [
            f"  {old.titles[at]}" + (f" ({was})" if at in gone else f": {was} -> {new.labels[at]}")
            for at, was in changed.items()
        ]
    lines[LISTED:] = [f"  and {len(lines) - LISTED:,} more"] * (len(lines) > LISTED)
    lines.append(f"{done}. Wrote {folder}, which has {count(len(new.labels), 'example')}.")
    return "\n".join(map(printable, lines))


def _spellings(value: object) -> set[str]:
    """As it is, and as the lists write it for a spreadsheet."""
    return {as_text(str(value)), as_text(spreadsheet.as_text(value))}


def _alike(text: str, label: object) -> bool:
    one, other = (
        (spelled.isalpha(), likeness(spelled.replace(",", "."))) for spelled in (text, str(label))
    )
    return one == other


def _read(file: Path, reading: Sequence[str]) -> pd.DataFrame:
    if not len(table := text_cells(Source(file, file, ["data.header=true", *reading]))):
        raise RBFlowError(f"{file.name} lists no examples.")
    return table.map(as_text)

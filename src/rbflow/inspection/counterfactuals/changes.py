"""Counterfactual rows as an answer: what was changed in each, and what the model then says."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rbflow.data.tables.frames import as_frame
from rbflow.findings import collected
from rbflow.inspection.counterfactuals import counterfactual
from rbflow.inspection.display.answer import FrameAnswer
from rbflow.inspection.display.charts import Bar, Bars
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.tables import Table
from rbflow.inspection.display.wording import cell, listed, shorten
from rbflow.inspection.flags import Flags, yes_or_no
from rbflow.inspection.reference import table_encoder
from rbflow.model.fitted import Model

MAX_CHANGES = 40
ADVISED = 0.41  # The margin of advice to a person, in log-odds: 60% where 50% would do.

Change = dict[str, tuple[Any, Any]]  # Each changed column's old and new value.


@dataclass(frozen=True, eq=False)
class Counterfactuals(FrameAnswer):
    """`outcomes` has each row's index, its name, and its answer before and, if any, after.

    `flags` are the columns of 0 and 1.
    """

    changes: list[Change]
    outcomes: list[tuple[Any, str, str, str | None]]
    flags: tuple[str, ...] = ()

    question = "counterfactual"

    def _rows(self) -> Iterator[tuple[Change, str, str, str | None]]:
        for change, (index, name, before, after) in zip(self.changes, self.outcomes, strict=True):
            if index in self.table.index:
                yield self.worded(change), name, before, after

    def worded(self, change: Change) -> Change:
        return {
            name: (yes_or_no(old), yes_or_no(new)) if name in self.flags else (old, new)
            for name, (old, new) in change.items()
        }

    def text(self) -> list[str | Table]:
        return [
            f"{name} goes from {before} to {after} if you change {steps(change)}."
            if change
            else f"{name} stays at {before}: no possible change was found that gives that answer."
            if after is None
            else f"{name} is at {before} already."
            for change, name, before, after in self._rows()
        ]

    def chart(self) -> Bars:
        bars = []
        for change, name, _, after in self._rows():
            if not change:
                bars.append(Bar(name, 0, "no change is needed" if after else "none was found"))
            for column, (old, new) in change.items():
                text = f"{cell(old)} → {cell(new)}"
                bars.append(Bar.signed(f"{name}: {column}", _relative(old, new), text))
        cut = f" (the first {MAX_CHANGES} changes)" * (len(bars) > MAX_CHANGES)
        label = "change of a number, as a share of the larger value"
        return Bars(f"What would change the answer{cut}", label, bars[:MAX_CHANGES])


def find_changes(
    model: Model, X: Any, to: Any, vary: Any = None, names: Sequence[str] = (), margin: float = 0
) -> Counterfactuals:
    """The arguments are those of `counterfactual`. Rows without `names` go by their index."""
    encoder, table = table_encoder(model, "Counterfactuals"), as_frame(X)
    found = counterfactual(model, table, to, vary, margin)
    changes: list[Change] = [{} for _ in range(len(table))]
    reached, changed = found.notna().any(axis=1).to_numpy(), encoder.select(found)
    for name, cells in encoder.select(table).items():
        old, new = cells.to_numpy(object), changed[name].to_numpy(object)
        for row in np.flatnonzero(reached & ~pd.isna(new)):
            if pd.isna(old[row]) or old[row] != new[row]:
                changes[row][name] = old[row], new[row]
    tag = Subject.of(model).tag
    with collected():  # What is odd about the rows has been said.
        before, after = [tag(y).text for y in model.predict(table)], np.full(len(table), None)
        after[reached] = (
            [tag(y).text for y in model.predict(found[reached])] if reached.any() else []
        )
    parts = names or map(encoder.title, table.index), before, after
    outcomes = list(zip(table.index, *parts, strict=True))
    return Counterfactuals(found, changes, outcomes, tuple(Flags(model).states))


def steps(change: Change) -> str:
    """Such as "debt from 60 to 52 and job from none to fixed"."""
    texts = {name: [shorten(cell(v, "missing"), 60) for v in ends] for name, ends in change.items()}
    return listed([f"{shorten(name, 60)} from {a} to {b}" for name, (a, b) in texts.items()])


def _relative(before: Any, after: Any) -> float:
    if not all(isinstance(value, Real) and pd.notna(value) for value in (before, after)):
        return 0.0
    return (float(after) - float(before)) / (max(abs(before), abs(after)) or 1)

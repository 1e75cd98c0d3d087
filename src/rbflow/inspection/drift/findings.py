"""Drift as an answer: a verdict on the whole, and a finding for each thing that was tested."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rbflow.inspection.display.answer import FrameAnswer
from rbflow.inspection.display.charts import GRAY, MAX_BARS, ORANGE, Bar, Bars
from rbflow.inspection.display.tables import Table
from rbflow.inspection.display.wording import count, listed, shorten

NAMED = 4
MOVED_PROTOTYPES = 6


class Finding(NamedTuple):
    """`size` is the share of inputs that moved, and `change` says how."""

    name: str
    drifted: bool
    size: float
    change: str


@dataclass(frozen=True, eq=False)
class Drift(FrameAnswer):
    """The table has the columns. `rows` counts the inputs, of which one is a `noun`.

    The mix of `prototypes` and the share of `novel` inputs are plain dicts that `pd.DataFrame`
    takes. Both hold before, now and a verdict.
    """

    drifted: bool
    rows: int
    prototypes: dict[str, Any]
    novel: dict[str, Any]
    noun: str

    question = "drift"

    @property
    def findings(self) -> list[Finding]:
        """Those that changed come first."""
        used = self.table.dropna(subset="size").sort_values("size", ascending=False)
        wholes = {"the mix of prototypes": self.prototypes, f"unusual {self.noun}s": self.novel}
        found = [
            Finding(str(name), test["drifted"], max(test["size"], 0), test["change"])
            for name, test in (*used.to_dict("index").items(), *wholes.items())
        ]
        return sorted(found, key=lambda finding: not finding.drifted)

    @property
    def moved(self) -> list[tuple[int, float, float]]:
        """The centers whose share changed most, with that share before and now."""
        before, now = self.prototypes["before"], self.prototypes["now"]
        order = np.argsort(-np.abs(np.subtract(now, before)), kind="stable")[:MOVED_PROTOTYPES]
        return [(j, before[j], now[j]) for j in order.tolist() if self.prototypes["drifted"]]

    def sentence(self, adjective: str = "new") -> str:
        inputs, s = f"The {count(self.rows, f'{adjective} {self.noun}')}", "s" * (self.rows == 1)
        if not (names := [shorten(one.name, 40) for one in self.findings if one.drifted]):
            return f"{inputs} show{s} no change from the training data that matters."
        if len(names) > NAMED:
            names[NAMED - 1 :] = [f"{len(names) - NAMED + 1:,} more"]
        return f"{inputs} differ{s} from the training data in {listed(names)}."

    def text(self) -> list[str | Table]:
        return [self.sentence(), *(f"  {f.name}: {f.change}" for f in self.findings if f.drifted)]

    def chart(self) -> Bars:
        bars = [
            Bar(one.name, one.size, "changed" * one.drifted, ORANGE if one.drifted else GRAY)
            for one in self.findings[: MAX_BARS + 2]
        ]
        title = "The data has changed" if self.drifted else "The data has not changed"
        return Bars(title, "share of the inputs that moved", bars)

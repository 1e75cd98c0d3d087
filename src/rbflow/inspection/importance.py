"""Which columns matter. A fit measures that on held-out rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from rbflow.findings import report
from rbflow.inspection.display.answer import Answer
from rbflow.inspection.display.charts import GRAY, MAX_BARS, Bar, Bars
from rbflow.inspection.display.tables import Table
from rbflow.inspection.display.wording import count, listed, percent, shorten
from rbflow.inspection.flags import Flags
from rbflow.inspection.reference import table_encoder
from rbflow.model import importance
from rbflow.model.fitted import Model
from rbflow.nn.refine import Rows

NAMED = 3
LEAST = 0.01  # The share below which a column is not worth naming.


@dataclass(frozen=True, eq=False)
class Importances(Answer):
    """`shares` are by column, and sum to 1. Outside the frame, each of the one-hot `sets` stands
    under its title with the sum of its columns'."""

    shares: pd.Series
    sets: Mapping[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def ranked(self) -> pd.Series:
        titles = {name: title for title, columns in self.sets.items() for name in columns}
        sums = self.shares.rename(titles).groupby(level=0, sort=False).sum()
        return sums.sort_values(ascending=False, kind="stable")

    @property
    def leading(self) -> pd.Series:
        return self.ranked[: max(np.sum(self.ranked >= LEAST), 1)]

    @property
    def sentence(self) -> str:
        named = [f"{shorten(name, 40)} ({percent(s, 0)})" for name, s in self.leading.items()]
        return f"It relies most on {listed(named[:NAMED])}."

    def frame(self) -> pd.DataFrame:
        ranked = self.shares.sort_values(ascending=False, kind="stable")
        return ranked.rename_axis("column").reset_index(name="importance")

    def text(self) -> list[str | Table]:
        rows = [(str(name), percent(share), share) for name, share in self.ranked.items()]
        return [Table(["column", "importance", ""], rows), self.sentence]

    def chart(self) -> Bars:
        bars = [Bar(str(name), s, percent(s, 0)) for name, s in self.ranked[:MAX_BARS].items()]
        if len(rest := self.ranked[MAX_BARS:]):
            share = rest.sum()
            bars.append(Bar(count(len(rest), "other column"), share, percent(share, 0), GRAY))
        return Bars("Which columns matter", "share of the importance", bars)


def importances(model: Model) -> Importances:
    """By input column. One that was set aside has 0."""
    encoder, found = table_encoder(model, "Importances"), model.importances
    if found is None:
        x, y = model.tensor(model.examples.features), model.tensor(model.examples.labels)
        rows = Rows(x, y, x.new_ones(len(y)), model.task.losses)
        found = importance.importances([model.network], rows, np.zeros(len(y), int), encoder.groups)
        report(
            "This model is from before importances were stored, so these are measured on its "
            "training rows, which flatters columns that it overfits. Train it again."
        )
    named = pd.Series(found, list(encoder.groups))
    return Importances(named.reindex(encoder.input_names, fill_value=0.0), Flags(model).categories)


def ranked_columns(model: Model) -> list[str]:
    """The columns that are used, the most important first, if the model knows which those are."""
    names = list(model.encoder.groups)
    shares = np.zeros(len(names)) if model.importances is None else model.importances
    return [names[j] for j in np.argsort(-shares, kind="stable")]

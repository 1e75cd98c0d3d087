"""A model, with all that the page's answers share."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rbflow.inspection.atlas import Atlas
from rbflow.inspection.display.notebook import embedded
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.wording import cell, printable, shorten
from rbflow.inspection.examples import Example, ExampleIndex
from rbflow.inspection.explainer import Explainer
from rbflow.model.fitted import Model
from rbflow.training.cross_fitting import cross_fit
from rbflow.views.app.controls import as_input, controls_of

Json = dict[str, Any]
SHOWN_COLUMNS = 12


class Catalogue:
    """`titles` are the names of the examples that have an id, by their index."""

    def __init__(self, model: Model, titles: Mapping[int, str], cross_fits: bool = True) -> None:
        self.model, self.titles, self.subject = model, titles, Subject.of(model)
        self.explainer = Explainer(model)
        self.index = ExampleIndex(model, cross_fit if cross_fits else None)
        self.atlas, self.controls = Atlas(model), controls_of(model)
        self._used = used = {column.name: column for column in getattr(model.encoder, "used", ())}
        # Most controls hold what they held a moment ago.
        self.read = lru_cache(4 * len(used))(lambda name, text: as_input(used[name], text))

    @cached_property
    def columns(self) -> list[str]:
        """Those that are shown of an example."""
        return [one.name for one in self.controls if one.kind != "picture"][:SHOWN_COLUMNS]

    def tag(self, label: Any) -> Json:
        tag = self.subject.tag(label)
        return {"text": tag.text, "color": tag.color}

    def outside(self, target: Any) -> str:
        """A warning of a typed number that no training example reaches, or nothing."""
        model, amount = self.model, self.subject.amount
        if self.subject.classes or not model.has_examples:
            return ""
        known = model.task.decode(model.examples.labels)
        low, high = known.min(), known.max()
        if low <= target <= high:
            return ""
        return f"{target:,.15g} is outside the training range, {amount(low)} to {amount(high)}."

    def title(self, row: int) -> str:
        """Of the example at this position."""
        examples, encoder = self.model.examples, self.model.encoder
        index = int(examples.given(row))
        name = encoder.title(index if examples.names is None else examples.names[row])
        name = name if encoder.groups else Example(name).short_name
        return printable(self.titles.get(index, name))

    def examples(self, rows: ArrayLike) -> list[Json]:
        """Of these positions."""
        if not len(rows := np.asarray(rows, np.int64)):
            return []
        indices, values = self.model.examples.given(rows), self._values(rows)
        return [
            {
                "index": int(indices[at]),
                "name": self.title(rows[at]),
                "tag": self.tag(one.tag and one.tag.value),
                "picture": picture(one.picture),
                "values": [own[at] for own in values],
            }
            for at, one in enumerate(self.index.named(indices))
        ]

    def _values(self, rows: Any) -> list[list[str]]:
        """Only the columns that are shown are decoded, since a table may have thousands."""
        examples, encoder = self.model.examples, self.model.encoder
        flags, found = {one.name for one in self.controls if one.kind == "flag"}, []
        for name in self.columns:
            assert examples.cells is not None
            own = examples.cells[name].iloc[rows].to_numpy()
            shown = self._used[name].stored(own, examples.features[rows, encoder.groups[name]])
            texts = [shorten(cell(value, "missing"), 600) for value in pd.Series(shown)]
            words = {"0": "no", "1": "yes"} if name in flags else {}
            found.append([words.get(text, text) for text in texts])
        return found


def picture(jpeg: bytes | None) -> str | None:
    return embedded(jpeg) if jpeg else None

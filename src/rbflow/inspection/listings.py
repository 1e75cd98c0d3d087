"""Training examples as an answer: those that are similar to an input, typical or suspect."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from rbflow.data.images.decoding import thumbnail
from rbflow.inspection.display.answer import Answer
from rbflow.inspection.display.charts import MAX_BARS, Bar, Bars
from rbflow.inspection.display.tables import Table
from rbflow.inspection.display.wording import YesNo, cell, fact, shorten
from rbflow.inspection.examples import Example, ExampleIndex
from rbflow.inspection.flags import Flags
from rbflow.inspection.importance import ranked_columns

COLUMNS = 5  # Of the user's table, in text: more would wrap.


@dataclass(frozen=True)
class Listing(Answer):
    """`columns` are a table's, the most important first. The `query` is the input in question."""

    title: str
    examples: list[Example]
    columns: list[str]
    query: Example | None = None

    def frame(self) -> pd.DataFrame:
        about, rows = {"input": self.query.name} if self.query else {}, []
        for one in self.examples:
            own = about | {"example": one.name, "label": one.tag and one.tag.value} | one.facts
            values = {k: int(v) if isinstance(v, YesNo) else v for k, v in one.values.items()}
            rows.append(own | {f"{k} (column)" if k in own else k: v for k, v in values.items()})
        return pd.DataFrame(rows)

    def text(self) -> list[str | Table]:
        if not self.examples:
            return [f"{self.title}: none."]
        columns, facts = self.columns[:COLUMNS], list(self.examples[0].facts)
        rows = [
            [
                one.name,
                one.tag.text if one.tag else "(the input)",
                *(fact(one.facts.get(name, "")) for name in facts),
                *(shorten(cell(one.values[name]), 24) for name in columns),
            ]
            for one in ([self.query] if self.query and columns else []) + self.examples
        ]
        header = ["example", "label", *facts, *(shorten(name, 20) for name in columns)]
        return [self.title, Table(header, rows, len(rows))]

    def chart(self) -> Bars:
        """The last fact, which is what the examples are ranked by."""
        last = [(one, *list(one.facts.items())[-1]) for one in self.examples if one.facts]
        bars = [Bar(one.short_name, size, fact(size)) for one, _, size in last[:MAX_BARS]]
        return Bars(self.title, last[0][1] if last else "", bars)


def similar(index: ExampleIndex, X: Any, names: Sequence[str], k: int, **how: Any) -> list[Listing]:
    """`how` is as in `ExampleIndex.similar`."""
    encoder, found = index.model.encoder, index.similar(X, k, **how)
    if views := encoder.views(X):
        queries = [Example(n, picture=thumbnail(v)) for n, v in zip(names, views, strict=True)]
    else:
        rows = encoder.as_read(X, encoder.transform(X)).to_dict("records")
        queries = [Example(name, values=row) for name, row in zip(names, rows, strict=True)]
    title = "Farthest from" if how.get("farthest") else "Nearest to"
    return [
        _listing(index, f"{title} {query.short_name}", indices, query, distance=distances)
        for query, distances, indices in zip(queries, *found, strict=True)
    ]


def typical(index: ExampleIndex, label: Any, k: int, least: bool) -> list[Listing]:
    """Without a label, one for each class."""
    title = f"The {'least' if least else 'most'} typical"
    labels = index.model.classes if label is None and index.model.task.has_classes else [label]
    titles = [f"{title} {'examples' if one is None else f'of class {one}'}" for one in labels]
    found = (index.typical(one, k, least=least) for one in labels)
    return [_listing(index, *parts) for parts in zip(titles, found, strict=True)]


def suspects(index: ExampleIndex, k: int, only_contradicted: bool = False) -> Listing:
    found, title = index.suspects(k), "Labels doubted by a model that was fitted without them"
    if only_contradicted:
        found = found[found["label"] != found["suggested"]]
    return _listing(
        index, title, found["index"], suggested=found["suggested"], doubt=found["score"]
    )


def _listing(
    index: ExampleIndex, title: str, indices: Any, query: Example | None = None, **facts: Any
) -> Listing:
    found = worded(index, [*index.described(indices, **facts), *filter(None, [query])])
    query = found.pop() if query else None
    return Listing(title, found, ranked_columns(index.model), query)


def worded(index: ExampleIndex, examples: list[Example]) -> list[Example]:
    """With yes and no for the values of columns of 0 and 1."""
    flags = Flags(index.model)
    return [replace(one, values=flags.worded(one.values)) for one in examples]

"""Lists of training examples: on the terminal, and as a table or a page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rbflow.cli import terminal
from rbflow.cli.predictions import digits_for
from rbflow.cli.spreadsheet import write_csv
from rbflow.model.fitted import Model
from rbflow.views.report.render import write_page
from rbflow.views.report.views import Listing, Viewer


def similar(
    model: Model, inputs: Any, names: Sequence[str], k: int, label: str | None, farthest: bool
) -> list[Listing]:
    viewer = Viewer(model)
    found = viewer.index.similar(inputs, k, label=label, farthest=farthest)
    return [
        Listing(
            f"{'Farthest from' if farthest else 'Nearest to'} {query.short_name}",
            viewer.examples(indices, distance=distances),
            query=query,
        )
        for query, distances, indices in zip(viewer.inputs(inputs, names), *found, strict=True)
    ]


def typical(model: Model, label: str | None, k: int, least: bool) -> list[Listing]:
    viewer = Viewer(model)
    every, end = label is None and not viewer.spread, "least" if least else "most"
    return [
        Listing(
            f"The {end} typical " + ("examples" if name is None else f"of class {name}"),
            viewer.examples(viewer.index.typical(name, k, least=least)),
        )
        for name in (model.classes if every else [label])
    ]


def show(model: Model, title: str, listings: list[Listing], out: Path | None) -> None:
    columns = Viewer(model).key_columns
    print("\n\n".join(terminal.listing(listing, columns) for listing in listings))
    if out and out.suffix.lower() == ".csv":
        write_csv(map(_table, listings), out, digits_for(model))
    elif out:
        write_page("listings", out, title=title, listings=listings, columns=columns)


def _table(listing: Listing) -> pd.DataFrame:
    about = {"input": listing.query.name} if listing.query else {}
    rows = []
    for one in listing.examples:
        own = about | {"example": one.name, "label": one.tag and one.tag.value} | one.facts
        rows.append(own | {f"{k} (column)" if k in own else k: v for k, v in one.values.items()})
    return pd.DataFrame(rows)

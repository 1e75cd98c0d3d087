"""Lists of training examples: on the terminal, and as a table or a page."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import typer

from rbflow.cli import terminal
from rbflow.cli.predictions import digits_for
from rbflow.cli.spreadsheet import write_csv
from rbflow.views.report.views import Example, Listing, Viewer

if TYPE_CHECKING:
    from rbflow.model.fitted import Model


def similar(
    model: "Model", inputs: Any, names: Sequence[str], k: int, label: str | None, farthest: bool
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


def typical(model: "Model", label: str | None, k: int, least: bool) -> list[Listing]:
    viewer = Viewer(model)
    every, end = label is None and not viewer.spread, "least" if least else "most"
    return [
        Listing(
            f"The {end} typical " + ("examples" if name is None else f"of class {name}"),
            viewer.examples(viewer.index.typical(name, k, least=least)),
        )
        for name in (model.classes if every else [label])
    ]


def show(model: "Model", title: str, listings: list[Listing], out: Path | None) -> None:
    columns = Viewer(model).key_columns
    print("\n\n".join(terminal.listing(listing, columns) for listing in listings))
    if out is None:
        return
    if out.suffix.lower() == ".csv":
        write_csv(map(_table, listings), out, digits_for(model))
    else:
        from rbflow.views.report.render import write_page

        write_page("listings", out, title=title, listings=listings, columns=columns)
    typer.echo(f"Wrote {out}.", err=True)


def _table(listing: Listing) -> pd.DataFrame:
    about = {"input": listing.query.name} if listing.query else {}
    return pd.DataFrame(
        _with_values(
            about | {"example": one.name, "label": one.tag and one.tag.value} | one.facts, one
        )
        for one in listing.examples
    )


def _with_values(cells: dict[str, Any], example: Example) -> dict[str, Any]:
    return cells | {f"{k} (column)" if k in cells else k: v for k, v in example.values.items()}

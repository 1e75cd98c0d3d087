"""A model's answers on the terminal, and in the table, plot or page that --out names."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from rbflow.atomic import atomic_file
from rbflow.cli.predictions import digits_for
from rbflow.cli.sources import Batch, Source
from rbflow.cli.spreadsheet import write_csv
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables.formats import open_table
from rbflow.data.tables.names import locate
from rbflow.findings import collected, report
from rbflow.inspection.contributions import contributions
from rbflow.inspection.display.answer import Answer
from rbflow.inspection.display.wording import printable
from rbflow.inspection.listings import Listing
from rbflow.inspection.quantities import label_code
from rbflow.model.fitted import Model
from rbflow.views import terminal
from rbflow.views.report.render import write_page


def with_groups(model: Model, source: Source) -> Source:
    """A reader keeps only the columns that are used, but tests need the column of groups too."""
    name, encoder = model.structure.group, model.encoder
    if not name or not isinstance(encoder, TableEncoder) or not source.path.is_file():
        return source
    known, captions = list(encoder.groups), encoder.spelling.captioned
    with collected(), open_table(source.path, source.options, known, captions) as table:
        found = locate([name], table.names)
    return replace(source, ids=[*source.ids, *found])


def show(answers: Sequence[Answer], out: Path | None = None, index: str | None = None) -> None:
    """The first is saved. In a table, its `index` becomes a column of that name."""
    print(*map(terminal.text, answers), sep="\n\n")
    if out and out.suffix.lower() == ".csv":
        frame = answers[0].frame()
        write_csv([frame.reset_index(names=index) if index else frame], out, 12)
    elif out:
        from rbflow.views.plotting import plot

        with atomic_file(out) as scratch:
            plot(answers[0]).figure.savefig(scratch, bbox_inches="tight")  # type: ignore[union-attr]


def show_examples(model: Model, title: str, listings: list[Listing], out: Path | None) -> None:
    show(listings)
    if out and out.suffix.lower() == ".csv":
        write_csv((listing.frame() for listing in listings), out, digits_for(model))
    elif out:
        write_page("listings", out, title=title, listings=listings)


def write_contributions(
    model: Model, batches: Iterable[Batch], label: str | None, out: Path | None
) -> None:
    checks = model.input_checks()  # Its findings are made once, for the whole file.
    sentences: set[str] = set()

    def split(inputs: Any, ids: pd.DataFrame) -> pd.DataFrame:
        found = contributions(model, inputs, label, checks)
        sentences.add(found.sentence)
        about = ids.rename(columns=lambda name: f"input_{name}" if name in found.table else name)
        if label_code(model, label) is None:
            with collected():
                about["explained_class"] = model.predict(inputs)
        return pd.concat([about, found.table], axis="columns")

    write_csv(starmap(split, batches), out, 10)
    report(*checks.findings())
    typer.echo(printable(sentences.pop()), err=True)

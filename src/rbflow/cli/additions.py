"""The DATA of `rbflow add`, as the arguments of an estimator's `add`."""

import os
from dataclasses import replace
from itertools import chain, count, filterfalse
from typing import Any

import pandas as pd

from rbflow.cli.image_inputs import listed_in_table
from rbflow.cli.inputs import labelled_rows
from rbflow.cli.inspections import with_groups
from rbflow.cli.sources import Source
from rbflow.data.images.decoding import is_image
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.model.fitted import Model


def labelled_examples(
    model: Model, source: Source, target: str | None, weight: str | None
) -> tuple[Any, ...]:
    """X, y, groups and weights. As in training, a row with no label is left out."""
    path, named = source.path, model.provenance.parameters.get("group")
    group = None if named == "auto" else named  # A group that was only found need not be given.
    if model.encoder.kind == "table":
        ids = [name for name in (group, weight) if name]
        X, y = labelled_rows(model, with_groups(model, replace(source, ids=ids)), target)
        table = X.assign(**{str(y.name): y})
    elif path.is_dir():
        if target or weight:
            raise RBFlowError("--target and --weight are for tables. Folders name their classes.")
        return path.resolve(), None, None, None
    elif is_image(path):
        raise RBFlowError(f"{path} has no label. Put it in FOLDER/CLASS/, and give that FOLDER.")
    else:
        target, group = target or model.target or "label", None
        X, table = listed_in_table(replace(source, ids=[target, *([weight] if weight else [])]))
        X, y = X.map(os.path.realpath), table[target]  # The model outlives this current folder.
    absent = "", *source.options.missing, *X.attrs.get("spelling", {}).get("missing", ())
    if not (labelled := y.notna() & ~y.isin(absent)).any():
        raise RBFlowError(f"{path.name} has no row with a label in {y.name!r}. Set --target.")
    if not labelled.all():
        lost, first = (~labelled).sum(), labelled.idxmin()
        report(f"Left out {lost:,} row(s) with no label, the first at row {first}.")
    X, y, table = X[labelled], y[labelled], table[labelled]
    groups = table[group].mask(table[group] == "") if group else None
    if isinstance(X, pd.DataFrame):  # The lists will show "row 2 of new.csv".
        names = () if model.examples.names is None else model.examples.names
        taken = {str(name).partition(" of ")[2] for name in names}
        files = chain([path.name], (f"{path.name} ({number})" for number in count(2)))
        X = X.set_axis(X.index.astype(str) + f" of {next(filterfalse(taken.__contains__, files))}")
    return X, y, groups, table[weight] if weight else None

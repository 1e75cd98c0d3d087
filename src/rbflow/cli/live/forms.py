"""From the texts in the page's controls to a model's input, and from cells to those texts."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from rbflow.cli.live.uploads import Uploads
from rbflow.data.encoder import TableEncoder
from rbflow.data.images.decoding import thumbnail
from rbflow.data.tables.cells import Spelling
from rbflow.errors import RBFlowError
from rbflow.inspection.display.wording import shorten
from rbflow.views.app.catalogue import Catalogue, Json, picture
from rbflow.views.app.controls import IMAGE, entries

PREVIEW = 240


class FieldError(RBFlowError):
    """`fields` has a message for each control at fault."""

    def __init__(self, fields: dict[str, str]) -> None:
        super().__init__(next(iter(fields.values())))
        self.fields = fields


def model_input(catalogue: Catalogue, values: Mapping[str, str], uploads: Uploads) -> Any:
    """A picture's value is the key of an upload."""
    texts = {one.name: values.get(one.name, "") for one in catalogue.controls}
    for name in (one.name for one in catalogue.controls if one.kind == "picture"):
        try:
            texts[name] = texts[name] and str(uploads[texts[name]].path)
        except RBFlowError as error:
            raise FieldError({name: str(error)}) from None
    if not isinstance(encoder := catalogue.model.encoder, TableEncoder):
        if not texts[IMAGE]:
            raise FieldError({IMAGE: "Choose an image."})
        return embedded_images(encoder, [texts[IMAGE]])
    frame = pd.DataFrame([texts], dtype=object)
    frame.attrs = {"spelling": asdict(Spelling(decimal=".")), "cache": uploads.folder}
    _check(catalogue, encoder, frame)
    return frame


def embedded_images(encoder: Any, paths: list[Any]) -> Any:
    from rbflow.data.images.encoder import Embedded

    return Embedded(paths, encoder.embed(paths))


def _check(catalogue: Catalogue, encoder: TableEncoder, frame: pd.DataFrame) -> None:
    faults, spelling = {}, encoder.opened(frame)[2]
    usual = {one.name: one.usual for one in catalogue.controls}
    for column in (column for column in encoder.used if not column.textual):
        try:
            column.read(frame[column.name], spelling)
        except RBFlowError:
            faults[column.name] = (
                f"“{shorten(frame[column.name].iloc[0], 30)}” cannot be used here. Give a value "
                f"such as {usual[column.name]}."
            )
    if faults:
        raise FieldError(faults)


def filled(
    catalogue: Catalogue, cells: pd.DataFrame | None, files: Mapping[str, Path], uploads: Uploads
) -> Json:
    """The controls' values for one row of `cells` and its image `files`, and previews of those."""
    values, previews = dict.fromkeys((one.name for one in catalogue.controls), ""), {}
    for column in getattr(catalogue.model.encoder, "used", ()):
        if cells is not None and not column.names_files:
            [values[column.name]] = entries(column, cells[column.name].to_numpy())
    for name, path in files.items():
        if jpeg := preview(path):
            values[name], previews[name] = uploads.offer(path.absolute(), path.name), jpeg
    return {"values": values, "previews": previews}


def preview(path: Path, pixels: int = PREVIEW) -> str | None:
    try:
        return picture(thumbnail(path, pixels))
    except RBFlowError:
        return None

"""From the texts in the page's controls to a model's input, and from cells to those texts."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from rbflow.cli.live.uploads import Uploads
from rbflow.data.images.decoding import thumbnail
from rbflow.errors import RBFlowError
from rbflow.inspection.display.wording import shorten
from rbflow.views.app.catalogue import Catalogue, Json, picture
from rbflow.views.app.controls import IMAGE, SPELLING, entries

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
    if not (encoder := catalogue.model.encoder).groups:
        if not texts[IMAGE]:
            raise FieldError({IMAGE: "Choose an image."})
        return embedded_images(encoder, [texts[IMAGE]])
    cells, faults = {}, {}
    for one in catalogue.controls:
        try:
            cells[one.name] = catalogue.read(one.name, texts[one.name])
        except RBFlowError:
            given = f"“{shorten(text, 30)}”" if (text := texts[one.name]) else "An empty value"
            faults[one.name] = f"{given} cannot be used here. Give a value such as {one.usual}."
    if faults:
        raise FieldError(faults)
    frame = pd.DataFrame(
        {name: pd.Series([cell], dtype=_type(cell)) for name, cell in cells.items()}
    )
    frame.attrs = {"spelling": asdict(SPELLING), "cache": uploads.folder}
    return frame


def embedded_images(encoder: Any, paths: list[Any]) -> Any:
    from rbflow.data.images.encoder import Embedded

    return Embedded(paths, encoder.embed(paths))


def _type(cell: float | str) -> type:
    return object if isinstance(cell, str) else float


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

"""The INPUT of a command: a table's rows, an image, or a folder of images."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
import typer

from rbflow.cli.options import with_option
from rbflow.data.images.decoding import find_images, is_image
from rbflow.data.images.splits import broken_images, unreadable
from rbflow.data.options import ReadOptions
from rbflow.data.tables.reading import iter_rows
from rbflow.encoders.table.encoder import TableEncoder
from rbflow.errors import RBFlowError, suggestion
from rbflow.progress import progress

if TYPE_CHECKING:
    from rbflow.model.fitted import Model

IMAGES_IN_A_BATCH = 512
SHOWN_BY_DEFAULT = 5
_TABLES = {".csv", ".tsv", ".txt", ".data", ".gz", ".xlsx", ".xls", ".ods", ".parquet", ".arff"}


Chosen = tuple[Any, list[str]]  # Inputs, and a name for each.


class Batch(NamedTuple):
    """Inputs for the model, and the columns that identify them in the output."""

    inputs: Any
    ids: pd.DataFrame


def _table_batches(
    model: "Model", source: Path, reading: list[str], ids: list[str], skip_broken: bool
) -> Iterator[Batch]:
    for frame in progress(_frames(model, source, reading, ids), "Predicting blocks"):
        yield Batch(frame, frame[list(dict.fromkeys(ids))])


def _image_batches(
    model: "Model", source: Path, reading: list[str], ids: list[str], skip_broken: bool
) -> Iterator[Batch]:
    if ids:
        raise RBFlowError("--id is for tables. Images are named in the column 'file'.")
    images = [path.as_posix() for path in _images(source)]
    if source.is_dir():
        images = _readable(images, skip_broken)
    for start in range(0, len(images), IMAGES_IN_A_BATCH):
        paths = images[start : start + IMAGES_IN_A_BATCH]
        yield Batch(paths, pd.DataFrame({"file": paths}))


def _chosen_images(model: "Model", source: Path, reading: list[str], rows: list[int]) -> Chosen:
    if rows:
        raise RBFlowError("--row is for tables. To choose an image, give its path as INPUT.")
    paths = _images(source)[:SHOWN_BY_DEFAULT]
    return paths, [path.as_posix() for path in paths]


def _chosen_rows(model: "Model", source: Path, reading: list[str], rows: list[int]) -> Chosen:
    found, first = [], None
    for frame in _frames(model, source, reading, []):
        first, last = first or frame.index[0], frame.index[-1]
        rows = rows or list(frame.index[:SHOWN_BY_DEFAULT])
        found.append(frame[frame.index.isin(rows)])
        if first <= min(rows) and last >= max(rows):
            break
    table = pd.concat(found)
    if missing := [row for row in rows if row not in table.index]:
        span = f"run from {first} to {last}" if last < max(rows) else f"start at {first}"
        raise RBFlowError(
            f"{source.name} has no data in row {missing[0]}. Numbered as in a spreadsheet, its "
            f"rows {span}. Change --row."
        )
    return table.loc[rows], [f"row {row}" for row in rows]


# For each kind of encoder: all inputs in blocks, and those that `rows` number or the first few.
BATCHES = {"table": _table_batches, "image": _image_batches}
CHOSEN = {"table": _chosen_rows, "image": _chosen_images}


@contextmanager
def naming_the_option() -> Iterator[None]:
    try:
        yield
    except RBFlowError as error:
        raise with_option(error, {}, "data.") from None


def _frames(
    model: "Model", source: Path, reading: list[str], ids: list[str]
) -> Iterator[pd.DataFrame]:
    if source.is_dir() or is_image(source):
        what = "a folder" if source.is_dir() else "an image"
        raise RBFlowError(
            f"This model was trained on a table, but {source} is {what}. "
            "Give a file of rows, such as a CSV."
        )
    assert isinstance(model.encoder, TableEncoder)
    return iter_rows(source, model.encoder, _options(reading), keep_text=ids)


def _options(reading: list[str]) -> ReadOptions:
    known = [f"data.{field.name}" for field in fields(ReadOptions)]
    given: dict[str, Any] = {}
    for key, equals, value in (setting.partition("=") for setting in reading):
        if key not in known or not equals:
            raise RBFlowError(
                f"--set takes KEY=VALUE, with a key among {', '.join(known)}; got {key!r}."
                + (suggestion(key, known) if equals else "")
            )
        if key == "data.missing":
            given["missing"] = (*given.get("missing", ()), value)
        elif key == "data.header":
            words = {"true": True, "false": False}
            given["header"] = int(value) if value.isdecimal() else words.get(value.lower(), value)
        else:
            given[key.removeprefix("data.")] = value
    return ReadOptions(**given)


def _readable(images: list[str], skip_broken: bool) -> list[str]:
    """Checked before the slow work, so that one error can list every broken image."""
    broken = broken_images(images)
    if len(broken) == len(images):
        raise unreadable(broken, len(images), "Repair them, or give another folder.")
    if broken and not skip_broken:
        raise unreadable(broken, len(images), "Repair or remove them, or add --skip-broken.")
    if broken:
        typer.echo(f"Warning: {unreadable(broken, len(images), 'They are left out.')}", err=True)
    left_out = set(broken)
    return [image for image in images if image not in left_out]


def _images(source: Path) -> list[Path]:
    if source.suffix.lower() in _TABLES and not source.is_dir():
        raise RBFlowError(
            f"This model was trained on images, but {source} is a table. Give an image or a folder."
        )
    images = find_images(source) if source.is_dir() else [source]
    if not images:
        raise RBFlowError(f"There are no images in {source} or the folders under it.")
    return images

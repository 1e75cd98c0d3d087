"""The INPUT of a command: a table's rows, a photo, or a folder of photos."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
import typer

from rbflow.data.images.decoding import find_images, is_image
from rbflow.data.images.splits import broken_images, unreadable
from rbflow.data.options import ReadOptions
from rbflow.data.tables.reading import iter_rows
from rbflow.errors import RBFlowError, suggestion

if TYPE_CHECKING:
    from rbflow.model.fitted import Model

PHOTOS_IN_A_BATCH = 512
SHOWN_BY_DEFAULT = 5
_TABLES = {".csv", ".tsv", ".txt", ".data", ".gz", ".xlsx", ".xls", ".ods", ".parquet", ".arff"}


class Batch(NamedTuple):
    """Inputs for the model, and the columns that identify them in the output."""

    inputs: Any
    ids: pd.DataFrame


def batches(
    model: "Model", source: Path, reading: list[str], ids: list[str], skip_broken: bool
) -> Iterator[Batch]:
    if model.kind == "table":
        for frame in _frames(model, source, reading, ids):
            yield Batch(frame, frame[list(dict.fromkeys(ids))])
        return
    if ids:
        raise RBFlowError("--id is for tables. Photos are named in the column 'file'.")
    photos = [path.as_posix() for path in _photos(source)]
    if source.is_dir():
        photos = _readable(photos, skip_broken)
    for start in range(0, len(photos), PHOTOS_IN_A_BATCH):
        paths = photos[start : start + PHOTOS_IN_A_BATCH]
        yield Batch(paths, pd.DataFrame({"file": paths}))


def chosen(
    model: "Model", source: Path, reading: list[str], rows: list[int]
) -> tuple[Any, list[str]]:
    """The inputs that `rows` number, or the first few, and a name for each."""
    if model.kind == "image":
        if rows:
            raise RBFlowError("--row is for tables. To choose a photo, give its path as INPUT.")
        paths = _photos(source)[:SHOWN_BY_DEFAULT]
        return paths, [path.as_posix() for path in paths]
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


@contextmanager
def naming_the_option() -> Iterator[None]:
    """The reader's errors name keys of params.yaml, which these commands take with --set."""
    try:
        yield
    except RBFlowError as error:
        for field in fields(ReadOptions):
            if (key := f"data.{field.name}") in str(error) and "--set" not in str(error):
                raise RBFlowError(f"{error} Here, that is --set {key}=VALUE.") from None
        raise


def _frames(
    model: "Model", source: Path, reading: list[str], ids: list[str]
) -> Iterator[pd.DataFrame]:
    if source.is_dir() or is_image(source):
        what = "a folder" if source.is_dir() else "a photo"
        raise RBFlowError(
            f"This model was trained on a table, but {source} is {what}. "
            "Give a file of rows, such as a CSV."
        )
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


def _readable(photos: list[str], skip_broken: bool) -> list[str]:
    """Checked before the slow work, so that one error can list every broken photo."""
    broken = broken_images(photos)
    if len(broken) == len(photos):
        raise unreadable(broken, len(photos), "Repair them, or give another folder.")
    if broken and not skip_broken:
        raise unreadable(broken, len(photos), "Repair or remove them, or add --skip-broken.")
    if broken:
        typer.echo(f"Warning: {unreadable(broken, len(photos), 'They are left out.')}", err=True)
    left_out = set(broken)
    return [photo for photo in photos if photo not in left_out]


def _photos(source: Path) -> list[Path]:
    if source.suffix.lower() in _TABLES and not source.is_dir():
        raise RBFlowError(
            f"This model was trained on photos, but {source} is a table. Give a photo or a folder."
        )
    photos = find_images(source) if source.is_dir() else [source]
    if not photos:
        raise RBFlowError(f"There are no photos in {source} or the folders under it.")
    return photos

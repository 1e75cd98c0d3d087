"""The images that a command is given."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
import typer

from rbflow.cli.sources import SHOWN_BY_DEFAULT, Batch, Chosen, Source
from rbflow.data.images.decoding import find_images
from rbflow.data.images.splits import broken_images, unreadable
from rbflow.errors import RBFlowError

if TYPE_CHECKING:
    from rbflow.model.fitted import Model


IMAGES_IN_A_BATCH = 512
_TABLES = {".csv", ".tsv", ".txt", ".data", ".gz", ".xlsx", ".xls", ".ods", ".parquet", ".arff"}


def image_batches(model: "Model", source: Source) -> Iterator[Batch]:
    if source.ids:
        raise RBFlowError("--id is for tables. Images are named in the column 'file'.")
    images = [path.as_posix() for path in _images(source.path)]
    if source.path.is_dir():
        images = _readable(images, source.skip_broken)
    for start in range(0, len(images), IMAGES_IN_A_BATCH):
        paths = images[start : start + IMAGES_IN_A_BATCH]
        yield Batch(paths, pd.DataFrame({"file": paths}))


def chosen_images(model: "Model", source: Source, rows: list[int]) -> Chosen:
    if rows:
        raise RBFlowError("--row is for tables. To choose an image, give its path as INPUT.")
    paths = _images(source.path)[:SHOWN_BY_DEFAULT]
    return paths, [path.as_posix() for path in paths]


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

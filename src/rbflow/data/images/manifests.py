"""Manifests: one row for each labelled image, with its `path`, `label`, `split` and `digest`.

`split` is "train", "val" or "test" where the source gives one, and "" where it does not. `digest`
is a hash of the file's bytes, by which everything derived from the image is cached.
"""

import hashlib
import os
from collections.abc import Iterable, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd

from rbflow.data.images.decoding import (
    find_images,
    is_hidden,
    is_image,
    located,
    pixel_digest,
)
from rbflow.data.images.memo import remembered
from rbflow.data.sources import published_images
from rbflow.data.tables.names import locate, loose
from rbflow.data.tables.values import cell_error
from rbflow.errors import RBFlowError, setting, suggestion
from rbflow.progress import progress

_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


def list_images(source: str | os.PathLike[str], cache: Path) -> pd.DataFrame:
    """The manifest of a folder, `torchvision:NAME` or `builtin:digit-images`."""
    if published_images.is_published(os.fspath(source)):
        return _manifest(published_images.fetch(os.fspath(source), cache), cache)
    folder = Path(source)
    if not folder.is_dir():
        raise RBFlowError(f"There is no folder {folder}. Set {setting('data.source', 'X')}.")
    parts = _subfolders(folder)
    splits = {part: _SPLITS.get(part.name.lower()) for part in parts}
    if "train" in splits.values():
        rows = [row for part, split in splits.items() if split for row in _classes(part, split)]
    else:
        rows = _classes(folder, "")
    if not rows:
        raise RBFlowError(
            f"{folder} has no class folders with images. Lay it out as CLASS/image.jpg, or as "
            "train/CLASS/image.jpg and test/CLASS/image.jpg. If it is one class's own folder, "
            "give the folder that holds it."
        )
    return _manifest(rows, cache)


def list_table_images(
    table: pd.DataFrame, target: str, folder: Path, cache: Path, column: str | None = "auto"
) -> pd.DataFrame | None:
    """The manifest of a table of image paths and labels, or None for an ordinary table.

    Relative paths start at `folder`. A column named `split` that says train, val or test is obeyed.
    Rows with no label are left out.
    """
    if column == "auto":
        column = path_column(table.drop(columns=target), folder)
    if column is None:
        return None
    if column not in table.columns:
        raise RBFlowError(
            f"The table has no column {column!r}.{suggestion(column, table.columns)} "
            "Set data.image_column in params.yaml."
        )
    table = table[table[target].notna()]
    if table[column].isna().any():
        row = table.index[table[column].isna()][0]
        raise RBFlowError(f"Row {row} has a label but no image in column {column!r}.")
    splits = pd.Series("", index=table.index)
    if name := split_column(table.drop(columns=[column, target])):
        splits = given_splits(table, name)
    paths = [located(cell, folder) for cell in table[column]]
    return _manifest(zip(paths, table[target].astype(str), splits, strict=True), cache)


def split_column(table: pd.DataFrame) -> str | None:
    """The one that is named split, if it says train, val or test."""
    named = (table.columns[at] for at in locate(["split"], list(table.columns)).values())
    return next((name for name in named if table[name].map(loose).isin(_SPLITS).any()), None)


def given_splits(table: pd.DataFrame, name: str) -> pd.Series:
    if (given := table[name].map(loose).map(_SPLITS)).hasnans:
        problem = "is no split. Write train, val or test in every row, or rename the column."
        raise cell_error(table[name], given.isna().to_numpy(), problem)
    return given


def with_full_paths(table: pd.DataFrame) -> pd.DataFrame:
    """The table of a file, as it can join one of another folder."""
    folder = Path(table.attrs.get("folder", ""))

    def full(cell: Any) -> Any:
        return (
            located(cell, folder).as_posix() if isinstance(cell, str) and is_image(cell) else cell
        )

    return table.assign(**{name: table[name].map(full) for name in path_columns(table, folder)})


def file_digests(paths: Sequence[Path], cache: Path) -> list[str]:
    """A hash of each file's bytes, or "" where there is no file. Unchanged files are not read."""

    def read(positions: list[int]) -> list[bytes]:
        return [_digest(paths[at]) for at in progress(positions, "Hashing images")]

    stamps = [_stamp(path) for path in paths]
    return [digest.hex() for digest in remembered(cache / "image-digests.sqlite", stamps, read)]


def image_digests(images: Sequence[Any], cache: Path) -> list[str]:
    """`file_digests` for paths, and a hash of the pixels for images that are in memory."""
    on_disk = [isinstance(image, str | os.PathLike) for image in images]
    files = iter(file_digests([Path(path) for path in compress(images, on_disk)], cache))
    return [
        next(files) if is_file else pixel_digest(image).hex()
        for image, is_file in zip(images, on_disk, strict=True)
    ]


def _stamp(path: Path) -> str:
    if not path.is_file():
        return ""
    stat = path.stat()
    return ascii((str(path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


def _digest(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()[:16]
    except OSError:
        return b""  # The check for broken images lists it with all the others.


def _manifest(rows: Iterable[tuple[Path, str, str]], cache: Path) -> pd.DataFrame:
    rows = list(rows)
    manifest = pd.DataFrame(
        [(path.as_posix(), label, split) for path, label, split in rows],
        columns=["path", "label", "split"],
    )
    return manifest.assign(digest=file_digests([row[0] for row in rows], cache))


def _subfolders(folder: Path) -> list[Path]:
    found = [path for path in folder.iterdir() if not is_hidden(path.name) and path.is_dir()]
    return sorted(found, key=Path.as_posix)


def _classes(folder: Path, split: str) -> list[tuple[Path, str, str]]:
    return [(path, part.name, split) for part in _subfolders(folder) for path in find_images(part)]


def path_columns(table: pd.DataFrame, folder: Path) -> list[str]:
    """Those whose cells name image files that exist."""
    named = _naming_images(table).items()
    return [name for name, cells in named if any(located(c, folder).is_file() for c in cells)]


def _naming_images(table: pd.DataFrame) -> dict[str, list[str]]:
    named = {}
    for name, values in table.items():
        cells = [str(cell).strip() for cell in values.dropna().head(100)]
        if 2 * sum(map(is_image, cells)) > len(cells):
            named[str(name)] = cells
    return named


def path_column(table: pd.DataFrame, folder: Path) -> str | None:
    """The only one of the `path_columns`."""
    named, found = _naming_images(table), path_columns(table, folder)
    if len(found) > 1:
        raise RBFlowError(
            f"Columns {' and '.join(map(repr, found))} all name images. "
            "Set data.image_column in params.yaml to one of them."
        )
    if named and not found and len(table.columns) == 1:
        [(name, cells)] = named.items()
        raise RBFlowError(
            f"Column {name!r} names images, but {located(cells[0], folder)} does not exist. "
            "Paths must be absolute, or start at the table's folder."
        )
    return found[0] if found else None

"""The images that a command is given: one, a folder, or a table of their paths."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import torch
import typer

from rbflow.cli.arguments import cache_of
from rbflow.cli.sources import SHOWN_BY_DEFAULT, Batch, Chosen, Source
from rbflow.data.images import Images
from rbflow.data.images.decoding import find_images, is_image, located, open_image
from rbflow.data.images.depths import DEPTHS, check_depths
from rbflow.data.images.manifests import file_digests, path_column
from rbflow.data.images.memo import CacheError, remembered
from rbflow.data.images.splits import broken_images, unreadable
from rbflow.data.tables.formats import open_table, text_of
from rbflow.data.tables.names import find_column
from rbflow.errors import RBFlowError
from rbflow.model.fitted import Model
from rbflow.progress import progress, show_progress

IMAGES_IN_A_BATCH = 256
_TABLES = {".csv", ".tsv", ".txt", ".data", ".gz", ".parquet", ".pq", ".arff"}
_TABLES |= {".xlsx", ".xlsm", ".xls", ".ods"}
_COLUMN = "data.image_column="


def image_batches(model: Model, source: Source) -> Iterator[Batch]:
    """Every image is embedded before the first answer, so that one error lists all broken ones."""
    paths, ids = _listed(source)
    with _cached(model, source, list(paths)) as images:
        ids = ids[paths.isin(images.sources)]
        for start in range(0, len(ids), IMAGES_IN_A_BATCH):
            rows = slice(start, start + IMAGES_IN_A_BATCH)
            batch = Images(images.sources[rows], images.digests[rows], images.cache)
            yield _embedded(model, batch), ids.iloc[rows]


def chosen_images(model: Model, source: Source, rows: list[int]) -> Chosen:
    if rows and not _is_table(source.path):
        raise RBFlowError("--row is for tables. To choose an image, give its path as INPUT.")
    paths, _ = _listed(source)
    if missing := [row for row in rows if row not in paths.index]:
        raise RBFlowError(
            f"{source.path.name} has no image in row {missing[0]}. Numbered as in a spreadsheet, "
            f"its rows run from {paths.index[0]} to {paths.index[-1]}. Change --row."
        )
    chosen = list(paths.loc[rows] if rows else paths.iloc[:SHOWN_BY_DEFAULT])
    encoder: Any = model.encoder
    views = list(map(encoder.framing.frame, chosen))  # Pages show them, cached or not.
    with _cached(model, source, chosen, views) as images:
        return replace(_embedded(model, images), sources=views), chosen


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLES and not path.is_dir()


def _listed(source: Source) -> tuple[pd.Series, pd.DataFrame]:
    """The images' paths, and the columns that name them in the output."""
    if _is_table(source.path):
        return listed_in_table(source)
    if source.ids:
        raise RBFlowError("--id is for tables. Images are named in the column 'file'.")
    found = find_images(source.path) if source.path.is_dir() else [source.path]
    if not found:
        raise RBFlowError(f"There are no images in {source.path} or the folders under it.")
    paths = pd.Series([path.as_posix() for path in found], dtype=object)
    return paths, paths.to_frame("file")


def listed_in_table(source: Source) -> tuple[pd.Series, pd.DataFrame]:
    file, folder = source.path.name, source.path.parent
    named = [one.removeprefix(_COLUMN) for one in source.reading if one.startswith(_COLUMN)]
    table = text_cells(
        replace(source, reading=[r for r in source.reading if not r.startswith(_COLUMN)])
    )
    header = list(table.columns)
    if named and named[-1] != "auto":
        column = find_column(named[-1], header, "data.image_column", file)
    elif (found := path_column(table.mask(table == ""), folder)) is not None:
        column = found
    else:
        raise RBFlowError(
            f"This model was trained on images, but {source.path} is a table that names none that "
            "exist. Give it a column of paths, absolute or from its own folder, or give a folder."
        )
    if empty := list(table.index[table[column] == ""]):
        raise RBFlowError(f"Row {empty[0]} of {file} has no image in column {column!r}.")
    paths = table[column].map(lambda cell: located(cell, folder).as_posix())
    ids = {
        name: table[find_column(name, header, "--id to one of them", file)] for name in source.ids
    }
    return paths, pd.DataFrame(ids | {"file": ids.get("file", paths)})


def text_cells(source: Source) -> pd.DataFrame:
    """The table as text, by row number, without its blank rows."""
    with open_table(source.path, source.options, source.ids) as table:
        if source.options.header == "auto" and any(map(is_image, table.names)):  # A bare list.
            return text_cells(replace(source, reading=[*source.reading, "data.header=false"]))
        blocks = [
            pd.DataFrame([text_of(c).to_pylist() for c in block.columns], table.names, block.rows).T
            for block in table.blocks
        ]
    cells = pd.concat(blocks).fillna("") if blocks else pd.DataFrame()
    return cells[(cells != "").any(axis="columns")]


@contextmanager
def _cached(
    model: Model, source: Source, paths: list[str], views: list[Any] | None = None
) -> Iterator[Images]:
    """The readable images, with their embeddings in the workspace's cache or a temporary one."""
    images = None
    if own := cache_of(source.model_folder):
        with suppress(CacheError):
            images = _fill(model, source, paths, views or paths, own)
    with TemporaryDirectory(prefix="rbflow-") as scratch:
        yield images or _fill(model, source, paths, views or paths, Path(scratch))


def _fill(model: Model, source: Source, paths: list[str], inputs: list[Any], cache: Path) -> Images:
    digests = file_digests(list(map(Path, paths)), cache)
    depths: list[int | None] = []
    for start in progress(range(0, len(paths), IMAGES_IN_A_BATCH), "Embedding, in blocks"):
        rows = slice(start, start + IMAGES_IN_A_BATCH)
        batch = Images(inputs[rows], digests[rows], cache)
        depths += _embed_readable(model, batch, source.skip_broken)
        if None in depths[rows] and not source.skip_broken:
            break
    readable = [depth is not None for depth in depths]
    broken = [path for path, fine in zip(paths, readable, strict=False) if not fine]
    _tell_of(broken + broken_images(paths[len(depths) :]), len(paths), source)
    encoder: Any = model.encoder
    check_depths(paths, [depth or 0 for depth in depths], encoder.blueprint.bits)
    return Images(list(compress(paths, readable)), list(compress(digests, readable)), cache)


def _embed_readable(model: Model, images: Images, skip_broken: bool) -> list[int | None]:
    """Each image's depth, or None if it is broken. One decoding both checks and embeds it."""
    encoder: Any = model.encoder
    sources, digests, cache = list(images.sources), images.digests, images.cache

    def frame(at: int) -> bytes:
        with suppress(RBFlowError):
            sources[at] = encoder.framing.frame(sources[at])
            return bytes([sources[at].depth])
        return b""

    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        depths = remembered(cache / DEPTHS, digests, lambda new: list(pool.map(frame, new)))
    if all(depths) or skip_broken:
        usable = list(compress(sources, depths)), list(compress(digests, depths))
        _embedded(model, Images(*usable, cache))
    return [depth[0] if depth else None for depth in depths]


def _embedded(model: Model, images: Images) -> Any:
    from rbflow.data.images.embedding import cached_embeddings
    from rbflow.data.images.encoder import Embedded

    encoder: Any = model.encoder
    with show_progress(False):
        return Embedded(images.sources, cached_embeddings(encoder, images))


def _tell_of(broken: list[str], total: int, source: Source) -> None:
    if broken and not (source.path.is_dir() or _is_table(source.path)):
        open_image(source.path)  # One file's own error says it best.
    if len(broken) == total:
        raise unreadable(broken, total, "Repair them, or give other images.")
    if broken and not source.skip_broken:
        raise unreadable(broken, total, "Repair or remove them, or add --skip-broken.")
    if broken:
        typer.echo(f"Warning: {unreadable(broken, total, 'They are left out.')}", err=True)

"""Columns of images: scores and principal components of a frozen CNN's embeddings.

Once it has a CNN, a cell holds the embedding and then the path, so that an edit needs no file.
"""

import base64
import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL.Image import Image

from rbflow.data.checks import Mask
from rbflow.data.columns.base import Column, Learned, UsedColumn
from rbflow.data.columns.lesson import Lesson, Product
from rbflow.data.columns.raw import RawColumn
from rbflow.data.columns.remarks import Remark
from rbflow.data.columns.unused import PathColumn
from rbflow.data.features import Matrix
from rbflow.data.images.decoding import Decoded, decode, is_image, located, thumbnail
from rbflow.data.tables.cells import MISSING_WORDS, Spelling, as_text
from rbflow.data.tables.values import cell_error
from rbflow.errors import RBFlowError

_IN_MEMORY = bytes | Image | Decoded
_CNN = "cnn."


@dataclass(frozen=True)
class ImageColumn(UsedColumn):
    """Until it has learned, its cells are paths or images, and it only flags a missing one."""

    cnn: dict[str, Any] | None = None
    scores: int = 0
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict, repr=False, compare=False)
    device: str = field(default="auto", compare=False)

    role = "image"
    textual = identifying = opaque = names_files = True
    movable = False

    @classmethod
    def take(cls, raw: RawColumn) -> Column | None:
        if raw.override in ("categorical", "text") or raw.cells.dtype.kind in "fiubmMc":
            return None
        first = [cell for cell in raw.cells.head(1000).dropna()[:100] if _is_filled(cell)]
        first = first or [cell for cell in raw.cells.dropna()[:100] if _is_filled(cell)]
        names = [cell for cell in first if isinstance(cell, str | os.PathLike)]
        names = [name for name in names if is_image(str(name).strip()) and len(str(name)) < 4096]
        pictures = sum(isinstance(cell, Image | Decoded) or _is_encoded(cell) for cell in first)
        if raw.override != "images" and 2 * (len(names) + pictures) <= len(first):
            return None
        files = [located(name, raw.cells.attrs.get("folder", "")) for name in names]
        if pictures or raw.override in ("images", "keep") or any(map(os.path.isfile, files)):
            return cls(raw.name)
        return PathColumn(raw.name, "set aside: it names images, and their files were not found")

    def refit(self, raw: RawColumn) -> Self:
        return replace(self, scores=0)

    @classmethod
    def learn(cls, column: Column, lesson: Lesson) -> Learned | None:
        if not (isinstance(column, cls) and lesson.second and (column.cnn or lesson.embedder)):
            return None
        cells = lesson.cells[column.name].to_numpy()
        if not column.cnn:
            assert lesson.embedder
            encoder, embeddings = lesson.embedder(list(filter(_is_filled, cells)))
            arrays = {_CNN + key: part.numpy() for key, part in encoder.tensors().items()}
            column = replace(column, cnn=encoder.to_dict(), arrays=arrays, device=encoder.device)
            cells = _packed(cells, embeddings)
        mean = _unpacked(cells[cells != ""], len(column.arrays[f"{_CNN}mean"])).mean(0)
        column = replace(column, arrays=column.arrays | {f"{_CNN}mean": mean})
        X = Product(column._directions(cells))
        found = (scores := lesson.scores(column.name, X)[1]).beside(lesson.topics(X))
        arrays = column.arrays | {"weights": found.weights, "offsets": found.offsets}
        learned = replace(column, scores=len(scores.offsets), arrays=arrays)
        return Learned(learned, np.c_[found.rows, cells == ""].astype(np.float32), cells)

    def kin(self, cells: NDArray[Any]) -> list[NDArray[Any]]:
        """The rows of one file."""
        paths = [(_path(c) if self.cnn else c) if isinstance(c, str) else "" for c in cells]
        return [np.array([path or None for path in paths], object)]

    def to_dict(self) -> dict[str, Any]:
        return {name: part for name, part in super().to_dict().items() if name != "device"}

    def loaded(self, arrays: dict[str, NDArray[Any]], device: str) -> Self:
        return replace(self, arrays=arrays, device=device)

    @cached_property
    def _encoder(self) -> Any:
        import torch

        from rbflow.data.images.encoder import ImageEncoder

        own = {key.removeprefix(_CNN): v for key, v in self.arrays.items() if key.startswith(_CNN)}
        tensors = {key: torch.from_numpy(np.require(v, None, "W")) for key, v in own.items()}
        return ImageEncoder.from_dict(self.cnn or {}, tensors=tensors, device=self.device)

    @property
    def width(self) -> int:
        return len(self.arrays["offsets"]) + 1 if self.scores else 1

    @property
    def blanks(self) -> list[int]:
        return [self.width - 1]

    @property
    def learned(self) -> slice:
        return slice(0, self.width - 1)

    @property
    def detail(self) -> str:
        return f"embedded by {self.cnn['name'] if self.cnn else 'a CNN'}"

    def aspect(self, feature: int) -> str:
        return "content"

    def read(self, column: pd.Series, spelling: Spelling) -> NDArray[Any]:
        cells, folder = np.full(len(column), "", object), column.attrs.get("folder", "")
        for row, cell in enumerate(column):
            if isinstance(cell, _IN_MEMORY):
                cells[row] = cell if cell != b"" else ""
            elif _is_filled(cell) and str(cell).strip() not in spelling.missing:
                name = cell if isinstance(cell, os.PathLike) else as_text(cell, column.name)
                cells[row] = located(name, folder).absolute().as_posix()
        if not self.cnn:
            _check(column, cells)
            return cells
        from rbflow.data.images.embedding import embeddings_of

        images, cache = list(filter(_is_filled, cells)), column.attrs.get("cache")
        try:
            return _packed(cells, embeddings_of(self._encoder, images, cache))
        except RBFlowError:
            _check(column, cells)
            raise

    def _directions(self, cells: NDArray[Any]) -> Matrix:
        """As `ImageEncoder.normalise` gives them, and zeros for a missing image."""
        found = np.zeros((len(cells), len(mean := self.arrays[f"{_CNN}mean"])), np.float32)
        found[cells != ""] = _unpacked(cells[cells != ""], len(mean)) - mean
        return found / np.linalg.norm(found, axis=1, keepdims=True).clip(min=1e-12)

    def encode(self, cells: NDArray[Any], out: Matrix) -> tuple[Mask, Mask]:
        out[:, -1] = missing = np.array([not _is_filled(cell) for cell in cells], bool)
        if self.scores:
            out[:, :-1] = self._directions(cells) @ self.arrays["weights"] + self.arrays["offsets"]
        return missing, np.zeros_like(missing)

    def decode(self, features: Matrix) -> NDArray[Any]:
        return np.where(self.missing(features), np.array(None), "(image)")

    def shown(self, cells: NDArray[Any], features: Matrix) -> NDArray[Any]:
        names = ["/".join(Path(_path(cell)).parts[-2:]) or "(image)" for cell in cells]
        return np.where(cells == "", np.array(None), np.array(names, object))

    def picture(self, cell: Any) -> bytes | None:
        return self._encoder.thumbnail(_path(cell)) if _path(cell) else None

    def remark(self, given: Any, cell: Any, slopes: Matrix, effect: float) -> Remark | None:
        """The heat map shows what moves the prediction in the way that the whole image does."""
        import torch

        from rbflow.data.images.heat import with_heat

        if not cell:
            return None
        source, toward = _path(cell) or given, self.arrays["weights"] @ slopes
        pull = torch.from_numpy(np.copysign(1, effect) * toward)
        [heat] = self._encoder.heat_maps([source], [lambda features: features @ pull.to(features)])
        [view] = self._encoder.views([source])
        return Remark(
            "looks as shown", pictures=[thumbnail(view, 256), thumbnail(with_heat(view, heat), 256)]
        )


def _check(column: pd.Series, cells: NDArray[Any]) -> None:
    for row in np.flatnonzero([_is_filled(cell) for cell in cells]):
        try:
            decode(cells[row], 16)
        except RBFlowError as error:
            problem = f"cannot be read as an image: {error} Correct the cell, or empty it."
            named = column.map(lambda cell: "(image)" if isinstance(cell, _IN_MEMORY) else cell)
            raise cell_error(named, np.arange(len(cells)) == row, problem) from None


def _is_filled(cell: Any) -> bool:
    if isinstance(cell, str):
        return cell.strip().lower() not in MISSING_WORDS
    return not (pd.api.types.is_scalar(cell) and pd.isna(cell))


def _is_encoded(cell: Any) -> bool:
    with suppress(RBFlowError):
        return isinstance(cell, bytes) and bool(decode(cell, 16))
    return False


def _packed(cells: NDArray[Any], embeddings: Matrix) -> NDArray[Any]:
    rows = iter(embeddings.clip(-6e4, 6e4).astype("<f2"))

    def packed(cell: Any) -> str:
        return (
            f"{base64.b64encode(next(rows).data).decode()} {cell if isinstance(cell, str) else ''}"
        )

    return np.array([packed(cell) if _is_filled(cell) else "" for cell in cells], object)


def _unpacked(cells: NDArray[Any], width: int) -> Matrix:
    content = b"".join(base64.b64decode(cell.partition(" ")[0]) for cell in cells)
    return np.frombuffer(content, "<f2").reshape(len(cells), width).astype(np.float32)


def _path(cell: str) -> str:
    return cell.partition(" ")[2]

"""Questions about a model's training examples: which are similar, typical or mislabelled."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import zip_longest
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray

from rbflow.data.features import Matrix
from rbflow.errors import check_count
from rbflow.inspection.display.subject import Subject, Tag
from rbflow.model.fitted import Model
from rbflow.nn.devices import to_tensor
from rbflow.nn.neighbours import neighbours

SUREST = 0.15  # The share of a class among which typical examples are sought.
SURE = 0.1  # A loss below which the model is as sure as matters: a probability of 0.9.

CrossFit = Callable[[Model], tuple[NDArray[np.float32], NDArray[Any]]]


@dataclass(frozen=True)
class Example:
    """A row, with `values`, or an image, with a `picture`. An input has no `tag`."""

    name: str
    tag: Tag | None = None
    picture: bytes | None = None
    values: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def short_name(self) -> str:
        """An image's folder and file: the rest of its path is of no use to a page's reader."""
        return "/".join(PurePath(self.name).parts[-2:])


class ExampleIndex:
    """Keeps what is costly to find out about the examples. Rows are known by their position.

    Without `cross_fit`, only the rows that the fit held out can be suspects.
    """

    def __init__(self, model: Model, cross_fit: CrossFit | None = None) -> None:
        self.model, self.cross_fit = model, cross_fit

    def similar(
        self, X: Any, k: int = 5, *, label: Any = None, farthest: bool = False
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """(distances, indices) of the k nearest or farthest training rows, best first."""
        check_count("k", k)
        model = self.model
        rows = self._members(label)
        references = self._shared if label is None else self._shared[rows]
        queries = model.tensor(model.shared(model.encode(X).features))
        distances, found = neighbours(queries, torch.from_numpy(references), k, farthest=farthest)
        return distances.cpu().numpy(), model.examples.given(rows[found.cpu().numpy()])

    def typical(self, label: Any, k: int = 5, *, least: bool = False) -> NDArray[np.int64]:
        """The rows of a class, or of all if None, that the model finds the most or least typical.

        Among those that it is surest of, the most typical lie nearest to their middle. The others
        follow as the model doubts them more.
        """
        check_count("k", k)
        model, rows = self.model, self._members(label)
        outputs = torch.from_numpy(model.outputs(model.examples.features[rows]))
        losses = model.task.losses(outputs, to_tensor(model.examples.labels[rows])).numpy()
        doubts = losses.clip(min=max(np.quantile(losses, SUREST), SURE))
        points = self._shared[rows]
        spread = np.square(points - points[doubts == doubts.min()].mean(0)).sum(1)
        order = np.lexsort((spread, doubts))
        return model.examples.given(rows[order[::-1][:k] if least else order[:k]])

    def suspects(self, k: int | None = None) -> pd.DataFrame:
        """Training rows by their loss under networks that were not fitted on them."""
        if k is not None:
            check_count("k", k)
        order, scores, suggested = self._ranking
        labels = self.model.task.decode(suggested[rows := order[:k]])
        return self._listing(rows).assign(suggested=labels, score=scores[rows])

    def rows(self, indices: ArrayLike) -> pd.DataFrame:
        """Each row's index, name and label, then any columns that the model uses."""
        rows = self.model.examples.kept(indices)
        listing = self._listing(rows)
        values = self.model.shown(rows)
        clashing = {name: f"{name} (column)" for name in listing}
        return pd.concat([listing, values.rename(columns=clashing)], axis=1)

    def named(self, indices: ArrayLike) -> list[Example]:
        """Without their values, which are slow to decode in a wide table."""
        rows, title = self.model.examples.kept(indices), self.model.encoder.title
        listing, tag = self._listing(rows), Subject.of(self.model).tag
        return [
            Example(title(name), tag(label), self._picture(row, name))
            for row, name, label in zip(
                rows.tolist(), listing["name"], listing["label"], strict=True
            )
        ]

    def described(self, indices: ArrayLike, **facts: Any) -> list[Example]:
        """With their values, and each with its own item of every fact."""
        values = self.model.shown(self.model.examples.kept(indices)).to_dict("records")
        own = pd.DataFrame({key: np.asarray(items) for key, items in facts.items()})
        parts = zip_longest(self.named(indices), values, own.to_dict("records"))
        return [replace(one, values=cells or {}, facts=known or {}) for one, cells, known in parts]

    @cached_property
    def _pictured(self) -> Any:
        """A table's first column of images, or None."""
        return next((c for c in getattr(self.model.encoder, "used", ()) if c.names_files), None)

    def _picture(self, row: int, name: Any) -> bytes | None:
        """A training image's JPEG thumbnail, if it is stored or its file is still there."""
        if (column := self._pictured) and (cells := self.model.examples.cells) is not None:
            return column.picture(cells[column.name].iloc[row])
        if row in (examples := self.model.examples).pictures or examples.names is None:
            return examples.pictures.get(row)
        return self.model.encoder.thumbnail(str(name))

    def _listing(self, rows: NDArray[np.int64]) -> pd.DataFrame:
        examples = self.model.examples
        given = examples.given(rows)
        names = given if examples.names is None else examples.names[rows]
        labels = self.model.task.decode(examples.labels[rows])
        return pd.DataFrame({"index": given, "name": names, "label": labels})

    def _members(self, label: Any) -> NDArray[np.int64]:
        if label is None:
            return np.arange(len(self.model.examples.labels))
        return np.flatnonzero(self.model.examples.labels == self.model.task.code(label))

    @cached_property
    def _shared(self) -> Matrix:
        return self.model.shared(self.model.examples.features)

    @cached_property
    def label_scores(self) -> tuple[NDArray[np.float32], NDArray[Any]]:
        """Every row's score, which is NaN if it was never held out, and its suggested target."""
        if self.cross_fit and not self.model.all_held_out:
            return self.cross_fit(self.model)
        return self.model.examples.label_scores, self.model.examples.suggested

    @cached_property
    def _ranking(self) -> tuple[NDArray[np.intp], NDArray[np.float32], NDArray[Any]]:
        """The rows that have a score, in order, and every row's score and suggested target.

        A mistyped target comes first, although a real one in a long tail may be missed by more.
        """
        model, examples = self.model, self.model.examples
        scores, suggested = self.label_scores
        mistyped = model.task.learned(examples.labels, examples.features) != examples.labels
        order = np.lexsort((-scores, ~mistyped))
        return order[np.isfinite(scores[order])], scores, suggested

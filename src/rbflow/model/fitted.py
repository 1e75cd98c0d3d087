"""A trained model on raw inputs: an encoder, then a head. It needs no scikit-learn."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from rbflow.errors import RBFlowError
from rbflow.inspection import examples
from rbflow.inspection import explanations as explanation
from rbflow.inspection.explanations import Explanation, Prototype
from rbflow.model.centers import Head
from rbflow.model.decisions import class_code, decide
from rbflow.nn.neighbours import neighbours


@dataclass
class Model:
    """`encoder` is a TableEncoder or an ImageEncoder. Training rows are known by their position.

    `names` holds each training row's number in its file, or its image's path, and `pictures` the
    JPEG thumbnails that travel with the model.
    """

    encoder: Any
    head: Head
    names: Any = None
    target: str | None = None
    pictures: dict[int, bytes] = field(default_factory=dict, repr=False)

    @property
    def kind(self) -> str:
        return self.encoder.kind

    @property
    def classes(self) -> NDArray[Any]:
        return self.head.classes

    @property
    def has_examples(self) -> bool:
        return self.head.examples is not None

    def without_examples(self) -> "Model":
        return Model(self.encoder, self.head.without_examples(), target=self.target)

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes[self.head.scores(self.encoder.transform(X)).argmax(1)]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        return self.head.probabilities(self.encoder.transform(X))

    def novelty(self, X: Any) -> NDArray[np.float64]:
        return self.head.novelty(self.encoder.transform(X))

    def decide(self, X: Any, **options: Any) -> pd.DataFrame:
        """`decisions.decide` for raw inputs. A frame's index is kept."""
        decisions = decide(self.head, self.encoder.transform(X), **options)
        return decisions.set_axis(X.index) if isinstance(X, pd.DataFrame) else decisions

    def explain(self, X: Any, top: int = 3) -> list[Explanation]:
        if self.kind == "table":
            features = self.encoder.transform(X)
            return self.explain_features(features, top, self.encoder.as_read(X, features))
        from rbflow.data.images.decoding import as_images

        images = as_images(X)
        found = self.explain_features(self.encoder.transform(images), top)
        return [
            replace(one, heat_map=self.encoder.heat_map(image, self._pull(one)))
            for image, one in zip(images, found, strict=True)
        ]

    def explain_features(
        self, features: NDArray[np.float32], top: int = 3, rows: pd.DataFrame | None = None
    ) -> list[Explanation]:
        """`explain` for encoded inputs, and so without heat maps. `rows` are a table's, as read."""
        _check_count("top", top)
        table = self.encoder if self.kind == "table" else None
        if table and rows is None:
            rows = table.decode(features)
        values = [] if rows is None else rows.to_dict("records")
        groups = table.groups if table else {}
        return explanation.explain(self.head, features, self._prototypes, top, groups, values)

    def _pull(self, found: Explanation) -> Callable[[Tensor], Tensor]:
        """How much nearer features are to the top prototype than to the average center."""
        layer, center = self.head.network.first, found.reasons[0].prototype.center

        def pull(features: Tensor) -> Tensor:
            r2 = layer.squared_distances(features.to(layer.centers))
            return (r2.mean(1) - r2[:, center]).to(features)

        return pull

    def prototypes(self) -> list[Prototype]:
        return list(self._prototypes)

    @cached_property
    def _prototypes(self) -> list[Prototype]:
        head, count = self.head, len(self.head.center_labels)
        rows = examples.standing_for_centers(head) if self.has_examples else np.empty((count, 0))
        values = [None] * count
        if self.kind == "table":
            # Training can push a center past the data, to a price below zero that nobody can read.
            values = self.encoder.decode(head.centers.clip(*head.feature_range)).to_dict("records")
        labels = self.classes[head.center_labels].tolist()
        return [
            Prototype(j, labels[j], int(head.support[j]), rows[j][rows[j] >= 0].tolist(), values[j])
            for j in range(count)
        ]

    def similar(
        self, X: Any, k: int = 5, *, label: Any = None, farthest: bool = False
    ) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """(distances, indices) of the k nearest or farthest training rows, best first."""
        _check_count("k", k)
        rows = np.arange(len(self._shared)) if label is None else self._members(label)
        references = self._shared if label is None else self._shared[rows]
        queries = self.head.tensor(self.head.shared(self.encoder.transform(X)))
        distances, found = neighbours(queries, torch.from_numpy(references), k, farthest=farthest)
        return distances.cpu().numpy(), rows[found.cpu().numpy()]

    def typical(self, label: Any, k: int = 5, *, least: bool = False) -> NDArray[np.int64]:
        """The class's training rows that are nearest to, or farthest from, all its others."""
        _check_count("k", k)
        rows = self._members(label)
        points = self._shared[rows]
        spread = np.square(points - points.mean(0)).sum(1)
        return rows[np.argsort(-spread if least else spread, kind="stable")[:k]]

    def _members(self, label: Any) -> NDArray[np.int64]:
        return np.flatnonzero(self.head.training("labels") == class_code(label, self.classes))

    @cached_property
    def _shared(self) -> NDArray[np.float32]:
        return self.head.shared(self.head.training("features"))

    def suspects(self, k: int | None = None) -> pd.DataFrame:
        """Training rows by -ln p(their label), under heads that were not fitted on them."""
        if k is not None:
            _check_count("k", k)
        doubt, suggested = self._doubt
        rows = np.argsort(-doubt, kind="stable")[: np.isfinite(doubt).sum()][:k]
        return self._listing(rows).assign(
            suggested=self.classes[suggested[rows]], score=doubt[rows]
        )

    @cached_property
    def _doubt(self) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        if self.head.has_all_held_out_scores:
            return self.head.training("doubt"), self.head.training("suggested")
        return examples.cross_fitted_doubt(self.head, self.kind)

    def examples(self, indices: ArrayLike) -> pd.DataFrame:
        """Training rows: index, name, label and, for a table, the columns that the model uses."""
        rows = np.asarray(indices, dtype=np.int64).ravel()
        listing = self._listing(rows)
        if self.kind != "table":
            return listing
        values = self.encoder.decode(self.head.training("features")[rows])
        clashing = {name: f"{name} (column)" for name in listing}
        return pd.concat([listing, values.rename(columns=clashing)], axis=1)

    def _listing(self, rows: NDArray[np.int64]) -> pd.DataFrame:
        labels = self.classes[self.head.training("labels")[rows]]
        names = rows if self.names is None else self._names[rows]
        return pd.DataFrame({"index": rows, "name": names, "label": labels})

    @cached_property
    def _names(self) -> NDArray[Any]:
        return np.asarray(self.names)

    def picture(self, index: int) -> bytes | None:
        """A training image's JPEG thumbnail, if it is stored or its file is still there."""
        if index in self.pictures or self.kind != "image" or self.names is None:
            return self.pictures.get(index)
        from rbflow.data.images.decoding import thumbnail

        with suppress(RBFlowError):
            return thumbnail(str(self._names[index]))
        return None

    def remember_pictures(self, images: Sequence[Any] | None = None) -> None:
        """Keep thumbnails of the examples that stand for prototypes, from `images` or `names`."""
        from rbflow.data.images.decoding import thumbnail

        for index in sorted({row for one in self._prototypes for row in one.examples}):
            if picture := self.picture(index) if images is None else thumbnail(images[index]):
                self.pictures[index] = picture


def _check_count(name: str, count: Any) -> None:
    if not isinstance(count, int | np.integer) or count < 1:
        raise RBFlowError(f"{name} must be a whole number above 0; got {count!r}.")

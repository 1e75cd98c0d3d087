"""The space of the learned distance: what lies near a point, and a flat map of it."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from rbflow.data.features import Matrix
from rbflow.inspection.reference import evenly
from rbflow.model.fitted import Model
from rbflow.model.summary import nearest_centers

DRAWN = 3000


class Atlas:
    """The map is the plane of the first two principal components, so any input has a place on it.

    Examples are known by their positions. A model without them has a map of its centers.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.centers = model, model.shared(model.centers)
        examples = model.stored_examples
        self.points = model.shared(examples.features) if examples else self.centers[:0]
        self.drawn = evenly(np.arange(len(self.points)), DRAWN)
        sample = (self.points[self.drawn] if examples else self.centers).astype(np.float64)
        self._mean = sample.mean(0)
        _, sizes, axes = randomized_svd(sample - self._mean, 2, random_state=0)
        self._axes = np.pad(axes, [(0, 2 - len(axes)), (0, 0)]).T
        self.kept = float(np.square(sizes).sum() / (np.square(sample - self._mean).sum() or 1))

    def place(self, points: Matrix) -> NDArray[np.float64]:
        """(n, 2), of coordinates as `Model.shared` gives them."""
        return (points - self._mean) @ self._axes

    def nearest(self, point: Matrix, k: int, among: Any = None) -> NDArray[np.int64]:
        """The nearest examples, first the best. `among` is a mask of those that count."""
        rows = np.arange(len(self.points)) if among is None else np.flatnonzero(among)
        own = (point - self._mean).astype(np.float32)
        centered, squares = self._centered
        distances = (squares - 2 * (centered @ own))[rows]
        best = np.argpartition(distances, k)[:k] if k < len(rows) else np.arange(len(rows))
        return rows[best[np.argsort(distances[best], kind="stable")]]

    @cached_property
    def _centered(self) -> tuple[Matrix, Matrix]:
        """With their squared lengths, so that a search is one product, which does not cancel."""
        centered = self.points - self._mean.astype(np.float32)
        return centered, np.einsum("ij,ij->i", centered, centered)

    @cached_property
    def segments(self) -> NDArray[np.int64]:
        """Each example's nearest center."""
        if not len(self.points):
            return np.zeros(0, np.int64)
        return nearest_centers(self.model.network, self.model.examples.features)

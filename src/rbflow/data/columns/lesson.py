"""What a column may learn from the target, once the folds are drawn.

A *score* is a ridge regression from a column's many sparse terms to the target. A training row gets
that of the regression that left its fold out, and a new row the mean of them all.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.features import Matrix
from rbflow.data.tables.cells import Spelling

MOST_SCORES = 32  # More classes than this share their scores, through a random rotation.
RIDGES = (100, 30, 10, 3, 1, 0.3, 0.1, 0.03)  # For rows of about unit length.
STEPS, TOLERANCE = 30, 0.02  # Of conjugate gradients, for each ridge.
CLEAR = 3.3  # Standard errors. Held-out scores depend on each other, so two would be too few.
TOPICS = 8
_LINEAR_ROWS, _LINEAR_FEATURES = 20_000, 1500

# From images to the saved state of a CNN, and their embeddings under it.
Embedder = Callable[[Sequence[Any]], tuple[Any, Matrix]]


class Product:
    """A product of matrices, which is never formed, with each column's mean taken off."""

    def __init__(self, *factors: Any) -> None:
        self.factors, self.shape = factors, (factors[0].shape[0], factors[-1].shape[1])
        self.mean = self._back(np.full((self.shape[0], 1), 1 / self.shape[0], np.float32)).T

    def _back(self, values: Matrix) -> Matrix:
        return reduce(lambda found, factor: factor.T @ found, self.factors, values)

    def __matmul__(self, weights: Matrix) -> Matrix:
        found = reduce(lambda found, factor: factor @ found, self.factors[::-1], weights)
        return found - self.mean @ weights

    def back(self, values: Matrix) -> Matrix:
        """The transpose's product."""
        return self._back(values - values.mean(0))


class Linear(NamedTuple):
    """features = terms @ weights + offsets. `rows` has those of the training rows."""

    weights: Matrix
    offsets: Matrix
    rows: Matrix

    @classmethod
    def scaled(cls, X: Product, weights: Matrix, rows: Matrix, spread: float) -> "Linear":
        mean, scale = rows.mean(0), spread / rows.std(0).clip(min=1e-6)
        offsets = (-(X.mean @ weights)[0] - mean) * scale
        return cls(weights * scale, offsets, (rows - mean) * scale)

    def beside(self, other: "Linear") -> "Linear":
        return Linear(*map(np.hstack, zip(self, other, strict=True)))


@dataclass(frozen=True)
class Lesson:
    """The training rows. Float `targets` are numbers, and any others are the codes of classes.

    Every row has one of the `folds`, and rows of one of the `units` share it. `features` are those
    that the `columns` make before they learn. Images wait for a `second` lesson, and an `embedder`.
    """

    columns: Sequence[Any]
    groups: Mapping[str, slice]
    spelling: Spelling
    kept: Sequence[str]
    cells: pd.DataFrame
    features: Matrix
    targets: NDArray[Any]
    folds: NDArray[np.int64]
    units: NDArray[np.intp]
    weights: NDArray[np.float64] | None = None
    embedder: Embedder | None = None
    second: bool = False

    @cached_property
    def y(self) -> Matrix:
        """(rows, scores), with a mean of zero."""
        y = self.targets[:, None]
        if y.dtype.kind != "f" and (count := int(y.max()) + 1) > 2:
            rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(count, MOST_SCORES)))[0]
            y = (rotation if count > MOST_SCORES else np.eye(count))[self.targets]
        y = y - np.average(y, 0, self.row_weights)
        return (y / (y.std() or 1)).astype(np.float32)

    @cached_property
    def row_weights(self) -> Matrix:
        weights = np.ones(len(self.targets)) if self.weights is None else self.weights
        return (weights / weights.mean()).astype(np.float32)

    @cached_property
    def _learning(self) -> Matrix:
        """(rows, folds): each row's weight in the regression that leaves that fold out."""
        return (self.folds[:, None] != np.arange(self.folds.max() + 1)) * self.row_weights[:, None]

    def scores(self, name: str, *designs: Product) -> tuple[int, Linear, bool]:
        """Which of the designs predicts best, its scores, and whether they help beyond chance.

        They help if they add to a linear model of the other columns.
        """
        rest = self._left_by(self.groups[name])
        own = np.arange(len(rest)), self.folds
        known = self.y - rest[own]
        # What the others explain is noise here, but taking it all off would blur what a value
        # means. Half of it stays, or as much as there is of other noise.
        rest += min(0.5, rest[own].std() / (known.std() + 1e-9)) * (self.y[:, None] - rest)
        best: Any = None
        for which, X in enumerate(designs):
            last = 0.0
            for weights in _ridge_path(X, rest, self._learning):
                held = (X @ weights.reshape(len(weights), -1)).reshape(rest.shape)[own]
                fit = self._agreement(held, rest[own])
                if best is None or fit > best[0]:
                    best = fit, which, weights.mean(1), held
                if fit < last:
                    break
                last = fit
        _, which, weights, held = best
        helps = self._evidence(held, known) > CLEAR
        return which, Linear.scaled(designs[which], weights, held, 1), helps

    def topics(self, X: Product) -> Linear:
        """The leading principal components, by a few power iterations. They ignore the target.

        The last is held out too, or training rows would lie farther out than new ones do.
        """
        size = min(2 * TOPICS, *X.shape)
        rows = np.random.default_rng(0).normal(size=(X.shape[0], size)).astype(np.float32)
        for _ in range(3):
            rows = np.linalg.qr(X @ X.back(rows))[0]
        rows = rows @ np.linalg.eigh((terms := X.back(rows)).T @ terms)[1][:, ::-1][:, :TOPICS]
        held, count = np.zeros_like(rows), self.folds.max() + 1
        weights = np.zeros((X.shape[1], rows.shape[1]), np.float32)
        for inside in self.folds == np.arange(count)[:, None]:
            weights += (own := X.back(rows * ~inside[:, None])) / np.float32(count)
            held[inside] = (X @ own)[inside]
        spread = np.sqrt(held.std(0))
        return Linear.scaled(X, weights, held, spread / (np.linalg.norm(spread) or 1))

    def by_value(self, values: NDArray[Any], y: Matrix) -> tuple[float, float]:
        """By how many standard errors the mean of a value's other rows agrees with y, and what
        share of that agreement the two values beside it reach."""
        known = ~np.isnan(values)
        ranks = np.unique(values[known], return_inverse=True)[1]
        shape, at = (ranks.max(initial=0) + 3, self.folds.max() + 1), (ranks + 1, self.folds[known])
        weights, y = self.row_weights[known, None], y[known] - y[known].mean(0)
        sums = np.zeros((*shape, y.shape[1] + 1))
        np.add.at(sums, at, np.c_[y * weights, weights])
        sums = sums.sum(1, keepdims=True) - sums
        both = sums[at], (np.roll(sums, 1, 0) + np.roll(sums, -1, 0))[at]
        own, beside = (weights * y * some[:, :-1] / (some[:, -1:] + 1) for some in both)
        return _errors(self.units[known], own), float(beside.sum() / (abs(own.sum()) + 1e-9))

    @cached_property
    def unexplained(self) -> Matrix:
        """The target, less the held-out predictions of a linear model of all the columns."""
        return self._left_by(slice(0))[np.arange(len(self.folds)), self.folds]

    def _agreement(self, scores: Matrix, y: Matrix) -> float:
        weighted = scores * self.row_weights[:, None]
        return float((weighted * y).sum() / np.sqrt((weighted * scores).sum() + 1e-20))

    def _evidence(self, scores: Matrix, known: Matrix) -> float:
        """By how many standard errors the scores agree with the target, beyond what is `known`."""
        weights, known = self.row_weights[:, None], known - known.mean(0)
        size = (weights * known * known).sum(0) + 1e-9
        scores, y = (
            part - known * (weights * known * part).sum(0) / size
            for part in (scores - scores.mean(0), self.y)
        )
        return _errors(self.units, weights * scores * y)

    @cached_property
    def _moments(self) -> list[tuple[Any, Any, Any, Any]]:
        """For each fold, the means of the features and the target, and their sums of products."""
        some, found = np.random.default_rng(0).permutation(len(self.y))[:_LINEAR_ROWS], []
        x, y = self.features[some, :_LINEAR_FEATURES], self.y[some]
        for weights in self._learning[some].T:
            mean, level = (np.average(v, 0, weights + 1e-12) for v in (x, y))
            z = ((x - mean) * (root := np.sqrt(weights)[:, None])).astype(np.float64)
            found.append((mean, level, z.T @ z, z.T @ ((y - level) * root)))
        return found

    def _left_by(self, but: slice) -> Matrix:
        """(rows, folds, scores): the target, less each fold's linear model of the features."""
        x, rest = self.features[:, :_LINEAR_FEATURES], []
        used = np.delete(np.arange(x.shape[1]), but)
        ridge = (10 + len(used) / 10) * np.eye(len(used))
        for mean, level, gram, products in self._moments:
            slopes = np.zeros(products.shape, np.float32)
            slopes[used] = np.linalg.solve(gram[np.ix_(used, used)] + ridge, products[used])
            rest.append(self.y - level - x @ slopes + mean @ slopes)
        return np.stack(rest, 1).astype(np.float32)


def _errors(units: NDArray[np.intp], products: NDArray[Any]) -> float:
    """The sum of the products, in standard errors."""
    each = products.sum(1, np.float64)
    # About the mean, or units of unequal size would count as noise.
    apart = np.bincount(units, each - each.mean()) if len(each) else each
    count = max(int(np.count_nonzero(np.bincount(units))), 2)
    return float(each.sum() / (np.sqrt(apart @ apart * count / (count - 1)) + 1e-9))


def _ridge_path(X: Product, y: Matrix, learning: Matrix) -> Iterator[Matrix]:
    """The weights (terms, folds, scores) at each ridge, by conjugate gradients for all at once."""
    mask, y = np.repeat(learning, y.shape[2], 1), y.reshape(len(y), -1)
    weights, residual = np.zeros((X.shape[1], y.shape[1]), np.float32), X.back(mask * y)
    enough, last = TOLERANCE**2 * np.square(residual).sum(0), 0.0
    for ridge in RIDGES:
        residual += (last - ridge) * weights
        direction, size, last = residual.copy(), np.square(residual).sum(0), ridge
        enough = np.minimum(enough, 0.01 * size)
        for _ in range(STEPS):
            if (size <= enough).all():
                break
            change = X.back(mask * (X @ direction)) + ridge * direction
            step = size / (np.einsum("ij,ij->j", direction, change) + 1e-30)
            weights += step * direction
            residual -= step * change
            size, before = np.einsum("ij,ij->j", residual, residual), size
            direction = residual + size / (before + 1e-30) * direction
        yield weights.reshape(len(weights), learning.shape[1], -1)

"""Questions about a model's training examples: which are similar, typical or mislabelled."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike, NDArray

from rbflow.data.features import Matrix
from rbflow.data.splits import Split
from rbflow.errors import RBFlowError, check_count
from rbflow.findings import report
from rbflow.model.fitted import Model
from rbflow.model.held_out import HeldOut
from rbflow.nn.devices import to_tensor
from rbflow.nn.neighbours import neighbours
from rbflow.nn.threads import threads_for
from rbflow.settings import ClusterSettings, TrainSettings
from rbflow.training.centers import place_centers
from rbflow.training.data import Plan, Targets
from rbflow.training.doubts import panel_doubts
from rbflow.training.recipes.base import Shape, Validation
from rbflow.training.recipes.registry import candidate_recipes, stored_recipe

SUREST = 0.15  # The share of a class among which typical examples are sought.
SURE = 0.1  # A loss below which the model is as sure as matters: a probability of 0.9.


class ExampleIndex:
    """Keeps what is costly to find out about the examples. Rows are known by their position."""

    def __init__(self, model: Model) -> None:
        self.model = model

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
        doubt, suggested = self._doubts
        rows = np.argsort(-doubt, kind="stable")[: np.isfinite(doubt).sum()][:k]
        labels = self.model.task.decode(suggested[rows])
        return self._listing(rows).assign(suggested=labels, score=doubt[rows])

    def rows(self, indices: ArrayLike) -> pd.DataFrame:
        """Each row's index, name and label, then any columns that the model uses."""
        rows = self.model.examples.kept(indices)
        listing = self._listing(rows)
        values = self.model.encoder.decode(self.model.examples.features[rows])
        clashing = {name: f"{name} (column)" for name in listing}
        return pd.concat([listing, values.rename(columns=clashing)], axis=1)

    def picture(self, index: int) -> bytes | None:
        """A training image's JPEG thumbnail, if it is stored or its file is still there."""
        examples = self.model.examples
        [index] = examples.kept([index]).tolist()
        if index in examples.pictures or examples.names is None:
            return examples.pictures.get(index)
        return self.model.encoder.thumbnail(str(examples.names[index]))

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
    def _doubts(self) -> tuple[NDArray[np.float32], NDArray[Any]]:
        examples = self.model.examples
        if self.model.all_held_out:
            return examples.doubt, examples.suggested
        with threads_for():
            held_out, tensor = _cross_fitted(self.model), self.model.tensor
            if examples.panel:
                return panel_doubts(held_out, tensor(examples.features), tensor(examples.labels))
            return held_out.doubts()


def _cross_fitted(model: Model) -> HeldOut:
    """Outputs for every training row, from five networks that each leave a fifth out."""
    X, y = model.examples.features, model.examples.labels
    task, kind, asked = model.task, model.encoder.kind, model.provenance.parameters
    if not (recipe := stored_recipe(model.provenance.recipe, kind, task.name)):
        shape = Shape(len(X), X.shape[1], task.n_outputs, validated=False)
        recipe = candidate_recipes(TrainSettings(), kind, task.name, shape)[0]
    if (groups := model.examples.groups) is None:
        groups = Split.of(y, ordered=asked.get("ordered", False)).kept_together()
        if asked.get("group"):
            report(
                f"This model was stored without its groups of {asked['group']!r}, so rows of one "
                "group vouch for each other, and the scores flatter. Train it again."
            )
    folds = Split.of(task.split_labels(y), groups).folds(5)
    if folds.max() < 0:
        raise RBFlowError("No example can be held out, as each class lies in a single group.")
    targets = Targets(task, y, folds, weights=model.examples.weights)
    # Random centers can outnumber the distinct rows, which k-means refuses.
    count = min(len(model.summary.support), len(np.unique(X[:50_000], axis=0)))
    plan = Plan(ClusterSettings(count), device=str(model.network.log_scale.device))
    rows = targets.rows(X, None, plan.device)
    validation = Validation(task, rows, targets.folds, place_centers(X, targets, kind, plan), 0)
    trial = validation.score(recipe, [recipe.fit(p).network for p in validation.problems(recipe)])
    validated = rows[model.tensor(targets.folds >= 0)]
    return HeldOut(task, targets.folds, validated, validation.in_row_order(trial.outputs))

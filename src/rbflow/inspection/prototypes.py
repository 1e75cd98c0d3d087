"""Each center as a segment: who it stands for, what sets them apart, and how they turned out."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rbflow.inspection import display
from rbflow.inspection.traits import Trait, segment_traits
from rbflow.model.examples import nearest_to_centers
from rbflow.model.fitted import Model
from rbflow.model.summary import nearest_centers
from rbflow.tasks import Classification


@dataclass(frozen=True)
class Prototype:
    """One center of the network, and the segment of the training examples that are nearest to it.

    Attributes
    ----------
    center : int
        Its position in `centers_`.
    label : label
        The class that it stands for. For numbers, the target of its `row` or, without one, the mean
        target of the training examples around it.
    support : int
        The number of training examples to which it is the nearest center.
    examples : list of int
        The positions of the nearest training examples of its class.
    values : dict or None
        For a table, its value in each column, held within the training range.
    row : int or None
        The position of the training row that it is, counted from 0. None if it is no single row, or
        the model was saved without examples; `values` are then learned or averaged.
    outcome : float or None
        How its `support` turned out: the share that has its label, which can be low, or their mean
        target. None if it has no support.
    outcomes : dict or None
        For classes, how many of its support have each label, the commonest first. None if the
        model was saved without examples.
    traits : list of Trait
        For a table, what sets its support apart from all training rows, the strongest first.
    pictures : list of bytes
        For images, a JPEG thumbnail of each of `examples`.
    """

    center: int
    label: Any
    support: int
    examples: list[int]
    values: dict[str, Any] | None
    row: int | None = None
    outcome: float | None = None
    outcomes: dict[Any, int] | None = None
    traits: list[Trait] = field(default_factory=list)
    pictures: list[bytes] = field(default_factory=list, compare=False)

    def __repr__(self) -> str:
        return f"<Prototype {self.center}: {display.segment(self)}>"

    def _repr_html_(self) -> str:
        return display.prototypes([self])


class Prototypes(display.Shown[Prototype]):
    """A list that a notebook shows as a table."""

    def _repr_html_(self) -> str:
        return display.prototypes(self)


def describe_prototypes(model: Model) -> list[Prototype]:
    summary, examples = model.summary, model.stored_examples
    # Training can push a center past the data, to a price below zero that nobody can read.
    decoded = model.encoder.decode(model.centers.clip(*summary.feature_range))
    values = decoded.to_dict("records") or [None] * len(summary.support)
    targets = summary.center_labels if summary.center_targets is None else summary.center_targets
    targets = targets.copy()
    near: list[list[int]] = [[] for _ in values]
    rows: list[int | None] = [None] * len(values)
    pictures: list[list[bytes]] = [[] for _ in values]
    if examples:
        X, strata = examples.features, model.task.strata(examples.labels)
        near = nearest_to_centers(model.network, summary.center_labels, X, strata)
        if (own := examples.center_rows) is not None:
            # A copy of a center's row is as near as the row itself, which should come first.
            pairs = zip(own, near, strict=True)
            near = [[i, *(j for j in some if j != i)][: len(some)] for i, some in pairs]
            rows, targets = examples.given(own).tolist(), examples.labels[own]
            values = model.shown(own).to_dict("records")
        else:  # On a small table, every row is a center of the solved network.
            for j, (center, some) in enumerate(zip(model.centers, near, strict=True)):
                if some and np.array_equal(X[some[0]], center):
                    rows[j] = int(examples.given(some[0]))
                    targets[j] = examples.labels[some[0]]
        pictures = [[examples.pictures[i] for i in some if i in examples.pictures] for some in near]
        near = [examples.given(some).tolist() for some in near]
    parts = model.task.decode(targets).tolist(), summary.support.tolist(), near, values, rows
    return list(map(Prototype, range(len(rows)), *parts, *_segments(model), pictures))


def _segments(model: Model) -> tuple[list[Any], list[Any], list[list[Trait]]]:
    """Each center's outcome, outcomes and traits."""
    support, examples, means = model.summary.support, model.stored_examples, model.summary.outcomes
    counts: list[Any] = [None] * len(support)
    traits: list[list[Trait]] = [[] for _ in support]
    if examples:
        nearest, y = nearest_centers(model.network, examples.features), examples.labels
        outcomes = model.task.outcomes(y, model.summary.center_labels[nearest])
        means = np.bincount(nearest, outcomes, len(support)) / support.clip(min=1)
        if isinstance(model.task, Classification):
            counts = _class_counts(nearest, y, len(support), model.classes.tolist())
        if model.encoder.groups:
            members = csr_array(
                (np.ones(len(y), "f4"), (nearest, np.arange(len(y)))), (len(support), len(y))
            )
            traits = segment_traits(model.encoder, examples.features, members)
    known = [None] * len(support) if means is None else np.where(support > 0, means, None).tolist()  # type: ignore[call-overload]
    return known, counts, traits


def _class_counts(
    nearest: NDArray[Any], y: NDArray[Any], centers: int, labels: list[Any]
) -> list[dict[Any, int]]:
    pairs, sizes = np.unique(nearest * len(labels) + y, return_counts=True)
    counts: list[dict[Any, int]] = [{} for _ in range(centers)]
    for at in np.argsort(-sizes, kind="stable"):
        center, code = divmod(int(pairs[at]), len(labels))
        counts[center][labels[code]] = int(sizes[at])
    return counts

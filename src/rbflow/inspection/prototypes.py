"""Each center as a segment: who it stands for, what sets them apart, and how they turned out."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from rbflow.inspection.display.subject import Subject
from rbflow.inspection.examples import Example, ExampleIndex
from rbflow.inspection.explanations import Prototype, Prototypes
from rbflow.inspection.flags import Flags
from rbflow.inspection.traits import Trait, segment_traits
from rbflow.model.examples import nearest_to_centers
from rbflow.model.fitted import Model
from rbflow.model.summary import nearest_centers


def describe_prototypes(model: Model, positive: Any = None) -> Prototypes:
    """`positive` is the class of interest, by which their outcomes are told."""
    summary, examples = model.summary, model.stored_examples
    # Training can push a center past the data, to a price below zero that nobody can read.
    decoded = model.encoder.decode(model.centers.clip(*summary.feature_range))
    values = decoded.to_dict("records") or [None] * len(summary.support)
    targets = summary.center_labels if summary.center_targets is None else summary.center_targets
    targets = targets.copy()
    near: list[list[int]] = [[] for _ in values]
    rows: list[int | None] = [None] * len(values)
    shown: list[list[Example]] = [[] for _ in values]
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
        near = [examples.given(some).tolist() for some in near]
        named = iter(ExampleIndex(model).named([i for some in near for i in some]))
        shown = [[next(named) for _ in some] for some in near]
    pictures = [[one.picture for one in some if one.picture] for some in shown]
    parts = model.task.decode(targets).tolist(), summary.support.tolist(), near, values, rows
    make = partial(Prototype, subject=Subject.of(model, positive))
    return Prototypes(map(make, range(len(rows)), *parts, *_segments(model), pictures, shown))


def _segments(model: Model) -> tuple[list[Any], list[Any], list[list[Trait]]]:
    """Each center's outcome, outcomes and traits."""
    support, examples, means = model.summary.support, model.stored_examples, model.summary.outcomes
    counts: list[Any] = [None] * len(support)
    traits: list[list[Trait]] = [[] for _ in support]
    if examples:
        nearest, y = nearest_centers(model.network, examples.features), examples.labels
        outcomes = model.task.outcomes(y, model.summary.center_labels[nearest])
        means = np.bincount(nearest, outcomes, len(support)) / support.clip(min=1)
        if model.task.has_classes:
            counts = _class_counts(nearest, y, len(support), model.classes.tolist())
        if model.encoder.groups:
            members = csr_array(
                (np.ones(len(y), "f4"), (nearest, np.arange(len(y)))), (len(support), len(y))
            )
            traits = segment_traits(Flags(model), examples.features, members)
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

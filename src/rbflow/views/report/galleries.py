"""The report's choice of prototypes, typical examples and mistakes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rbflow.findings import collected
from rbflow.inspection.answers import counterfactual
from rbflow.views.report.cases import Case, Example, Segment, Tag
from rbflow.views.report.results import LEAST_ANONYMOUS_ROWS, Results
from rbflow.views.report.views import Viewer
from rbflow.views.wording import cell

MAX_CLASSES = 120
PER_CLASS = 3
SEGMENTS = 18
MISTAKES = 6
# In columns times centers times rows. A large model explains fewer rows, a huge one no columns.
_EXPLAINED_WORK, _MOST_WORK = 24_000, 100_000


class Gallery(NamedTuple):
    """One class's extremes."""

    tag: Tag
    most_typical: list[Example]
    least_typical: list[Example]


class Mistake(NamedTuple):
    """`changes` holds the column, before and after of what would make the answer right."""

    truth: Tag
    case: Case
    changes: list[tuple[str, str, str]] | None


def segments(results: Results, viewer: Viewer) -> list[Segment]:
    """The largest prototypes of each class or range, in the order of how their rows turned out."""
    summary, centers, examples = (
        results.model.summary,
        results.model.centers,
        results.shows_examples,
    )
    strata, least = np.unique(summary.center_labels), 1 if examples else LEAST_ANONYMOUS_ROWS
    found = []
    for code in strata[:MAX_CLASSES]:
        own = np.flatnonzero((summary.center_labels == code) & (summary.support >= least))
        # Where every row is a center all are equally large, and the most central ones are shown.
        offsets = np.square(centers[own] - centers[own].sum(0) / max(len(own), 1)).sum(1)
        order = np.lexsort((offsets, -summary.support[own]))
        largest = own[order[: max(2, SEGMENTS // len(strata))]]
        found += [viewer.segment(viewer.explainer.prototypes[j], examples) for j in largest]

    def rank(segment: Segment) -> Any:
        if not results.labels:
            return -(segment.prototype.outcome or 0)
        if results.binary:
            return -sum(s for tag, s in segment.mix if tag.text == results.labels[results.positive])
        return segment.mix[0][0].text if segment.mix else ""

    return sorted(found, key=rank)


def galleries(results: Results, viewer: Viewer) -> list[Gallery]:
    model, found = results.model, []
    for code in np.unique(model.examples.labels)[:MAX_CLASSES] if results.shows_examples else ():
        label, k = model.classes[code], 1 if model.encoder.groups else PER_CLASS
        most, rest = (viewer.index.typical(label, k, least=end) for end in (False, True))
        least = rest[~np.isin(rest, most)]
        found.append(Gallery(viewer.tag(label), viewer.examples(most), viewer.examples(least)))
    return found


def worst_mistakes(results: Results, viewer: Viewer) -> list[Mistake]:
    """The wrong classes that the network was surest of, or the numbers that it missed by most."""
    model, predicted, groups = (
        results.model,
        results.predictions["rbf"],
        results.model.encoder.groups,
    )
    wrong = np.flatnonzero(predicted != results.y)
    if not (results.shows_examples and len(wrong)):
        return []
    if results.labels:
        sure = [
            model.probabilities(results.features[b])[np.arange(len(b)), predicted[b]]
            for b in np.array_split(wrong, 1 + len(wrong) // 4096)
        ]
        badness = np.concatenate(sure)
    else:
        badness = np.abs(predicted - results.y)[wrong]
    work = len(groups) * max(len(model.centers), 100)
    affordable = _EXPLAINED_WORK // max(work, 1)
    rows = wrong[np.argsort(-badness, kind="stable")[: int(np.clip(affordable, 1, MISTAKES))]]
    names = [model.encoder.title(name) for name in np.asarray(results.names)[rows]]
    truths = [results.labels[y] if results.labels else y for y in results.y[rows]]
    inputs: Any = results.table.iloc[rows] if groups else names
    with collected():  # The findings about the test rows are on the page already.
        cases = viewer.explain(inputs, names, by_column=work <= _MOST_WORK)
        changes = [
            _changes(results, inputs.iloc[[i]], truth) if groups and affordable else None
            for i, truth in enumerate(truths)
        ]
    return list(map(Mistake, map(viewer.tag, truths), cases, changes))


def _changes(results: Results, row: pd.DataFrame, truth: Any) -> list[tuple[str, str, str]] | None:
    """Empty if none was found, and None for a class that the model lacks."""
    model = results.model
    if results.labels and results.labels.index(truth) >= model.task.n_outputs:
        return None
    [changes] = counterfactual(model, row, truth).attrs["changes"]
    return [(column, cell(before), cell(after)) for column, (before, after) in changes.items()]

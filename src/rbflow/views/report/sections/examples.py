"""The report's choice of prototypes, typical examples and mistakes."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rbflow.findings import collected
from rbflow.inspection.breakdown import Breakdown
from rbflow.inspection.counterfactuals.changes import ADVISED, find_changes, steps
from rbflow.inspection.display.subject import Tag
from rbflow.inspection.examples import Example, ExampleIndex
from rbflow.inspection.explainer import Explainer
from rbflow.inspection.explanations import Prototype
from rbflow.inspection.identities import by_id
from rbflow.inspection.listings import worded
from rbflow.views.report.results import LEAST_ANONYMOUS_ROWS, Results

MAX_CLASSES = 120
PER_CLASS = 3
PROTOTYPES = 18
LISTED_PROTOTYPES = 2000
MISTAKES = 6
# In columns times centers times rows. A large model explains fewer rows, a huge one no columns.
_EXPLAINED_WORK, _MOST_WORK = 24_000, 100_000


class Gallery(NamedTuple):
    """One class's extremes."""

    tag: Tag
    most_typical: list[Example]
    least_typical: list[Example]


class Mistake(NamedTuple):
    """`remedy` is what would make the answer right: empty if none was found, None if not sought."""

    truth: Tag
    answer: Breakdown
    remedy: str | None


def largest_prototypes(results: Results, explainer: Explainer) -> list[Prototype]:
    """Of each class or range, in the order of how their rows turned out."""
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
        largest = own[order[: max(2, PROTOTYPES // len(strata))]]
        found += [explainer.prototypes[j] for j in largest]

    def rank(one: Prototype) -> Any:
        label, share = next(iter(one.shares.items()), ("", one.outcome or 0))
        return str(label) if len(results.subject.classes) > 2 else -share

    return [one if examples else replace(one, shown=[]) for one in sorted(found, key=rank)]


def all_prototypes(results: Results, explainer: Explainer) -> list[Prototype]:
    """Those that the page may list, the largest first."""
    least = 0 if results.shows_examples else LEAST_ANONYMOUS_ROWS
    found = [one for one in explainer.prototypes if one.support >= least]
    return sorted(found, key=lambda one: -one.support)[:LISTED_PROTOTYPES]


def galleries(results: Results, index: ExampleIndex) -> list[Gallery]:
    model, found = results.model, []
    for code in np.unique(model.examples.labels)[:MAX_CLASSES] if results.shows_examples else ():
        label, k = model.classes[code], 1 if model.encoder.groups else PER_CLASS
        most, rest = (index.typical(label, k, least=end) for end in (False, True))
        ends = (worded(index, index.described(some)) for some in (most, rest[~np.isin(rest, most)]))
        found.append(Gallery(results.subject.tag(label), *ends))
    return found


def worst_mistakes(results: Results, explainer: Explainer) -> list[Mistake]:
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
    names = by_id(model.encoder, inputs, names)
    movable = any(column.movable for column in getattr(model.encoder, "used", ()))
    with collected():  # The findings about the test rows are on the page already.
        found = [why.answer for why in explainer.explain(inputs, 3, names, work <= _MOST_WORK)]
        remedies = [
            _remedy(results, inputs.iloc[[i]], truth) if movable and affordable else None
            for i, truth in enumerate(truths)
        ]
    return list(map(Mistake, map(results.subject.tag, truths), found, remedies))


def _remedy(results: Results, row: pd.DataFrame, truth: Any) -> str | None:
    if truth in results.labels[len(results.subject.classes) :]:  # A class that the model lacks.
        return None
    found = find_changes(results.model, row, truth, margin=ADVISED)
    return steps(found.worded(found.changes[0])) if found.changes[0] else ""

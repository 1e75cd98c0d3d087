"""The report's choice of prototypes, typical examples and mistakes."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rbflow.report.results import Results
from rbflow.report.views import Case, Example, Listing, Tag, Viewer

if TYPE_CHECKING:
    from rbflow.inspection.explanations import Prototype

MAX_CLASSES = 120
PER_CLASS = 3
MISTAKES = 6
# A center of very few rows is all but a copy of them, so it goes when examples do.
LEAST_ANONYMOUS_SUPPORT = 5


class Shown(NamedTuple):
    """A prototype and the training examples that stand for it."""

    prototype: "Prototype"
    examples: list[Example]


class Gallery(NamedTuple):
    """One class: how many centers it has, the largest of them, and its extremes."""

    tag: Tag
    n_centers: int
    prototypes: list[Shown]
    most_typical: list[Example]
    least_typical: list[Example]


class Mistake(NamedTuple):
    truth: Tag
    case: Case


def galleries(results: Results, viewer: Viewer) -> list[Gallery]:
    model, examples = results.model, results.shows_examples
    prototypes, summary, centers = viewer.explainer.prototypes, model.summary, model.centers
    least = 1 if examples else LEAST_ANONYMOUS_SUPPORT
    present = np.unique(model.examples.labels) if examples else np.unique(summary.center_labels)
    found = []
    for code in present[:MAX_CLASSES]:
        own = np.flatnonzero(summary.center_labels == code)
        # Where every row is a center all are equally large, and the most central ones are shown.
        offsets = np.square(centers[own] - centers[own].sum(0) / max(len(own), 1)).sum(1)
        largest = own[np.lexsort((offsets, -summary.support[own]))[:PER_CLASS]]
        shown = [
            Shown(prototypes[j], viewer.examples(prototypes[j].examples[:1] if examples else []))
            for j in largest
            if summary.support[j] >= least
        ]
        label = model.classes[code]
        extremes: list[list[Example]] = [[], []]
        if examples:
            k = 1 if model.encoder.groups else PER_CLASS  # A row takes a whole line.
            most, rest = (viewer.index.typical(label, k, least=end) for end in (False, True))
            extremes = [viewer.examples(most), viewer.examples(rest[~np.isin(rest, most)])]
        found.append(Gallery(viewer.tag(label), len(own), shown, *extremes))
    return found


def landmarks(results: Results, viewer: Viewer) -> Listing:
    """For numbers: the two largest prototypes in each range of the target."""
    summary, least = results.model.summary, 1 if results.shows_examples else LEAST_ANONYMOUS_SUPPORT
    shown: list[Prototype] = []
    for code in np.unique(summary.center_labels):
        own = np.flatnonzero((summary.center_labels == code) & (summary.support >= least))
        largest = own[np.argsort(-summary.support[own], kind="stable")[:2]]
        shown += [viewer.explainer.prototypes[j] for j in largest]
    examples = []
    for one in sorted(shown, key=lambda prototype: prototype.label):
        like = viewer.examples(one.examples[:1] if results.shows_examples else [])
        facts = {f"{results.model.encoder.noun}s": one.support}
        name = like[0].name if one.row is not None and like else f"prototype {one.center}"
        picture = like[0].picture if like else None
        examples.append(Example(name, viewer.tag(one.label), picture, one.values or {}, facts))
    return Listing("Prototypes", examples)


def worst_mistakes(results: Results, viewer: Viewer) -> list[Mistake]:
    """The wrong classes that the network was surest of, or the numbers that it missed by most."""
    model, predicted = results.model, results.predictions["rbf"]
    wrong = np.flatnonzero(predicted != results.y)
    if not (results.shows_examples and len(wrong)):
        return []
    if results.labels:
        blocks = np.array_split(wrong, 1 + len(wrong) // 4096)
        badness = np.concatenate([model.probabilities(results.features[b]).max(1) for b in blocks])
    else:
        badness = np.abs(predicted - results.y)[wrong]
    rows = wrong[np.argsort(-badness, kind="stable")[:MISTAKES]]
    names = [model.encoder.title(name) for name in np.asarray(results.names)[rows]]
    if model.encoder.groups:  # The features give the columns back.
        found = viewer.explainer.explain_features(results.features[rows])
        cases = viewer.with_intervals(list(map(viewer.case, found, names)), results.features[rows])
    else:
        cases = viewer.explain(names, names)
    truths = [viewer.tag(results.labels[y] if results.labels else y) for y in results.y[rows]]
    return list(map(Mistake, truths, cases))

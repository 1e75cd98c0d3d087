"""The map of a model's examples and prototypes, and one prototype with its examples."""

from typing import Any

import numpy as np

from rbflow.errors import RBFlowError
from rbflow.inspection.display.charts import GRAY, ORANGE
from rbflow.inspection.display.wording import count, percent
from rbflow.inspection.explanations import Prototype
from rbflow.views.app.catalogue import Catalogue, Json

MEMBERS = 8
LARGE_ERROR = 0.9  # The quantile of a number's errors from which they are marked.


def chart(catalogue: Catalogue) -> Json:
    """Each of the `colorings` has a key, and each example's place in it."""
    model, atlas, subject = catalogue.model, catalogue.atlas, catalogue.subject
    prototypes = [
        {
            "place": place,
            "tag": catalogue.tag(_outcome(one)),
            "support": one.support,
            "summary": one.summary,
        }
        for one, place in zip(
            catalogue.explainer.prototypes, atlas.place(atlas.centers).tolist(), strict=True
        )
    ]
    drawn, total = len(atlas.drawn), len(atlas.points)
    some = f", of which {drawn:,} are drawn" * (drawn < total)
    dots = f"The dots are the {count(total, f'training {subject.noun}')}{some}. " * bool(total)
    return {
        "caption": f"{dots}The rings are the {count(len(prototypes), 'prototype')}, the reference "
        "points that the model compares each case with, colored by how their group turned out. "
        "What the model finds alike lies close "
        f"together. This flat view shows {percent(min(atlas.kept, 1), 0)} of the spread, so close "
        "points can still differ.",
        "places": atlas.place(atlas.points[atlas.drawn]).tolist(),
        "segments": atlas.segments[atlas.drawn].tolist(),
        "colorings": {"target": _by_target(catalogue), "error": _by_error(catalogue)}
        if model.has_examples
        else {},
        "prototypes": prototypes,
    }


def prototype(catalogue: Catalogue, center: int) -> Json:
    atlas, prototypes = catalogue.atlas, catalogue.explainer.prototypes
    if not 0 <= center < len(prototypes):
        raise RBFlowError(f"The model has no prototype {center}. Reload the page.")
    one, rows = (
        prototypes[center],
        atlas.nearest(atlas.centers[center], MEMBERS, atlas.segments == center),
    )
    return {
        "summary": f"It is the nearest prototype to {one.summary}."
        if one.support
        else f"It is the nearest prototype to no training {catalogue.subject.noun}.",
        "traits": [trait.text for trait in one.traits],
        "examples": catalogue.examples(rows),
    }


def _outcome(one: Prototype) -> Any:
    """The commonest class of its group or their mean, which its own label need not be."""
    if shares := one.shares:
        return max(shares, key=shares.__getitem__)
    return one.label if one.outcome is None else one.outcome


def _by_target(catalogue: Catalogue) -> Json:
    model, subject = catalogue.model, catalogue.subject
    coded = model.examples.labels[catalogue.atlas.drawn]
    if subject.classes:
        return {"key": list(map(catalogue.tag, subject.classes)), "codes": coded.tolist()}
    values = model.task.decode(coded)
    _, codes = np.unique(np.searchsorted(subject.edges, values), return_inverse=True)
    key = []
    for own in (values[codes == code] for code in range(codes.max() + 1)):
        ends = dict.fromkeys(map(subject.amount, (own.min(), own.max())))
        key.append(catalogue.tag(own[0]) | {"text": " to ".join(ends)})
    return {"key": key, "codes": codes.tolist()}


def _by_error(catalogue: Catalogue) -> Json:
    """Of the networks that had not seen each example."""
    examples, subject, drawn = catalogue.model.examples, catalogue.subject, catalogue.atlas.drawn
    errors, held = np.abs(examples.suggested - examples.labels), examples.held_out
    limit, texts = 0.0, ["right", "wrong"]
    if not subject.classes and held.any():
        limit = float(np.quantile(errors[held], LARGE_ERROR))
        texts = [f"within {subject.amount(limit)}", f"off by more than {subject.amount(limit)}"]
    key = [{"text": "not tested", "color": f"{GRAY}55"}] * (not held[drawn].all())
    codes = np.where(held, len(key) + (errors > limit), 0)[drawn]
    for text, color in zip(texts, (GRAY, ORANGE), strict=True):
        key.append({"text": f"{text} when left out of training", "color": color})
    return {"key": key, "codes": codes.tolist()}

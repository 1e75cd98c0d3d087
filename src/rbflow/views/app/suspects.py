"""The labels that deserve a second look, and the evidence on one of them."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np

from rbflow.data.images.decoding import thumbnail
from rbflow.errors import RBFlowError
from rbflow.views.app.catalogue import Catalogue, Json, picture

UNDECIDED = 100
NEIGHBOURS = 3
PIXELS = 320


def queue(catalogue: Catalogue, decided: Collection[int], found: Any = None) -> list[Json]:
    """The likeliest mistake comes first, and all that are `decided` are among them.

    Or else the examples at the positions that were `found`, which may never have been held out.
    """
    ranked, subject = catalogue.index.suspects(), catalogue.subject
    examples, suggestions = catalogue.model.examples, ranked.set_index("index")["suggested"]
    if found is None:
        done = ranked["index"].isin(list(decided))
        listed = ranked["index"][done | ((~done).cumsum() <= UNDECIDED)].tolist()
        listed += [index for index in decided if index not in suggestions.index]
    else:
        listed = examples.given(np.asarray(found[:UNDECIDED], np.int64)).tolist()
    if not listed:
        return []
    rows, items = examples.kept(listed), []
    labels = catalogue.model.task.decode(examples.labels[rows]).tolist()
    for row, index, label in zip(rows, listed, labels, strict=True):
        suggested = suggestions.get(index, label)
        items.append(
            {
                "index": index,
                "name": catalogue.title(row),
                "tag": catalogue.tag(label),
                "suggested": catalogue.tag(suggested) if index in suggestions.index else None,
                "entry": str(suggested) if subject.classes else f"{suggested:.{subject.places}f}",
            }
        )
    return items


def evidence(catalogue: Catalogue, index: int, suggested: str) -> Json:
    """Its nearest examples of its own class and of the `suggested` one, or else of any other."""
    model, atlas, subject = catalogue.model, catalogue.atlas, catalogue.subject
    [row], labels = model.examples.kept([index]), model.examples.labels
    others = np.arange(len(labels)) != row
    groups = [(f"The most similar {subject.noun}s", others, 2 * NEIGHBOURS)]
    if subject.classes:
        if (rival := model.task.code(suggested)) == labels[row]:
            [rival] = labels[atlas.nearest(atlas.points[row], 1, labels != rival)]
        groups = [
            (
                f"Most similar with {subject.named(subject.classes[code])}",
                others & (labels == code),
                NEIGHBOURS,
            )
            for code in (labels[row], rival)
        ]
    [example] = catalogue.examples([row])
    return {
        "example": example | {"picture": _large_picture(catalogue, row) or example["picture"]},
        "groups": [
            {
                "title": title,
                "examples": catalogue.examples(atlas.nearest(atlas.points[row], k, mask)),
            }
            for title, mask, k in groups
        ],
    }


def _large_picture(catalogue: Catalogue, row: int) -> str | None:
    encoder: Any = catalogue.model.encoder
    if not encoder.groups and (names := catalogue.model.examples.names) is not None:
        with suppress(RBFlowError):  # Its file may be gone.
            return picture(thumbnail(str(names[row]), PIXELS, encoder.blueprint.bits or 16))
    return None

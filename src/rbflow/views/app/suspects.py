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


def queue(catalogue: Catalogue, decided: Collection[int]) -> list[Json]:
    """The likeliest mistake comes first. All that are `decided` are among them."""
    ranked, subject = catalogue.index.suspects(), catalogue.subject
    done = ranked["index"].isin(list(decided))
    listed = ranked[done | ((~done).cumsum() <= UNDECIDED)]
    rows = catalogue.model.examples.kept(listed["index"])
    return [
        {
            "index": index,
            "name": catalogue.title(row),
            "tag": catalogue.tag(label),
            "suggested": catalogue.tag(suggested),
            "entry": str(suggested) if subject.classes else f"{suggested:.{subject.places}f}",
        }
        for row, index, label, suggested in zip(
            rows, *(listed[name].tolist() for name in ("index", "label", "suggested")), strict=True
        )
    ]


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

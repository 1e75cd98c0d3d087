"""Why one case gets its answer. This takes longer than the answer, and so follows it."""

from typing import Any

from rbflow.inspection.breakdown import Breakdown
from rbflow.inspection.display.wording import count
from rbflow.views.app.catalogue import Catalogue, Json, picture


def explanation(catalogue: Catalogue, X: Any, name: str) -> Json:
    [why] = catalogue.explainer.explain(X, names=[name])
    found = why.answer
    return {"sentence": found.sentence, "bars": _bars(found), "remarks": _remarks(found)}


def _bars(breakdown: Breakdown) -> Json | None:
    if (waterfall := breakdown.waterfall) is None:
        return None
    subject = breakdown.subject
    what, unit = subject.target, ""
    if subject.classes:
        what, unit = f"the chance of {subject.named(breakdown.toward)}", ", in percentage points"
    steps = [(part.clause, part.effect) for part in waterfall.columns]
    steps += [(count(waterfall.others, "other column"), waterfall.rest)] * bool(waterfall.others)
    start, end = breakdown.level(waterfall.start), breakdown.level(waterfall.end)
    return {
        "what": what,
        "caption": f"For a typical row, {what} is {start}. Here it is {end}. Each bar is one "
        f"column's part of that difference{unit}. To see what a change would do, change the value.",
        "steps": [{"name": n, "size": size, "text": breakdown.step(size)} for n, size in steps],
    }


def _remarks(breakdown: Breakdown) -> list[Json]:
    found = [
        {"text": text, "pictures": list(map(picture, aside.pictures)), "marks": aside.shaded}
        for text, aside in breakdown.remarks
    ]
    if breakdown.heat:
        text = "The image as the model sees it, and the regions that count most for its answer."
        pictures = list(map(picture, [breakdown.input.picture, breakdown.heat]))
        found.append({"text": text, "pictures": pictures, "marks": []})
    return found

"""One case: its prediction, how sure that is, its reasons and neighbours, and what changes it."""

from contextlib import suppress
from typing import Any

import numpy as np

from rbflow.data.checks import Encoded
from rbflow.data.features import Matrix
from rbflow.errors import RBFlowError
from rbflow.inspection.breakdown import COVERAGE, Breakdown
from rbflow.inspection.counterfactuals.changes import find_changes
from rbflow.inspection.display.wording import cell, confidence, count, listed, percent
from rbflow.inspection.reference import evenly
from rbflow.views.app.catalogue import Catalogue, Json, picture

NEIGHBOURS, CHANCES = 5, 4
WIDTH_SAMPLE = 200
UNUSUAL_WIDTH = 1.25  # Times wider or narrower than the median interval.


def answer(catalogue: Catalogue, X: Any, name: str) -> Json:
    model, atlas = catalogue.model, catalogue.atlas
    [why] = catalogue.explainer.explain(X, names=[name])
    encoded, breakdown = model.encoder.encode(X), why.answer
    [point] = model.shared(encoded.features)
    sureness = _chances if model.task.has_classes else _interval
    return {
        "tag": catalogue.tag(why.label),
        "headline": _headline(catalogue, why.label),
        "sentence": breakdown.sentence,
        **sureness(catalogue, encoded.features, breakdown),
        "novel": why.is_novel,
        "novelty": _novelty(catalogue, breakdown),
        "bars": _bars(breakdown),
        "remarks": _remarks(breakdown),
        "neighbours": catalogue.examples(atlas.nearest(point, NEIGHBOURS)),
        "place": atlas.place(point).tolist(),
        **_by_control(catalogue, encoded),
    }


def changes(catalogue: Catalogue, X: Any, name: str, to: Any, locked: list[str]) -> Json:
    free = [one.name for one in catalogue.controls if one.movable and one.name not in locked]
    if not free:
        raise RBFlowError("Every column is locked. Unlock those that could change.")
    found = find_changes(catalogue.model, X, to, free, [name])
    [change], [(*_, before, after)] = found.changes, found.outcomes
    sentence = f"This would take the prediction from {before} to {after}:"
    if after is None:
        sentence = "No realistic change was found that gets this answer."
        sentence += " Unlock more columns, and try again." * bool(locked)
    elif not change:
        sentence = "The case has this answer already."
    steps = [{"name": n, "old": cell(a, ""), "new": cell(b, "")} for n, (a, b) in change.items()]
    return {"sentence": sentence, "steps": steps}


def _headline(catalogue: Catalogue, label: Any) -> str:
    subject = catalogue.subject
    return subject.named(label).strip("“”") if subject.classes else subject.amount(label)


def _chances(catalogue: Catalogue, x: Matrix, breakdown: Breakdown) -> Json:
    model, subject, why = catalogue.model, catalogue.subject, breakdown.why
    [p], labels, said = model.probabilities(x), subject.classes, ""
    order = np.argsort(-p, kind="stable")
    with suppress(RBFlowError):  # There may be too few held-out examples.
        [inside] = model.sets(x, COVERAGE)
        names = [subject.named(labels[code]) for code in order if inside[code]]
        names[CHANCES:] = [f"{len(names) - CHANCES:,} more"] * (len(names) > CHANCES)
        said = f"Plausible answers: {listed(names) if names else 'none'}. Such a list holds the "
        said += f"true answer for about {percent(COVERAGE, 0)} of all cases."
    chances = [
        catalogue.tag(labels[code]) | {"share": float(p[code]), "chance": confidence(p[code], 0)}
        for code in order[:CHANCES]
    ]
    sure = f"{confidence(why.confidence or 0, 0)} likely"
    return {"sure": sure, "chances": chances, "spread": said}


def _interval(catalogue: Catalogue, x: Matrix, breakdown: Breakdown) -> Json:
    if not breakdown.interval:
        return {"sure": "", "chances": [], "spread": ""}
    model, amount, (low, high) = catalogue.model, catalogue.subject.amount, breakdown.interval
    rows = model.examples.features if model.has_examples else model.centers
    usual = float(np.median(np.ptp(model.intervals(evenly(rows, WIDTH_SAMPLE), COVERAGE), axis=1)))
    size = "about as wide as usual"
    if high - low > UNUSUAL_WIDTH * usual:
        size = "wider than usual, as the model's errors were larger for cases like this"
    elif high - low < usual / UNUSUAL_WIDTH:
        size = "narrower than usual, as the model's errors were smaller for cases like this"
    return {
        "sure": f"likely between {amount(low)} and {amount(high)}",
        "chances": [],
        "spread": f"Such a range holds the true value for about {percent(COVERAGE, 0)} of all "
        f"cases. This one is {size}.",
    }


def _novelty(catalogue: Catalogue, breakdown: Breakdown) -> str:
    familiar = f"This {catalogue.subject.noun} is like those that the model learned from."
    return breakdown.warning or familiar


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


def _by_control(catalogue: Catalogue, encoded: Encoded) -> Json:
    """Each slider's nearest stop, and a note on any value that training did not have."""
    groups, (low, high) = catalogue.model.encoder.groups, catalogue.model.summary.feature_range
    stops, notes = {}, dict.fromkeys(encoded.unseen, "The model has never seen this value.")
    for one in catalogue.controls:
        if one.positions is not None and one.name not in encoded.missing:
            at = groups[one.name].start
            value = encoded.features[0, at]
            stops[one.name] = int(np.abs(one.positions - value).argmin())
            if not low[at] - 1e-4 <= value <= high[at] + 1e-4:
                notes[one.name] = f"Training had only {one.options[0]} to {one.options[-1]}."
    return {"stops": stops, "notes": notes}

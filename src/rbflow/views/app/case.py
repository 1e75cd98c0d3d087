"""One case: its prediction, how sure that is, its neighbours, and what changes it."""

from contextlib import suppress
from typing import Any

import numpy as np

from rbflow.data.checks import Encoded
from rbflow.data.features import Matrix
from rbflow.errors import RBFlowError
from rbflow.inspection.breakdown import COVERAGE
from rbflow.inspection.counterfactuals.changes import find_changes
from rbflow.inspection.display.wording import cell, confidence, listed, percent
from rbflow.inspection.reference import evenly
from rbflow.model.decisions import decide
from rbflow.views.app.catalogue import Catalogue, Json

NEIGHBOURS, CHANCES = 5, 4
WIDTH_SAMPLE = 200
UNUSUAL_WIDTH = 1.25  # Times wider or narrower than the median interval.


def answer(catalogue: Catalogue, X: Any) -> Json:
    model, atlas, subject = catalogue.model, catalogue.atlas, catalogue.subject
    encoded = model.encoder.encode(X)
    decided, [point] = decide(model, encoded).iloc[0], model.shared(encoded.features)
    label, is_novel = decided.iloc[0], bool(decided["is_novel"])
    sureness = _chances if subject.classes else _interval
    return {
        "tag": catalogue.tag(label),
        **sureness(catalogue, encoded.features, label),
        "novel": is_novel,
        "novelty": _novelty(subject.noun, is_novel),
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
    if catalogue.subject.classes:
        sentence = f"This would make the prediction {catalogue.subject.named(to)}:"
    if after is None:
        sentence = "No realistic change was found that gets this answer."
        sentence += " Unlock more columns, and try again." * bool(locked)
    elif not change:
        sentence = "The case has this answer already."
    steps = [{"name": n, "old": cell(a, ""), "new": cell(b, "")} for n, (a, b) in change.items()]
    return {"sentence": sentence, "steps": steps}


def _chances(catalogue: Catalogue, x: Matrix, label: Any) -> Json:
    model, subject = catalogue.model, catalogue.subject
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
    sure = f"{confidence(p[model.task.code(label)], 0)} likely"
    if model.task.code(label) != order[0]:
        said = f"The model's costs favor this answer over a likelier one. {said}"
    return {
        "headline": subject.named(label).strip("“”"),
        "sure": sure,
        "chances": chances,
        "spread": said,
    }


def _interval(catalogue: Catalogue, x: Matrix, label: Any) -> Json:
    model, amount = catalogue.model, catalogue.subject.amount
    found = {"headline": amount(label), "sure": "", "chances": [], "spread": ""}
    try:
        [(low, high)] = model.intervals(x, COVERAGE)
    except RBFlowError:  # There may be too few held-out rows.
        return found
    rows = model.examples.features if model.has_examples else model.centers
    usual = float(np.median(np.ptp(model.intervals(evenly(rows, WIDTH_SAMPLE), COVERAGE), axis=1)))
    size = "about as wide as usual"
    if high - low > UNUSUAL_WIDTH * usual:
        size = "wider than usual, as the model's errors were larger for cases like this"
    elif high - low < usual / UNUSUAL_WIDTH:
        size = "narrower than usual, as the model's errors were smaller for cases like this"
    return found | {
        "sure": f"likely between {amount(low)} and {amount(high)}",
        "spread": f"Such a range holds the true value for about {percent(COVERAGE, 0)} of all "
        f"cases. This one is {size}.",
    }


def _novelty(noun: str, is_novel: bool) -> str:
    if is_novel:
        return f"This {noun} is unlike the training data, so trust the answer less."
    return f"This {noun} is like those that the model learned from."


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

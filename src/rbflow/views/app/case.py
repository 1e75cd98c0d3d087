"""One case: its prediction, how sure that is, its neighbours, and what changes it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from rbflow.data.checks import Encoded
from rbflow.data.features import Matrix
from rbflow.data.tables.cells import as_text
from rbflow.errors import RBFlowError
from rbflow.inspection.breakdown import COVERAGE
from rbflow.inspection.counterfactuals.changes import ADVISED, find_changes
from rbflow.inspection.display.wording import cell, confidence, listed, percent, rough
from rbflow.model.decisions import decide
from rbflow.views.app.advice import rounded
from rbflow.views.app.catalogue import Catalogue, Json

NEIGHBOURS, CHANCES = 5, 4


def answer(catalogue: Catalogue, X: Any, typed: Mapping[str, str]) -> Json:
    model, atlas, subject = catalogue.model, catalogue.atlas, catalogue.subject
    encoded = model.encoder.encode(X)
    decided, [point] = decide(model, encoded).iloc[0], model.shared(encoded.features)
    label, is_novel = decided.iloc[0], bool(decided["is_novel"])
    sureness = _chances if subject.classes else _interval
    return {
        "tag": catalogue.tag(label),
        **sureness(catalogue, encoded.features, label),
        **_novelty(catalogue, encoded.features, is_novel),
        "neighbours": catalogue.examples(atlas.nearest(point, NEIGHBOURS)),
        "place": atlas.place(point).tolist(),
        **_by_control(catalogue, encoded, typed),
    }


def changes(catalogue: Catalogue, X: Any, name: str, to: Any, locked: list[str]) -> Json:
    free = [one.name for one in catalogue.controls if one.movable and one.name not in locked]
    if not free:
        raise RBFlowError("Every column is locked. Unlock those that could change.")
    model, subject = catalogue.model, catalogue.subject
    found = find_changes(model, X, to, free, [name], ADVISED)
    [change], [(*_, before, after)] = found.changes, found.outcomes
    if after is None:
        goal = subject.named(to) if subject.classes else subject.amount(to)
        said = [f"No realistic change was found that gets {goal}.", catalogue.outside(to)]
        said.append("Unlock more columns, and try again." * bool(locked))
        return {"sentence": " ".join(filter(None, said)), "steps": []}
    if not change:
        return {"sentence": "The case has this answer already.", "steps": []}
    row = rounded(model, X, change, to)
    if subject.classes:
        chance = model.probabilities(model.encode(row).features)[0, model.task.code(to)]
        sentence = f"make the prediction {subject.named(to)}, {confidence(chance, 0)} likely"
    else:
        sentence = f"take the prediction from {before} to {subject.amount(model.predict(row)[0])}"
    steps = [
        {"name": n, "old": rough(old) if cell(old, "") else "", "new": cell(row[n].iloc[0], "")}
        for n, (old, _) in change.items()
    ]
    return {"sentence": f"This would {sentence}:", "steps": steps}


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
    return found | {
        "sure": f"likely between {amount(low)} and {amount(high)}",
        "spread": f"Such a range holds the true value for about {percent(COVERAGE, 0)} of cases "
        "that are like the training data.",
    }


def _novelty(catalogue: Catalogue, x: Matrix, is_novel: bool) -> Json:
    """The passing of time makes no row novel, so it is told apart."""
    model, noun = catalogue.model, catalogue.subject.noun
    said = f"This {noun} is unlike the training data, so trust the answer less." * is_novel
    low, high = model.summary.feature_range
    for column in getattr(model.encoder, "used", ()):
        at, orders = model.encoder.groups[column.name].start, column.name == model.structure.time
        if (orders or column.calendar) and x[0, at] > high[at] + 1e-4:
            said += f" Its {column.name} is later than any in training. That does not count as "
            said += "unusual, but the model knows nothing of what has changed since"
            said += ", and any trend that it carries forward fades." if orders else "."
        elif orders and x[0, at] < low[at] - 1e-4:
            said += f" Its {column.name} is earlier than any in training, which does not count as "
            said += "unusual, although the model knows nothing of that time."
    usual = f"This {noun} is like those that the model learned from."
    return {"novel": bool(said), "novelty": said.strip() or usual}


def _by_control(catalogue: Catalogue, encoded: Encoded, typed: Mapping[str, str]) -> Json:
    """Each slider's nearest stop, and a note on any value that training did not have.

    A number that is read as other than it was typed, such as 1.500, is repeated.
    """
    groups, (low, high) = catalogue.model.encoder.groups, catalogue.model.summary.feature_range
    stops, notes = {}, dict.fromkeys(encoded.unseen, "The model has never seen this value.")
    for one in catalogue.controls:
        if one.positions is not None and one.name not in encoded.missing:
            at, text = groups[one.name].start, typed.get(one.name, "")
            value, read, said = encoded.features[0, at], catalogue.read(one.name, text), []
            stops[one.name] = int(np.abs(one.positions - value).argmin())
            if isinstance(read, float) and text.strip() not in (as_text(read), cell(read)):
                said.append(f"This is read as {cell(read)}.")
            if not low[at] - 1e-4 <= value <= high[at] + 1e-4:
                said.append(f"Training had only {one.options[0]} to {one.options[-1]}.")
            if said:
                notes[one.name] = " ".join(said)
    return {"stops": stops, "notes": notes}

"""What a reviewer files with the scores: how the rows were split, the warnings, and the limits."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rbflow.comparison.scorers import MEASURES
from rbflow.inspection.display.wording import count, percent, shorten
from rbflow.model.outlooks import Outlook
from rbflow.views.report.results import Results
from rbflow.views.report.wording import than

MAX_WARNINGS = 50


class Warnings(NamedTuple):
    """`plain` lack the sentences that name a setting, and `full` are those that had one."""

    plain: list[str]
    full: list[str]


def split(results: Results) -> str:
    """How, why, and how to overrule it."""
    return " ".join([_drawn(results), *outlooks(results)])


def _drawn(results: Results, plainly: bool = False) -> str:
    structure = results.model.structure
    if results.given_split:
        return results.given_split
    if not results.model.encoder.groups:
        return (
            f"The test images were {'the last ones' if structure.forward else 'drawn at random'}."
        )
    if plainly and _apart(results, structure.reason)[1]:
        structure = replace(structure, reason="the settings say so")
    return structure.sentence


def tested(results: Results) -> str:
    """`split` for the summary, with no setting."""
    return " ".join([_apart(results, _drawn(results, True))[0], *outlooks(results)])


def overrule(results: Results) -> str:
    """What `tested` leaves out."""
    others = (one.sentence for one in results.model.outlooks)
    return _apart(results, " ".join([_drawn(results, True), *others]))[1]


def outlooks(results: Results) -> list[str]:
    """For rows that the split does not test. Their errors were measured in training."""
    return [_outlook(results, one) for one in results.model.outlooks]


def _outlook(results: Results, one: Outlook) -> str:
    column = repr(shorten(one.column, 40))
    rows = f"new values of {column}" if one.latest is None else f"later dates in {column}"
    if (key := results.measure) not in one.scores:
        misses = than(one.scores["rmse"], one.usual["rmse"])
        return f"For {rows}, expect it to miss by {misses} it does otherwise."
    written = percent if results.labels else results.error
    what = "an accuracy" if results.labels else f"an error ({MEASURES[key]})"
    own, main = written(one.scores[key]), written(results.metrics["rbf"][key])
    return f"For {rows}, expect {what} of {own}, against {main} on the test {results.noun}s."


def warnings(results: Results, notes: list[str]) -> Warnings:
    notes = list(dict.fromkeys(filter(None, notes)))[:MAX_WARNINGS]
    parts = [(note, *_apart(results, note)) for note in notes]
    # Without its first sentence, the rest of a warning would mean nothing.
    plain = [
        p if p and note.startswith(p[:20]) else _unnamed(results, note) for note, p, _ in parts
    ]
    return Warnings(plain, [note for note, _, named in parts if named])


def _pattern(results: Results) -> str:
    return "|".join([r"`\w+`", *(rf"(?<![\w']){re.escape(key)}\b" for key in results.settings)])


def _sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.) (?=[A-Z])", text)


def _unnamed(results: Results, note: str) -> str:
    return re.sub(_pattern(results), "a setting", _sentences(note)[0])


def _apart(results: Results, text: str) -> tuple[str, str]:
    """The sentences that name no setting, and those that do."""
    found: tuple[list[str], list[str]] = [], []
    for sentence in _sentences(text):
        found[bool(re.search(_pattern(results), sentence))].append(sentence)
    return " ".join(found[0]), " ".join(found[1])


def limits(results: Results) -> list[str]:
    """What these scores do not show."""
    model, noun, structure = results.model, results.noun, results.model.structure
    found = [
        f"The scores rest on {count(len(results.y), f'test {noun}')}. They hold for new {noun}s "
        "only as far as those resemble them, so check new data for drift."
    ]
    if results.given_split:
        found.append(f"The test {noun}s were given. How they were chosen is not known here.")
    elif structure.forward:
        found.append("The test covers one period. Later ones may differ, and the model will age.")
    else:
        found.append(f"The test {noun}s are not later ones, so change over time was not tested.")
    out = 0 if results.labels else np.sum(~replace(results.scorer, loss=model.task.loss).measured)
    if 0 < out < len(results.y):
        found.append(
            f"The deviance leaves out {count(int(out), 'test row')} whose target is negative or "
            "zero, for which it is not defined."
        )
    found.append("Effects and explanations describe the model, and not what causes what.")
    if model.encoder.groups:
        found.append(
            "Only the named groups were compared, and a column that is used may stand in for one "
            "that is not."
            if results.groups
            else "No groups were named, so this report says nothing of equal treatment."
        )
    if getattr(model.encoder, "signs", None):
        found.append(
            "A constraint holds while the other columns stay as they are. It says nothing of a "
            "missing value, which has an effect of its own."
        )
    return found

"""The labels of an edit: matching them to a model's classes, and what became of those classes."""

from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rbflow.data.audit import class_warnings
from rbflow.data.tables.cells import as_text
from rbflow.data.tables.names import listing
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.model.fitted import Model
from rbflow.tasks import Task

CALIBRATING = 9  # Held-out examples, which a coverage of 0.9 within their class needs.


def in_kind(task: Task, targets: NDArray[Any]) -> list[Any]:
    """Labels of the same type as the classes: 7 for a model of "1" and "2" is "7", and back."""
    labels = np.asarray(targets).tolist()
    if not task.has_classes:
        return labels
    found = {label: _class_for(task, label) for label in set(labels)}
    return [found[label] for label in labels]


def _class_for(task: Task, label: Any) -> Any:
    [like] = task.decode(np.array([0])).tolist()
    with suppress(RBFlowError):
        return task.decode(np.array([task.code(label)])).item()
    if isinstance(like, str):
        return label if isinstance(label, str) else as_text(label)
    if type(label) is type(like):
        return label
    with suppress(TypeError, ValueError, OverflowError):
        if not isinstance(like, bool) and float(label).is_integer():
            return type(like)(float(label))
    raise RBFlowError(
        f"The model's classes are of type {type(like).__name__}, such as {like!r}, so {label!r} "
        "cannot join them. Give a label of that type, or train a model on labels that are text."
    )


def report_classes(before: Model, after: Model) -> None:
    """Name the classes that an edit has emptied, misspelled or left too small."""
    if not after.task.has_classes:
        return
    old, new = (Counter(m.classes[m.examples.labels].tolist()) for m in (before, after))
    if gone := sorted(old.keys() - new.keys()):
        report(f"No example of {listing(gone)} is left, so the model no longer predicts that.")
    if new.keys() - old.keys():
        known = class_warnings(before.classes)
        report(*(note for note in class_warnings(after.classes) if note not in known))
    held = Counter(after.classes[after.examples.labels[after.examples.held_out]].tolist())
    if small := sorted(c for c in new if new[c] != old[c] and held[c] < CALIBRATING):
        report(
            f"Too small to calibrate, with fewer than {CALIBRATING} held-out examples: "
            f"{listing(small, most=20)}. Probabilities and prediction sets may be wrong there. "
            "Add more examples."
        )

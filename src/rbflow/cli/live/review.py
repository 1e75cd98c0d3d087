"""Reviewing labels: deciding, applying the decisions as one edit, and taking that back."""

import math
from collections import Counter
from contextlib import suppress
from typing import Any

import pandas as pd

from rbflow.cli.live.decisions import Action, Decision, Decisions, fingerprint, review_folder
from rbflow.cli.live.forms import FieldError
from rbflow.cli.live.jobs import Tell
from rbflow.cli.live.revisions import Revisions
from rbflow.cli.live.session import Session
from rbflow.cli.model_edits import editing
from rbflow.data.tables.notations import notations
from rbflow.data.tables.values import MAGNITUDES, read_numbers
from rbflow.errors import RBFlowError
from rbflow.findings import collected
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.wording import count, listed, printable
from rbflow.model.fitted import Model
from rbflow.storage.save import model_digest
from rbflow.views.app import suspects
from rbflow.views.app.catalogue import Json
from rbflow.views.app.controls import SPELLING

CHANGED = "The model has changed since this page was loaded. Reload the page."


class Review:
    def __init__(self, session: Session) -> None:
        store = review_folder(session.folder)
        self.session, self.decisions = session, Decisions(store)
        self.revisions = Revisions(store, session.folder, session.edits_file)

    def state(self, search: str = "") -> Json:
        """With a `search`, the queue has the examples that match it."""
        opened = self.session.opened
        catalogue, decided = opened.catalogue, self.decisions.latest(opened.model)
        found = opened.examples.search(search).index if search.strip() else None
        queue = suspects.queue(catalogue, decided, found)
        for item in queue:
            if one := decided.get(item["index"]):
                tag = catalogue.tag(one.label) if one.action == "correct" else None
                item["decision"] = {"action": one.action, "tag": tag}
        odd = (
            f"{catalogue.title(opened.model.examples.kept([one.index])[0])}: {text}"
            for one in decided.values()
            if one.action == "correct" and (text := catalogue.outside(one.label))
        )
        return {
            "version": opened.digest,
            "queue": queue,
            "counts": Counter(one.action for one in decided.values()),
            "warnings": list(odd),
            "restorable": self.revisions.can_restore,
        }

    def decide(self, version: str, index: int, action: Action, text: str) -> None:
        model = self._model(version)
        if (example := fingerprint(model, index)) is None:
            raise RBFlowError(CHANGED)
        label = target_of(model, text, "label") if action == "correct" else None
        if [label] == model.task.decode(model.examples.labels[model.examples.kept(index)]).tolist():
            raise FieldError({"label": "It has this label now. Choose another, or keep it."})
        self.decisions.add(Decision(index, example, action, label))

    def undo(self, version: str) -> int | None:
        return self.decisions.undo(self._model(version))

    def _model(self, version: str) -> Model:
        self.session.jobs.check_idle("apply")
        if (opened := self.session.opened).digest != version:
            raise RBFlowError(CHANGED)
        return opened.model

    def apply(self, version: str, tell: Tell) -> Json:
        if (before := self.session.opened).digest != version:
            raise RBFlowError(CHANGED)
        decided = self.decisions.latest(before.model).values()
        labels = {one.index: one.label for one in decided if one.action == "correct"}
        removed = [one.index for one in decided if one.action == "remove"]
        if not (labels or removed):
            raise RBFlowError("There is nothing to apply. Correct or remove an example first.")
        tell("Measuring the model as it is", 0.03)
        old = before.scores()
        folder, done = self.session.folder, []
        with (
            collected() as findings,
            self.revisions.keeping() as copy,
            editing(folder) as estimator,
        ):
            if model_digest(folder) != version:
                raise RBFlowError(CHANGED)
            self.revisions.copy(copy)
            if labels:
                tell(f"Fitting again with {count(len(labels), 'corrected label')}", 0.15)
                estimator.relabel(list(labels), list(labels.values()))
                done.append(f"corrected {count(len(labels), 'label')}")
            if removed:
                left_out = count(len(removed), "example")
                tell(f"Fitting again without {left_out}", 0.5 if labels else 0.15)
                estimator.remove(removed)
                done.append(f"removed {left_out}")
            tell("Saving the model and the record of edits", 0.85)
        tell("Measuring the new model", 0.92)
        after = self.session.opened
        # A corrected label has been looked at, and should not be asked about again.
        kept = ((index, fingerprint(after.model, index)) for index in labels)
        self.decisions.add(*(Decision(at, own, "keep", applied=True) for at, own in kept if own))
        new = after.scores(like=before)
        standing = self.session.notices()  # The page shows those at its top.
        return {
            "sentence": f"You {listed(done)}, and the model was fitted again.",
            "scores": [[name, score, new.get(name, "")] for name, score in old.items()],
            "findings": [text for text in findings if printable(text) not in standing],
        }

    def restore(self, version: str) -> None:
        self._model(version)
        self.revisions.restore()


def target_of(model: Model, text: str, control: str) -> Any:
    """The class or the number that was typed in that control.

    A number may have the target's own unit, and k, M or B. Any other sign would be dropped.
    """
    if model.task.has_classes:
        return model.classes.tolist()[model.task.code(text)]
    subject, number = Subject.of(model), math.nan
    bare = text.strip().removesuffix(subject.unit)
    if notations([bare]) <= {subject.unit}:
        with suppress(RBFlowError):
            [number] = read_numbers(pd.Series([bare], name=control), SPELLING, MAGNITUDES).tolist()
    if not math.isfinite(number):
        raise FieldError({control: "Give a number, such as 12.5, 12,500 or 12.5k."})
    return float(f"{number:.15g}")  # Without the noise of multiplying by a thousand.

"""Reviewing labels: deciding, applying the decisions as one edit, and taking that back."""

import math
from collections import Counter
from contextlib import suppress
from typing import Any

import pandas as pd

from rbflow.atomic import locked
from rbflow.cli.live.decisions import Action, Decision, Decisions, fingerprint, review_folder
from rbflow.cli.live.forms import FieldError
from rbflow.cli.live.jobs import Tell
from rbflow.cli.live.revisions import Revisions
from rbflow.cli.live.session import Session
from rbflow.cli.model_edits import editing
from rbflow.data.tables.notations import notations
from rbflow.data.tables.values import MAGNITUDES, read_numbers
from rbflow.errors import RBFlowError
from rbflow.estimators.base import RBFEstimator
from rbflow.findings import collected, report
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.wording import count, listed, printable
from rbflow.model.fitted import Model
from rbflow.pipeline.edits import SKIPPED
from rbflow.pipeline.refit import refit_on_all_rows
from rbflow.pipeline.workspace.params import load_params
from rbflow.views.app import suspects
from rbflow.views.app.catalogue import Json
from rbflow.views.app.controls import SPELLING

CHANGED = "The model has changed since this page was loaded. Reload the page."


class Review:
    def __init__(self, session: Session) -> None:
        store = review_folder(session.folder)
        self.session, self.decisions = session, Decisions(store)
        self.revisions = Revisions(store, session.folder, session.workspace)

    def state(self, search: str = "") -> Json:
        """With a `search`, the queue has the examples that match it."""
        reviewed = (opened := self.session.opened).reviewed
        catalogue, decided = reviewed.catalogue, self.decisions.latest(reviewed.model)
        found = reviewed.cases.search(search).index if search.strip() else None
        queue = suspects.queue(catalogue, decided, found)
        for item in queue:
            item["tested"] = reviewed.is_tested(item["index"])
            if one := decided.get(item["index"]):
                tag = catalogue.tag(one.label) if one.action == "correct" else None
                item["decision"] = {"action": one.action, "tag": tag}
        odd = (
            f"{catalogue.title(reviewed.model.examples.kept([one.index])[0])}: {text}"
            for one in decided.values()
            if one.action == "correct" and (text := catalogue.outside(one.label))
        )
        tested = sum(reviewed.is_tested(at) and one.action != "keep" for at, one in decided.items())
        return {
            "version": opened.digest,
            "with_tested": reviewed.held_out is not None,
            "tested": tested,
            "fits_final": bool(tested) or self._has_final(),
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
        return opened.reviewed.model

    def _has_final(self) -> bool:
        """Whether the workspace has a model on all rows, or edits that only such a one can get."""
        if not (workspace := self.session.workspace):
            return False
        return workspace.final.exists() or bool(workspace.edits().of_test_rows)

    def apply(self, version: str, tell: Tell) -> Json:
        if (before := self.session.opened).digest != version:
            raise RBFlowError(CHANGED)
        reviewed, folder, noun = before.reviewed, self.session.folder, before.model.encoder.noun
        decided = self.decisions.latest(reviewed.model).values()
        changes = {one.index: one.label for one in decided if one.action != "keep"}
        if not changes:
            raise RBFlowError("There is nothing to apply. Correct or remove an example first.")
        tested = {at - reviewed.first: to for at, to in changes.items() if reviewed.is_tested(at)}
        trained = {at: to for at, to in changes.items() if not reviewed.is_tested(at)}
        tell("Measuring the model as it is", 0.03)
        old = before.scores() if trained else {}
        with collected() as findings:
            with self.revisions.keeping() as copy:
                with editing(folder) if trained else locked(folder) as estimator:
                    if self.session.opened is not before:
                        raise RBFlowError(CHANGED)
                    self.revisions.copy(copy)
                    if estimator:
                        _edit(estimator, trained, tell)
                if reviewed.held_out and tested:
                    with locked(folder):
                        reviewed.held_out.record(tested)
            standing = self.session.notices()  # The page shows those that remain at its top.
            has_final = self._has_final() and self._fit_final(tell)
        tell("Measuring the new model", 0.92)
        after, corrected = self.session.opened, [at for at in changes if changes[at] is not None]
        # A corrected label has been looked at, and should not be asked about again.
        kept = ((index, fingerprint(after.reviewed.model, index)) for index in corrected)
        self.decisions.add(*(Decision(at, own, "keep", applied=True) for at, own in kept if own))
        new = after.scores(like=before) if trained else {}
        removed = len(changes) - len(corrected)
        done = [f"corrected {count(len(corrected), 'label')}"] * bool(corrected)
        done += [f"removed {count(removed, 'example')}"] * bool(removed)
        said = [f"You {listed(done)}{', and the model was fitted again' * bool(trained)}."]
        if has_final:
            said += [f"models/final, the model for use, was fitted on all {noun}s, as corrected."]
        if tested:
            said += [
                f"The model on this page and all scores ignore your changes to "
                f"{count(len(tested), f'test {noun}')}, since those would flatter the scores."
            ]
        return {
            "sentence": " ".join(said),
            "scores": [[name, score, new.get(name, "")] for name, score in old.items()],
            "findings": [text for text in findings if printable(text) not in standing],
        }

    def _fit_final(self, tell: Tell) -> bool:
        """The edit stands if this fails."""
        workspace = self.session.workspace
        assert workspace
        tell("Fitting models/final on all the data", 0.6)
        try:
            with self.revisions.keeping_final(), collected() as findings:
                refit_on_all_rows(workspace, load_params(workspace.params_file))
        except (RBFlowError, OSError) as error:
            report(f"models/final was not fitted. {error}")
            return False
        report(*(text for text in findings if text.startswith(SKIPPED)))  # The rest are old news.
        return True

    def restore(self, version: str) -> None:
        self._model(version)
        self.revisions.restore()


def _edit(estimator: RBFEstimator, changes: dict[int, Any], tell: Tell) -> None:
    """`changes` has each example's new label, or None to remove it."""
    if labels := {index: label for index, label in changes.items() if label is not None}:
        tell(f"Fitting again with {count(len(labels), 'corrected label')}", 0.15)
        estimator.relabel(list(labels), list(labels.values()))
    if removed := [index for index in changes if index not in labels]:
        tell(f"Fitting again without {count(len(removed), 'example')}", 0.35 if labels else 0.15)
        estimator.remove(removed)
    tell("Saving the model and the record of edits", 0.55)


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

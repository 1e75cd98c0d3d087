"""An edit of a saved model, as the commands and the live page make it."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from rbflow.atomic import locked
from rbflow.cli.arguments import cache_of, naming_options, workspace_of
from rbflow.cli.example_lists import describe_edit
from rbflow.cli.outputs import check_no_edited_model
from rbflow.cli.training_rows import workspace_around
from rbflow.estimators.base import RBFEstimator
from rbflow.estimators.loading import load
from rbflow.findings import report
from rbflow.pipeline.recording import Addition, recording, unrecorded
from rbflow.pipeline.workspace import Workspace
from rbflow.storage import check_replaceable, save_model


@contextmanager
def editing(
    model: Path, out: Path | None = None, force: bool = False, addition: Addition | None = None
) -> Iterator[RBFEstimator]:
    """Load the estimator, and save it after the block. Any other edit of the folder waits."""
    folder = out or model
    in_place = folder.resolve() == model.resolve()
    if not model.exists():
        load(model)  # Its error comes before the lock makes any folder.
    with locked(folder):
        estimator = load(model)
        before = estimator.model_
        if cache := cache_of(model):
            estimator.cache = cache
        before.examples  # noqa: B018  A model without them refuses before any work.
        check_replaceable(folder)
        if not (in_place or force):
            check_no_edited_model(folder)
        with naming_options("data."):
            yield estimator
        root = workspace_of(folder)
        edit = before, estimator.model_, addition
        with recording(Workspace(root, root), *edit, in_place) if root else nullcontext():
            save_model(estimator.model_, folder)
            print(describe_edit(before, estimator.model_, folder))
        if not root and (around := workspace_around(folder)):
            report(unrecorded(around, folder))

"""Stage 5: fit the RBF network, with its CNN if that is fine-tuned, and save the model."""

from contextlib import ExitStack
from time import perf_counter

from rbflow.atomic import check_writable, locked
from rbflow.errors import RBFlowError
from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.workspace import Record, Workspace, is_first_worker
from rbflow.pipeline.workspace.params import Params
from rbflow.storage import check_unedited, save_model
from rbflow.training.centers import Placement
from rbflow.training.fit import fit_model


def run(workspace: Workspace, params: Params) -> Record | None:
    check_writable(workspace.model)
    data, record = Dataset.of(workspace), Record()
    _check_no_edit_is_lost(workspace, data)
    placement = Placement.load(workspace.output_of("cluster") / "centers.safetensors")
    training_set, plan, start = data.training_set(params), data.plan(params), perf_counter()
    with ExitStack() as stack:
        run = None
        if plan.finetune and is_first_worker():  # It takes long, so MLflow follows its losses.
            from rbflow.pipeline.mlflow.tracking import open_run

            run = stack.enter_context(open_run(workspace, params))
        model = fit_model(training_set, plan, placement, run.log_epoch if run else None)
        if run:
            run.await_report()
            record.run_id = run.id
    record.metrics["fit_seconds"], record.choices = perf_counter() - start, model.choice
    if not is_first_worker():
        return None
    with locked(workspace.model):
        _check_no_edit_is_lost(workspace, data)  # It may have been edited during the fit.
        save_model(model.without_examples() if plan.shareable else model, workspace.model)
    chosen = ", ".join(f"{key}={_short(value)}" for key, value in model.choice.items())
    print(f"Saved a network of {len(model.centers):,} centers. Its settings: {chosen}")
    return record


def _check_no_edit_is_lost(workspace: Workspace, data: Dataset) -> None:
    if not workspace.model_is_recorded:
        check_unedited(workspace.model)  # edits.json lacks the edits that were made in Python.
    if data.about.get("edits") != workspace.edits().digest:
        raise RBFlowError(
            "edits.json has changed since the rows were prepared. Run `dvc repro`, or the stages "
            "from `rbflow prepare` on."
        )


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)

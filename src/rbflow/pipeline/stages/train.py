"""Stage 5: fit the RBF network, with its CNN if that is fine-tuned, and save the model."""

from contextlib import ExitStack
from time import perf_counter

from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.workspace import Record, Workspace, is_first_worker
from rbflow.pipeline.workspace.params import Params
from rbflow.storage import save_model
from rbflow.training.centers import Placement
from rbflow.training.fit import fit_model


def run(workspace: Workspace, params: Params) -> Record | None:
    data, record = Dataset.of(workspace), Record()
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
    save_model(model if params.saving.keep_examples else model.without_examples(), workspace.model)
    chosen = ", ".join(f"{key}={_short(value)}" for key, value in model.choice.items())
    print(f"Saved a network of {len(model.centers):,} centers. Its settings: {chosen}")

    return record


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)

"""Stage 5: fit the RBF network, with its CNN if that is fine-tuned, and save the model."""

from contextlib import ExitStack
from dataclasses import asdict
from time import perf_counter
from typing import TYPE_CHECKING, Any

from rbflow.model.centers import Head
from rbflow.model.fitted import Model
from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.params import Params
from rbflow.pipeline.tracking_server import check_server
from rbflow.pipeline.workspace import Record, Workspace, is_first_worker, read_json
from rbflow.storage import save_model
from rbflow.training.centers import Placement
from rbflow.training.fit import train_head

if TYPE_CHECKING:
    from rbflow.encoders.image.encoder import ImageEncoder


def run(workspace: Workspace, params: Params) -> Record | None:
    check_server()
    data = Dataset.of(workspace)
    placement = Placement.load(workspace.output_of("cluster") / "centers.safetensors")
    encoder, record = _encoder(data, params), Record()
    start = perf_counter()
    tuned = data.kind == "image" and params.finetune.applies(encoder.pretrained)
    if tuned:
        encoder, head = _fine_tune(encoder, data, placement, params, record)
    else:
        head = fit(data, placement, params)
    record.metrics["fit_seconds"] = perf_counter() - start
    if not is_first_worker():
        return None
    head.parameters = _estimator_parameters(params, data.kind, tuned)
    model = Model(encoder, head, names=data.names("train"), target=data.about["target"])
    save_model(model if params.saving.keep_examples else model.without_examples(), workspace.model)
    record.choices = head.choice
    chosen = ", ".join(f"{key}={_short(value)}" for key, value in head.choice.items())
    print(f"Saved a network of {len(head.centers):,} centers. Its settings: {chosen}")
    for warning in head.warnings:
        print(f"warning: {warning}")
    return record


def fit(data: Dataset, placement: Placement, params: Params) -> Head:
    return train_head(
        data.features("train"),
        data.y("train"),
        data.classes,
        data.folds,
        placement,
        params.train,
        kind=data.kind,
        seed=params.seed,
        device=params.compute.device,
    )


def _encoder(data: Dataset, params: Params) -> Any:
    if data.kind == "table":
        from rbflow.encoders.table.encoder import TableEncoder

        return TableEncoder.from_dict(read_json(data.folder / "encoder.json"))
    from rbflow.encoders.image.encoder import ImageEncoder

    return ImageEncoder.load(data.workspace.output_of("embed"), params.compute.device)


def _fine_tune(
    encoder: "ImageEncoder", data: Dataset, placement: Placement, params: Params, record: Record
) -> tuple["ImageEncoder", Head]:
    """It takes long, so the MLflow run opens now and gets the losses as they fall."""
    from rbflow.training.fine_tuning import TrainingImages, fine_tune

    with ExitStack() as stack:
        run = None
        if is_first_worker():
            from rbflow.pipeline.tracking import open_run

            run = stack.enter_context(open_run(data.workspace, params))
        trained = fine_tune(
            encoder,
            TrainingImages(**data.training_images()),
            data.features("train"),
            placement,
            params.cluster,
            params.train,
            params.finetune,
            data.workspace.cache,
            seed=params.seed,
            device=params.compute.device,
            on_epoch=run.log_epoch if run else None,
        )
        if run:
            run.await_report()
            record.run_id = run.id
    return trained


def _estimator_parameters(params: Params, kind: str, tuned: bool) -> dict[str, Any]:
    """The settings under the estimators' names, so that `load` gives one that can be refitted."""
    given = asdict(params.prepare) | asdict(params.cluster) | asdict(params.train)
    if kind == "image":
        given |= asdict(params.embed) | {"fine_tune": params.finetune.enabled}
    return given | (asdict(params.finetune) if tuned else {}) | {"random_state": params.seed}


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)

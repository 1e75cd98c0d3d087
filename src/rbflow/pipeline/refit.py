"""A model for use: the same stages and settings, on the training and test rows together."""

from pathlib import Path
from tempfile import TemporaryDirectory

from rbflow.atomic import atomic_folder, locked
from rbflow.errors import naming_keys
from rbflow.pipeline.mlflow.run_labels import run_name
from rbflow.pipeline.mlflow.tracking import open_run
from rbflow.pipeline.pyfunc import log_model
from rbflow.pipeline.stages import cluster, embed, fetch, prepare, train
from rbflow.pipeline.workspace import Workspace
from rbflow.pipeline.workspace.params import Params
from rbflow.storage import check_unedited


@naming_keys()
def refit_on_all_rows(workspace: Workspace, params: Params) -> None:
    """The stages run in a scratch folder, so the evaluated model and its report stay."""
    final = workspace.model.with_name("final")
    with locked(final), atomic_folder(final) as target, TemporaryDirectory(dir=target) as folder:
        check_unedited(final)
        scratch = Workspace(Path(folder), workspace.root)
        fetch.run(scratch, params)
        scratch.save_record("prepare", prepare.run(scratch, params, all_rows=True))
        for name, stage in (("embed", embed), ("cluster", cluster), ("train", train)):
            scratch.save_record(name, stage.run(scratch, params))
        with open_run(scratch, params, resume=scratch.record("train").run_id) as run:
            run.rename(run_name(params, "all rows"))
            run.log_stages(scratch, ("prepare", "embed", "cluster", "train"))
            model_uri = log_model(scratch.model, run.id)
        for file in scratch.model.iterdir():
            file.rename(target / file.name)
    print(f"The model for use is {workspace.portable(final)}, and in MLflow {model_uri}")

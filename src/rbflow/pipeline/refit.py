"""A model for use: the same stages and settings, on the training and test rows together."""

import io
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from rbflow.atomic import atomic_folder, check_writable, locked
from rbflow.errors import RBFlowError, naming_keys
from rbflow.findings import collected, report
from rbflow.pipeline.lineage import FITTING, note_origin, origin, origin_of
from rbflow.pipeline.mlflow.registry import all_rows_address, mark_all_rows
from rbflow.pipeline.mlflow.run_labels import run_name
from rbflow.pipeline.mlflow.tracking import open_experiment, open_run
from rbflow.pipeline.pyfunc import log_model
from rbflow.pipeline.stages import cluster, embed, fetch, prepare, train
from rbflow.pipeline.workspace import Workspace
from rbflow.pipeline.workspace.params import Params
from rbflow.storage import check_replaceable, check_unedited


@naming_keys()
def refit_on_all_rows(workspace: Workspace, params: Params) -> str:
    """Write models/final, and give its address in MLflow.

    The stages run in a scratch folder, so the evaluated model and its report stay.
    """
    final = workspace.final
    with locked(final):
        _check_final(final)
        with atomic_folder(final) as target, TemporaryDirectory(dir=target) as folder:
            scratch = Workspace(Path(folder), workspace.root)
            fetch.run(scratch, params)
            made_from = origin(scratch, params)
            scratch.save_record("prepare", prepare.run(scratch, params, all_rows=True))
            for name, stage in (("embed", embed), ("cluster", cluster), ("train", train)):
                scratch.save_record(name, stage.run(scratch, params))
            address = _log(scratch, params, scratch.model, made_from)
            for file in scratch.model.iterdir():
                file.rename(target / file.name)
        note_origin(workspace, final, made_from)
    return address


def keep_up_to_date(workspace: Workspace, params: Params) -> str | None:
    """`refit_on_all_rows`, in silence and only if need be. None if models/final must stay."""
    made_from = origin(workspace, params)
    if origin_of(workspace, workspace.final) == made_from:
        with open_experiment(workspace, params.experiment) as (client, experiment):
            address = all_rows_address(client, made_from, [experiment])
        return address or _log(workspace, params, workspace.final, made_from)
    try:
        _check_final(workspace.final)
    except RBFlowError as error:
        report(f"No model was fitted on all rows. {error} Then run `rbflow refit`.")
        return None
    print("Fitting the same settings on all rows, the latest too.", flush=True)
    with redirect_stdout(io.StringIO()), collected():  # The tested model's stages have said it.
        return refit_on_all_rows(workspace, params)


def _check_final(final: Path) -> None:
    check_writable(final)
    check_unedited(final)
    check_replaceable(final)


def _log(workspace: Workspace, params: Params, model: Path, made_from: str) -> str:
    own = model == workspace.model  # Or else the records are those of the tested model.
    with open_run(
        workspace, params, resume=workspace.record("train").run_id if own else None
    ) as run:
        run.rename(run_name(params, "all rows"))
        run.log_stages(workspace, FITTING if own else ())
        mark_all_rows(run, made_from, address := log_model(model, run.id))
    return address

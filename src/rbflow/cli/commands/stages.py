"""Commands that make a workspace and run its pipeline."""

from pathlib import Path
from typing import Annotated

import typer

from rbflow.cli.arguments import Force, naming_options
from rbflow.pipeline.lineage import check_all_rows_model
from rbflow.pipeline.runner import run_stage
from rbflow.pipeline.workspace import Workspace
from rbflow.pipeline.workspace.params import Params, load_params
from rbflow.pipeline.workspace.stamps import stamp_edits

_SOURCES = "A table, a folder of images, builtin:NAME, uci:ID or torchvision:NAME."
Target = Annotated[
    str | None,
    typer.Option(metavar="COLUMN", help="The column to predict. The default is the last."),
]


def fit(
    data: Annotated[str, typer.Argument(metavar="DATA", help=_SOURCES)],
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="Where to write.")],
    target: Target = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            "-S",
            metavar="KEY=VALUE",
            help="Any key of params.yaml, such as prepare.test_size=0.2. Can be repeated.",
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Train a model, compare it with the baselines, and write a report. Needs no git or DVC.

    Writes DIR/models/rbf, DIR/reports/index.html, DIR/params.yaml and an MLflow run. For rows in
    time order it also writes DIR/models/final, which has learned from all rows.
    """
    from rbflow.pipeline.fit import fit_in_folder

    with naming_options(own={"data.target": "--target", "data.source": "DATA"}):
        fit_in_folder(out, data, target, changes or [], force)


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make the workspace.")],
    data: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help=f"{_SOURCES} The default is that of `rbflow fit` in DIR, or else builtin:iris.",
        ),
    ] = None,
    target: Target = None,
) -> None:
    """Make a git and DVC workspace for your own data. No file is overwritten."""
    from rbflow.pipeline.edits import track_added
    from rbflow.pipeline.workspace.scaffold import create_workspace

    create_workspace(folder, data, target)
    track_added(Workspace(folder, folder))
    print(f"Made a workspace in {folder.resolve()}\nIn that folder, run: dvc repro")


def refit() -> None:
    """Fit a model for use on all rows, the test rows too, and save it as models/final.

    It takes the settings in params.yaml. Judge them first with `dvc repro`: no rows are left to
    test this model on.
    """
    from rbflow.pipeline.refit import refit_on_all_rows

    workspace, params = _here()
    address = refit_on_all_rows(workspace, params)
    print(f"The model for use is {workspace.portable(workspace.final)}, and in MLflow {address}")


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port on this machine.")] = 5000,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Open this workspace's experiments in the MLflow UI, until you press Ctrl+C."""
    from rbflow.pipeline.mlflow.server import server_address

    if address := server_address():
        print(f"MLFLOW_TRACKING_URI selects a server, and the UI is there: {address}")
        return
    workspace, params = _here()
    print("Starting MLflow...", flush=True)
    from rbflow.pipeline.mlflow.ui import serve_ui

    serve_ui(workspace, params.experiment, port, browser)


def fetch() -> None:
    """Find or download the data, and note its hash.

    Reads the section `data` of params.yaml. Also checks all the other sections, and that the
    server in MLFLOW_TRACKING_URI answers. Writes data/stages/fetch.
    """
    _run("fetch")
    stamp_edits(workspace := Workspace.find())
    check_all_rows_model(workspace)


def prepare() -> None:
    """Split off test and validation rows, then encode the columns.

    Says what it made of each column, and warns of leaks and rare classes. Reads the
    sections `data` and `prepare` of params.yaml. Writes data/stages/prepare.
    """
    _run("prepare")


def embed() -> None:
    """Run the CNN over the images, or hand a table's features on.

    Images that were embedded before are not embedded again. Reads the section `embed` of
    params.yaml. Writes data/stages/embed.
    """
    _run("embed")


def cluster() -> None:
    """Place candidate centers with k-means.

    Reads the section `cluster` of params.yaml. Writes data/stages/cluster.
    """
    _run("cluster")


def train() -> None:
    """Solve and refine the RBF network, and fine-tune the CNN if asked.

    Settings left at "auto" are chosen on validation rows. Reads the sections `train` and
    `finetune` of params.yaml. Writes models/rbf; on a failure the last good model stays.
    """
    _run("train")


def baselines() -> None:
    """Tune SVM, KNN and MLP on the same rows, and a softmax head for images.

    Reads the sections `baselines`, `finetune` and `cross_validation` of params.yaml, and
    train.class_weight. Writes their test predictions to data/stages/baselines.
    """
    _run("baselines")


def evaluate() -> None:
    """Score every model on the test rows, and test the RBF against each baseline.

    Reads the section `cross_validation` of params.yaml. Writes reports/metrics.json, and
    reports/summary.json and reports/plots for `dvc metrics show` and `dvc plots show`.
    """
    _run("evaluate")


def report() -> None:
    """Write the report, and log the whole experiment to MLflow as one run.

    Writes reports/index.html and reports/figures. Logs to mlflow.db, or to the server in
    MLFLOW_TRACKING_URI, under the name that `experiment` has in params.yaml. For rows in time
    order it also fits models/final on all rows, unless that is up to date.
    """
    _run("report")


def _run(stage: str) -> None:
    run_stage(stage, *_here())


def _here() -> tuple[Workspace, Params]:
    workspace = Workspace.find()
    return workspace, load_params(workspace.params_file)


_STAGES = fetch, prepare, embed, cluster, train, baselines, evaluate, report
COMMANDS = {
    "From data to a model": (fit,),
    "Workspace": (init, refit, ui),
    "Stages, in the order that `dvc repro` runs them": _STAGES,
}

"""The command that writes a model in a form for use elsewhere."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rbflow.cli.arguments import ModelFolder, check_output, open_model
from rbflow.errors import RBFlowError

if TYPE_CHECKING:
    from rbflow.model.fitted import Model


def register(app: typer.Typer) -> None:
    app.command(rich_help_panel="Using a model")(export)


def export(
    model: ModelFolder,
    out: Annotated[
        Path,
        typer.Option("--out", "-o", metavar="PATH", help="FILE.onnx, or else a folder."),
    ] = Path("model.onnx"),
    without_examples: Annotated[
        bool,
        typer.Option(
            "--without-examples",
            help="Write a model folder that leaves out the training rows and images.",
        ),
    ] = False,
    novelty: Annotated[
        bool, typer.Option("--novelty", help="Add an ONNX output with the novelty score.")
    ] = False,
    mlflow: Annotated[
        bool, typer.Option("--mlflow", help="Write a folder for `mlflow models serve`.")
    ] = False,
) -> None:
    """Write the model as ONNX, for MLflow's server, or as a copy without its training examples."""
    onnx = out.suffix.lower() == ".onnx"
    if mlflow and onnx:
        raise RBFlowError("--mlflow writes a folder. Name it with --out, such as --out served.")
    if onnx or not (mlflow or without_examples):
        check_output(out, model, ".onnx")
        from rbflow.export import export_onnx

        loaded = open_model(model, "cpu")
        usage = export_onnx(loaded, out, novelty)
        print(f"Wrote {out}.\n{usage}")
        _note_what_remains(loaded, novelty)
        return
    if out.resolve().is_relative_to(model.resolve()):
        raise RBFlowError(f"--out {out} is the model itself, or inside it. Name another folder.")
    loaded = open_model(model).without_examples() if without_examples else open_model(model)
    if mlflow:
        from rbflow.pipeline.pyfunc import export_model

        export_model(loaded, out)
        command = f"mlflow models serve -m {shlex.quote(str(out))} --env-manager local -p 5001"
        print(f"Wrote {out}. Serve it with:\n{command}")
    else:
        from rbflow.storage import save_model

        save_model(loaded, out)
        print(f"Wrote {out}, a copy without the training examples.")
    if without_examples:
        _note_what_remains(loaded, novelty)


def _note_what_remains(loaded: "Model", novelty: bool) -> None:
    support = loaded.summary.support
    if novelty:
        typer.echo(
            "Note: novelty is measured from cluster centers, some of which may be training rows.",
            err=True,
        )
    if loaded.network.kind == "exemplar":
        typer.echo(
            "Note: the centers are training rows. This holds them only as embeddings, from which "
            "much of a row can be worked out, so it is not anonymous.",
            err=True,
        )
    elif lone := int((support == 1).sum()):
        typer.echo(
            f"Note: a center of just one training example may be a copy of it. This model has "
            f"{lone:,} such among its {len(support):,}. If that matters, train with fewer centers.",
            err=True,
        )

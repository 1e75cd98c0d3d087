"""The command that writes a model in a form for use elsewhere."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from rbflow.cli.arguments import Force, ModelFolder, open_model
from rbflow.cli.outputs import output, replacing
from rbflow.errors import RBFlowError


def export(
    model: ModelFolder,
    out: Annotated[
        Path,
        typer.Option("--out", "-o", metavar="PATH", help="FILE.onnx, or else a folder."),
    ] = Path("model.onnx"),
    without_examples: Annotated[
        bool,
        typer.Option(
            "--without-examples", help="Write a model folder without the training rows or images."
        ),
    ] = False,
    novelty: Annotated[
        bool, typer.Option("--novelty", help="Add an ONNX output with the novelty score.")
    ] = False,
    mlflow: Annotated[
        bool, typer.Option("--mlflow", help="Write a folder for `mlflow models serve`.")
    ] = False,
    include_rows: Annotated[
        bool,
        typer.Option("--include-rows", help="Write ONNX even if the centers are training rows."),
    ] = False,
    force: Force = False,
) -> None:
    """Write the model as ONNX, for MLflow's server, or as a copy without its training examples."""
    onnx = out.suffix.lower() == ".onnx"
    if mlflow and onnx:
        raise RBFlowError("--mlflow writes a folder. Name it with --out, such as --out served.")
    if include_rows and (without_examples or not onnx):
        raise RBFlowError("--include-rows is for an ONNX file, and not with --without-examples.")
    if out.resolve().is_relative_to(model.resolve()):
        raise RBFlowError(f"--out {out} is the model itself, or inside it. Name another folder.")
    if onnx or not (mlflow or without_examples):
        from rbflow.export import export_onnx

        with output(out, force, model, ".onnx") as out:
            loaded = open_model(model, "cpu")
            print(export_onnx(loaded, out, novelty, include_rows=include_rows))
    else:
        from rbflow.storage import save_model

        with replacing(out, force):
            loaded = open_model(model).without_examples() if without_examples else open_model(model)
            if mlflow:
                from rbflow.pipeline.pyfunc import export_model

                export_model(loaded, out)
                serve = f"mlflow models serve -m {shlex.quote(str(out))} --env-manager local"
                print(f"Wrote {out}. Serve it with:\n{serve} -p 5001")
            else:
                save_model(loaded, out)
                print(f"Wrote {out}, a copy without the training examples.")
    if loaded.network.kind == "exemplar" and (onnx or without_examples):
        typer.echo(
            "Note: the centers are training rows. This holds them only as embeddings, from which "
            "much of a row can be worked out, so it is not anonymous.",
            err=True,
        )


COMMANDS = {"Using a model": (export,)}

"""The arguments and options that the commands on a model share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rbflow.errors import RBFlowError
from rbflow.pipeline.workspace.params import Params

if TYPE_CHECKING:
    from rbflow.model.fitted import Model

ModelFolder = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A saved model's folder, such as models/rbf.")
]
Input = Annotated[
    Path,
    typer.Argument(
        metavar="INPUT", help="A table, an image, a folder of images or a table of their paths."
    ),
]
Reading = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        "-S",
        metavar="data.KEY=VALUE",
        help="How to read a table, as in params.yaml: separator, decimal, header, encoding, "
        "sheet, date_order or missing.",
    ),
]
Rows = Annotated[
    list[int] | None,
    typer.Option(
        "--row",
        min=1,
        metavar="N",
        help="A table's row, numbered as in a spreadsheet, where the header is row 1. Can be "
        "repeated. The default is the first five rows or images.",
    ),
]
Count = Annotated[int, typer.Option("--count", "-k", min=1, metavar="N", help="How many to list.")]
Page = Annotated[
    Path | None,
    typer.Option("--out", "-o", metavar="FILE.html", help="Also draw the answer as a page."),
]
Listing = Annotated[
    Path | None,
    typer.Option(
        "--out", "-o", metavar="FILE", help="Also save the list, as a .csv table or an .html page."
    ),
]
Csv = Annotated[
    Path | None,
    typer.Option("--out", "-o", metavar="FILE.csv", help="The default is standard output."),
]
Force = Annotated[
    bool, typer.Option("--force", help="Let --out replace what may not be possible to make again.")
]
Ids = Annotated[
    list[str] | None,
    typer.Option("--id", metavar="COLUMN", help="Copy this column across. Can be repeated."),
]
Target = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The default is the target's name in training.")
]
Names = Annotated[
    list[str] | None,
    typer.Option(
        "--id",
        metavar="COLUMN[=VALUE]",
        help="Name each row by this column and, with a value, choose the rows that have it. Can "
        "be repeated.",
    ),
]
Threshold = Annotated[
    float | None,
    typer.Option(
        min=0, max=1, metavar="P", help="For two classes: say --positive from this probability."
    ),
]
Positive = Annotated[
    str | None,
    typer.Option(metavar="CLASS", help="The class for --threshold. The default is the second."),
]
CostsText = Annotated[
    str | None,
    typer.Option(
        "--costs",
        metavar="COSTS",
        help="Answer at the least expected cost: that of missing a class, as in bad=5,good=1; of "
        "each mistake, as in '{bad: {good: 5}}'; or for a number, as in under=3,over=1.",
    ),
]


def parse_costs(text: str | None) -> Any:
    from ruamel.yaml import YAML, YAMLError

    if text is None:
        return None
    mapping = (
        text if text.lstrip()[:1] in "{[" else "{" + re.sub(r"=(?=\s*[-.\d])", ": ", text) + "}"
    )
    try:
        return YAML(typ="safe", pure=True).load(mapping)
    except YAMLError:
        raise RBFlowError(f"--costs takes pairs such as bad=5,good=1; got {text!r}.") from None


def open_model(folder: Path, device: str = "auto") -> "Model":
    from rbflow.storage import load_model

    return load_model(folder, device=device)


def workspace_of(model: Path) -> Path | None:
    """The folder of `rbflow fit` or `dvc repro` whose evaluated model this is, if there is one."""
    for place in model.absolute(), model.resolve():  # models/ may be a link to another disk.
        if place.parts[-2:] == ("models", "rbf") and (place.parents[1] / "params.yaml").is_file():
            return place.parents[1].resolve()
    return None


def cache_of(model: Path) -> Path | None:
    """The cache of the workspace that holds this model, such as its models/rbf or models/final."""
    cache = model.resolve().parent.parent / ".rbflow"
    return cache if cache.is_dir() else None


@contextmanager
def naming_options(section: str = "", own: dict[str, str] | None = None) -> Iterator[None]:
    """Errors name keys of params.yaml. Say how to give the first: by its `own` option, or --set."""
    try:
        yield
    except RBFlowError as error:
        first, newline, rest = str(error).replace(" in params.yaml", "").partition("\n")
        known = [key for key in Params().flat() if key.startswith(section)]
        named = [key for key in re.findall(r"\w+\.\w+", first) if key in known]
        if named and "--set" not in first and not first.startswith(named[0]):
            first += f" Here, that is {(own or {}).get(named[0], f'--set {named[0]}=VALUE')}."
        raise type(error)(first + newline + rest) from None

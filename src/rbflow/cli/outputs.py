"""What --out replaces without --force: only an output that a command can make again.

No file shows whether a person has corrected it, so each output leaves a receipt with its hash, in
the user's folder of settings. A file that has no receipt there is judged by what it holds.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import typer

from rbflow.atomic import atomic_file, check_writable
from rbflow.cli.arguments import naming_options
from rbflow.errors import RBFlowError

Out = TypeVar("Out", Path, Path | None)

_SIGNATURES = {".html": b" rbflow</title>", ".onnx": b"\x12\x06rbflow"}  # Others are plots.
_LIST_OF_EXAMPLES = re.compile(rb"(input,)?example,label\b")  # People correct these in place.


@contextmanager
def output(out: Out, force: bool, source: Path, *suffixes: str) -> Iterator[Out]:
    """Around a command that may write the file `out`. It must write to the path that it gets."""
    if out and (out.is_dir() or out.suffix.lower() not in suffixes):
        raise RBFlowError(f"--out must name a {' or '.join(suffixes)} file; got {out}.")
    if out and out.exists() and source.exists() and out.samefile(source):
        raise RBFlowError(f"--out {out} would overwrite the input. Name another file.")
    with naming_options("data."):
        if out is None:
            yield out
            return
        with replacing(out, force) as path:
            yield path
    typer.echo(f"Wrote {out}.", err=True)


@contextmanager
def replacing(out: Path, force: bool) -> Iterator[Path]:
    check_writable(out)
    name = hashlib.sha256(bytes(out.resolve())).hexdigest()
    receipt = Path(typer.get_app_dir("rbflow"), "outputs", name)
    if force or not any(file.stat().st_size for file in _files(out)):
        yield out
    elif receipt.is_file():
        _require(receipt.read_bytes() == _digest(out), out, "has changed since rbflow wrote it")
        yield out
    elif out.is_dir():
        check_no_edited_model(out)
        yield out
    elif (suffix := out.suffix.lower()) == ".csv":
        _require(not _LIST_OF_EXAMPLES.match(_header(out)), out, "may hold corrected labels")
        with atomic_file(out) as scratch:
            yield scratch
            _require(_header(scratch) == _header(out), out, "is another table than this one")
    else:
        _require(
            _SIGNATURES.get(suffix, b"Matplotlib") in out.read_bytes(), out, "is not an output"
        )
        yield out
    with suppress(OSError):  # A home folder may be read-only.
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.write_bytes(_digest(out))


def check_no_edited_model(folder: Path) -> None:
    from rbflow.storage import is_edited

    for examples in folder.rglob("examples.safetensors"):  # Without them, it is only a copy.
        _require(not is_edited(examples.parent), folder, "holds an edited model")


def _require(replaceable: bool, out: Path, objection: str) -> None:
    if not replaceable:
        raise RBFlowError(
            f"{out} {objection}, and would be lost. Give another --out, or add --force to "
            "replace it."
        )


def _header(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.readline().strip()


def _files(out: Path) -> Iterator[Path]:
    return filter(Path.is_file, out.rglob("*") if out.is_dir() else [out])


def _digest(out: Path) -> bytes:
    digest = hashlib.sha256()
    for file in sorted(_files(out)):
        with file.open("rb") as stream:
            digest.update(hashlib.file_digest(stream, "sha256").digest())
    return digest.digest()

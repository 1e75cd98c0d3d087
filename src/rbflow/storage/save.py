"""Writing a model's folder, and what it may replace."""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from rbflow import __version__
from rbflow.atomic import atomic_folder, current_folder
from rbflow.errors import RBFlowError
from rbflow.model.examples import Examples
from rbflow.model.fitted import Model
from rbflow.nn.devices import to_tensor
from rbflow.storage.files import FILES, FORMAT, checksums


def save_model(model: Model, folder: str | os.PathLike[str]) -> None:
    """Write the folder whole, in place of nothing or of another model."""
    check_replaceable(Path(folder))
    detector = asdict(model.detector)
    references = detector.pop("reference_rows")
    weights = {
        "network": model.network.state_dict(),
        "head": vars(model.summary),
        "novelty": {
            name: detector.pop(name) for name in ("landmarks", "bounds", "fisher", "limits")
        },
        "conformal": vars(model.conformal) if model.conformal else {},
        "costs": vars(model.costs) if model.costs else {},
        "columns": {"importances": model.importances},
        "profile": vars(model.profile) if model.profile else {},
        "encoder": model.encoder.tensors(),
        **{f"outlook{at}": vars(one.conformal) for at, one in enumerate(model.outlooks)},
    }
    description = {
        "format": FORMAT,
        "rbflow": __version__,
        "kind": model.encoder.kind,
        "task": model.task.name,
        "target": model.target,
        **model.task.to_dict(),
        "has_examples": model.has_examples,
        "network_kind": model.network.kind,
        "network": model.network.config,
        "novelty": detector,
        "encoder": model.encoder.to_dict(),
        "structure": asdict(model.structure),
        "outlooks": [one.facts for one in model.outlooks],
        **vars(model.provenance),
    }
    with atomic_folder(folder) as scratch:
        (scratch / "model.json").touch()
        _write_tensors(scratch / "weights.safetensors", weights)
        if examples := model.stored_examples:
            _write_examples(scratch, examples, references)
        description = json.loads(_as_json(description))
        description["sha256"] = checksums(scratch, description)
        _write_json(scratch / "model.json", description, indent=1)


def _write_examples(folder: Path, examples: Examples, references: Any) -> None:
    """A column of text is stored as codes into a list of its distinct cells."""
    rows = dict(vars(examples))
    texts = {name: rows.pop(name) for name in ("names", "indices_used", "by_ensemble")}
    pictures = {i: np.frombuffer(jpeg, "u1") for i, jpeg in rows.pop("pictures").items()}
    groups = {"rows": rows, "novelty": {"rows": references}, "pictures": pictures, "cells": {}}
    if (cells := rows.pop("cells")) is not None:
        texts["cells"] = dict.fromkeys(cells)
        for place, (name, column) in enumerate(cells.items()):
            values = column.to_numpy()
            if values.dtype.kind != "f":
                codes, texts["cells"][name] = pd.factorize(values)
                values = codes.astype(np.int32)
            groups["cells"][place] = values
    _write_tensors(folder / "examples.safetensors", groups)
    _write_json(folder / "examples.json", texts)


def check_replaceable(folder: Path, parts: Iterable[str] = FILES) -> None:
    if folder.is_file():
        raise RBFlowError(f"{folder} is a file, and a model is a folder. Choose another path.")
    others = sorted({path.name for path in folder.glob("*")} - {*parts, ".DS_Store"})
    if others:
        raise RBFlowError(
            f"{folder} holds {others[0]!r}, which would be lost. Choose a new or empty folder."
        )


def model_digest(folder: Path) -> str | None:
    file = current_folder(folder) / FILES[0]  # It holds the checksums of the other files.
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None


def is_edited(folder: Path) -> bool:
    with suppress(OSError, ValueError, AttributeError):  # A damaged model may be replaced.
        return bool(json.loads((current_folder(folder) / FILES[0]).read_bytes()).get("chosen_on"))
    return False


def check_unedited(folder: Path) -> None:
    """Training from the data again would lose the edits, which only the model holds."""
    if is_edited(folder):
        raise RBFlowError(
            f"The model in {folder} was edited, and training again would lose the edits. Move that "
            "folder elsewhere, or delete it."
        )


def _as_json(value: Any, indent: int | None = None) -> str:
    def plain(item: Any) -> Any:
        return item.tolist() if isinstance(item, np.generic | np.ndarray) else str(item)

    return json.dumps(value, indent=indent, default=plain)


def _write_json(file: Path, value: Any, indent: int | None = None) -> None:
    file.write_text(_as_json(value, indent) + "\n", encoding="utf-8")


def _write_tensors(file: Path, groups: dict[str, Any]) -> None:
    tensors = {
        f"{group}.{name}": part.cpu().clone() if isinstance(part, Tensor) else to_tensor(part)
        for group, parts in groups.items()
        for name, part in parts.items()
        if part is not None
    }
    try:
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, file)
    except SafetensorError as error:  # such as a full disk
        raise OSError(f"Cannot write the model's {file.name}: {error}") from error
    file.chmod(file.with_name("model.json").stat().st_mode)  # safetensors ignores the umask

"""A model as a folder of JSON and safetensors. Loading runs no code from it.

model.json            the format's version, labels, preprocessing, the network's shape, checksums
weights.safetensors   the network, what it knows of each center, the held-out scores, a CNN
examples.safetensors  each training row's features and label, and thumbnails  (optional)
examples.json         each training row's name and rare categories             (optional)
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from rbflow import __version__
from rbflow.atomic import atomic_folder, current_folder
from rbflow.data.features import encoder_type
from rbflow.errors import RBFlowError, naming_exhaustion
from rbflow.model.conformal import CONFORMAL, Sets
from rbflow.model.costs import Costs
from rbflow.model.examples import Examples
from rbflow.model.fitted import Model, Provenance
from rbflow.model.novelty import Novelty
from rbflow.model.profile import Profile
from rbflow.model.summary import Summary
from rbflow.nn.devices import resolve_device, to_tensor
from rbflow.nn.exemplar.network import ExemplarNetwork
from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.modes import standard_modes
from rbflow.storage.old_columns import upgrade_columns
from rbflow.storage.old_tasks import upgrade_task
from rbflow.tasks import TASKS

# Format 2 added angular layers. Format 3 added regression, exemplar networks and conformal scores.
# Format 4 added checksums, costs, durations, groups, importances, the profile for drift, and what
# edits need.
FORMAT = 5
NETWORKS = {network.kind: network for network in (RBFNetwork, ExemplarNetwork)}
FILES = ("model.json", "weights.safetensors", "examples.safetensors", "examples.json")
_ROW_ARRAYS = (
    "features",
    "labels",
    "doubt",
    "suggested",
    "center_rows",
    "positions",
    "groups",
    "weights",
)


def save_model(model: Model, folder: str | os.PathLike[str]) -> None:
    """Write the folder whole, in place of nothing or of another model."""
    check_replaceable(Path(folder))
    detector = asdict(model.detector)
    references = detector.pop("reference_rows")
    weights = {
        "network": model.network.state_dict(),
        "head": vars(model.summary),
        "novelty": {name: detector.pop(name) for name in ("landmarks", "bounds", "fisher")},
        "conformal": vars(model.conformal) if model.conformal else {},
        "costs": vars(model.costs) if model.costs else {},
        "columns": {"importances": model.importances},
        "profile": vars(model.profile) if model.profile else {},
        "encoder": model.encoder.tensors(),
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
        **vars(model.provenance),
    }
    with atomic_folder(folder) as scratch:
        (scratch / "model.json").touch()
        _write_tensors(scratch / "weights.safetensors", weights)
        if examples := model.stored_examples:
            groups = {
                "rows": {name: getattr(examples, name) for name in _ROW_ARRAYS},
                "novelty": {"rows": references},
                "pictures": {i: np.frombuffer(jpeg, "u1") for i, jpeg in examples.pictures.items()},
            }
            _write_tensors(scratch / "examples.safetensors", groups)
            _write_json(scratch / "examples.json", _texts(examples))
        description = json.loads(_as_json(description))
        others = [name for name in FILES[1:] if (scratch / name).exists()]
        description["sha256"] = {name: _digest(scratch / name) for name in others}
        description["sha256"]["model.json"] = _own_digest(description)
        _write_json(scratch / "model.json", description, indent=1)


@standard_modes()
def load_model(
    folder: str | os.PathLike[str], backbone: nn.Module | None = None, device: str = "auto"
) -> Model:
    """`backbone` is needed only where the model was trained on the user's own module."""
    path = Path(folder)
    while True:
        before = _version(path)
        try:
            return _open(path, backbone, device)
        except RBFlowError:
            if _version(path) == before:  # Or else a save has just replaced it.
                raise


def _version(path: Path) -> tuple[Path, int] | None:
    with suppress(OSError):
        return (found := current_folder(path)), found.stat().st_ino
    return None


def _open(path: Path, backbone: nn.Module | None, device: str) -> Model:
    folder = current_folder(path)
    if not any((folder / name).is_file() for name in FILES):
        state = "holds no model.json" if folder.exists() else "does not exist"
        inner = path / "models" / "rbf"
        example = inner if inner.is_dir() else "models/rbf"
        raise RBFlowError(f"{path} {state}. Give the folder of a model, such as {example}.")
    try:
        with naming_exhaustion():
            return _read(folder, backbone, device)
    except (RBFlowError, MemoryError, PermissionError):
        raise
    except Exception as error:  # A damaged file can make any library fail in any way.
        cause = " ".join(str(error).split())[:200]
        cause = cause if type(error) is ValueError else f"{type(error).__name__}: {cause}"
        raise RBFlowError(
            f"The model in {path} is cut off or damaged ({cause}). Copy or train it again."
        ) from error


def _read(folder: Path, backbone: nn.Module | None, device: str) -> Model:
    stored = json.loads((folder / "model.json").read_bytes())
    if stored["format"] > FORMAT:
        raise RBFlowError(
            f"The model in {folder} has format {stored['format']}, and rbflow {__version__} reads "
            f"up to format {FORMAT}. Upgrade rbflow."
        )
    if stored["format"] > 3 or "sha256" in stored:
        for name in FILES if stored["has_examples"] else FILES[:2]:
            digest = _own_digest(stored) if name == "model.json" else _digest(folder / name)
            if digest != stored["sha256"][name]:
                raise ValueError(f"{name} does not match its checksum")
    weights = _read_tensors(folder / "weights.safetensors")
    if stored["format"] < 5:
        upgrade_columns(stored, weights)
        upgrade_task(stored, weights)
    with torch.random.fork_rng(devices=[]):
        network = NETWORKS[stored.get("network_kind", "layered")](**stored["network"]).double()
    network.load_state_dict(weights["network"])
    examples, references = None, None
    if stored["has_examples"]:
        groups = _read_tensors(folder / "examples.safetensors")
        references = groups["novelty"]["rows"].numpy()
        texts = json.loads((folder / "examples.json").read_bytes())
        examples = Examples(
            **_arrays(groups["rows"]),
            **_from_texts(texts, len(groups["rows"]["labels"])),
            pictures={int(i): t.numpy().tobytes() for i, t in groups.get("pictures", {}).items()},
        )
    task = TASKS[stored.get("task", "classification")].from_dict(stored)
    conformal = None
    if "conformal" in weights:
        conformal = CONFORMAL[task.name](**_arrays(weights["conformal"]))
    elif examples and stored["format"] < 3 and stored["parameters"].get("calibrate", True):
        held = np.isfinite(examples.doubt)  # The doubts are the same scores.
        conformal = Sets(examples.doubt[held], examples.labels[held]) if held.any() else None
    novelty = {"heeds_cells": False} | stored["novelty"]
    context = {"tensors": weights.get("encoder"), "backbone": backbone, "device": device}
    model = Model(
        encoder_type(stored["kind"]).from_dict(stored["encoder"], **context),
        task,
        network.to(resolve_device(device)).eval().requires_grad_(False),
        Summary(**_arrays(weights["head"])),
        Novelty(**_arrays(weights["novelty"]), reference_rows=references, **novelty),
        examples,
        Provenance(
            **{part.name: stored[part.name] for part in fields(Provenance) if part.name in stored}
        ),
        stored["target"],
        conformal,
        Costs(**_arrays(weights["costs"])) if "costs" in weights else None,
        _arrays(weights.get("columns", {})).get("importances"),
        Profile(**_arrays(weights["profile"])) if "profile" in weights else None,
    )
    _check_agreement(model)
    return model


def _texts(examples: Examples) -> dict[str, Any]:
    """Few cells are rare, so each is stored under its row."""
    pooled = () if examples.pooled is None else examples.pooled.items()
    plain = "names", "center_cells", "indices_used", "panel"
    texts = {name: getattr(examples, name) for name in plain}
    return texts | {"pooled": {name: cells.dropna().to_dict() for name, cells in pooled}}


def _from_texts(texts: dict[str, Any], rows: int) -> dict[str, Any]:
    names, pooled = texts["names"], None
    if names is not None:  # Added examples may be named otherwise than the first ones.
        names = np.array(names, object if len(set(map(type, names))) > 1 else None)
    if texts.get("pooled"):
        pooled = pd.DataFrame(texts["pooled"]).rename(index=int).reindex(range(rows))
    return texts | {"names": names, "pooled": pooled}


def _check_agreement(model: Model) -> None:
    """What can be checked of the formats that have no checksums."""
    features, examples = model.summary.mean_features, model.stored_examples
    outputs = model.outputs(features[None].astype(np.float32))
    counts = {
        "features": {model.encoder.n_features, len(features), model.detector.landmarks.shape[1]},
        "outputs": {model.task.n_outputs, outputs.shape[1]},
        "centers": {len(model.network.points), len(model.summary.support)},
    }
    if examples:
        parts = examples.features, examples.labels, examples.doubt, examples.names
        counts["examples"] = {len(part) for part in parts if part is not None}
    for name, found in counts.items():
        if len(found) > 1:
            raise ValueError(f"its files disagree on the number of {name}")
    if not np.isfinite(outputs).all():
        raise ValueError("its weights are not finite")


def _digest(file: Path) -> str:
    if file.suffix == ".json":  # git may change how its one line ends.
        return hashlib.sha256(file.read_bytes().strip()).hexdigest()
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _own_digest(description: dict[str, Any]) -> str:
    """Of the values in model.json, however they are laid out, but for this digest itself."""
    others = description["sha256"] | {"model.json": ""}
    return hashlib.sha256(
        json.dumps(description | {"sha256": others}, sort_keys=True).encode()
    ).hexdigest()


def _arrays(tensors: dict[str, Tensor]) -> dict[str, Any]:
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def check_replaceable(folder: Path, parts: Iterable[str] = FILES) -> None:
    if folder.is_file():
        raise RBFlowError(f"{folder} is a file, and a model is a folder. Choose another path.")
    others = sorted({path.name for path in folder.glob("*")} - {*parts, ".DS_Store"})
    if others:
        raise RBFlowError(
            f"{folder} holds {others[0]!r}, which would be lost. Choose a new or empty folder."
        )


def check_unedited(folder: Path) -> None:
    """Training from the data again would lose the edits, which only the model holds."""
    edited = False
    with suppress(OSError, ValueError, AttributeError):  # A damaged model may be replaced.
        edited = json.loads((current_folder(folder) / "model.json").read_bytes()).get("chosen_on")
    if edited:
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


def _read_tensors(file: Path) -> dict[str, dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in load_file(file).items():
        group, _, name = key.partition(".")
        # A copy, so that the file is not held open and can be replaced on any system.
        groups.setdefault(group, {})[name] = tensor.clone()
    return groups

"""Opening a model's folder."""

import json
import os
from contextlib import suppress
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from rbflow import __version__
from rbflow.atomic import current_folder
from rbflow.data.features import encoder_type
from rbflow.data.structure import Structure
from rbflow.errors import RBFlowError, naming_exhaustion
from rbflow.model.conformal import Intervals, Sets
from rbflow.model.costs import Costs
from rbflow.model.examples import Examples
from rbflow.model.fitted import Model, Provenance
from rbflow.model.novelty import Novelty
from rbflow.model.outlooks import Outlook
from rbflow.model.profile import Profile
from rbflow.model.summary import Summary
from rbflow.nn.devices import resolve_device
from rbflow.nn.exemplar.network import ExemplarNetwork
from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.modes import standard_modes
from rbflow.storage.files import FILES, FORMAT, checksums
from rbflow.storage.migrations import has_checksums, upgrade
from rbflow.tasks import TASKS

NETWORKS = {network.kind: network for network in (RBFNetwork, ExemplarNetwork)}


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
        if path.parts[:1] in (("models:",), ("runs:",)):
            raise RBFlowError(
                f"{path} is an address in MLflow, which only `rbflow compare` and MLflow itself "
                "open. Give the folder of the model, such as models/final."
            )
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
    for name, digest in checksums(folder, stored).items() if has_checksums(stored) else ():
        if digest != stored["sha256"][name]:
            raise ValueError(f"{name} does not match its checksum")
    weights = _read_tensors(folder / "weights.safetensors")
    rows = _read_examples(folder) if stored["has_examples"] else {}
    upgrade(stored, weights, rows)
    with torch.random.fork_rng(devices=[]):
        network = NETWORKS[stored["network_kind"]](**stored["network"]).double()
    network.load_state_dict(weights["network"])
    task, references = TASKS[stored["task"]].from_dict(stored), rows.pop("references", None)
    context = {"tensors": weights.get("encoder"), "backbone": backbone, "device": device}
    encoder = encoder_type(stored["kind"]).from_dict(stored["encoder"], **context)

    def part(kind: Any, group: str) -> Any:
        return kind(**_arrays(weights[group])) if group in weights else None

    conformal = Sets if task.has_classes else Intervals
    outlooks = enumerate(stored["outlooks"])
    model = Model(
        encoder,
        task,
        network.to(resolve_device(device)).eval().requires_grad_(False),
        Summary(**_arrays(weights["head"])),
        Novelty(**_arrays(weights["novelty"]), reference_rows=references, **stored["novelty"]),
        Examples(**rows) if rows else None,
        Provenance(**{one.name: stored[one.name] for one in fields(Provenance)}),
        stored["target"],
        part(conformal, "conformal"),
        part(Costs, "costs"),
        _arrays(weights.get("columns", {})).get("importances"),
        part(Profile, "profile"),
        Structure(**stored["structure"]),
        [Outlook(**one, conformal=part(conformal, f"outlook{at}")) for at, one in outlooks],
    )
    _check_agreement(model)
    return model


def _read_examples(folder: Path) -> dict[str, Any]:
    groups = _read_tensors(folder / "examples.safetensors")
    rows = json.loads((folder / "examples.json").read_bytes()) | _arrays(groups["rows"])
    if (names := rows["names"]) is not None:  # Added ones may be of another type than the first.
        rows["names"] = np.array(names, object if len(set(map(type, names))) > 1 else None)
    if "cells" in rows:
        for place, (name, texts) in enumerate(rows["cells"].items()):
            values = groups["cells"][str(place)].numpy()
            values = values if texts is None else np.array(texts, object)[values]
            rows["cells"][name] = pd.Series(values, dtype=values.dtype)
        rows["cells"] = pd.DataFrame(rows["cells"])
    pictures = {int(i): jpeg.numpy().tobytes() for i, jpeg in groups.get("pictures", {}).items()}
    return rows | {"pictures": pictures, "references": groups["novelty"]["rows"].numpy()}


def _check_agreement(model: Model) -> None:
    """What can be checked without checksums."""
    features, examples = model.summary.mean_features, model.stored_examples
    outputs = model.outputs(features[None].astype(np.float32))
    counts = {
        "features": {model.encoder.n_features, len(features), model.detector.landmarks.shape[1]},
        "outputs": {model.task.n_outputs, outputs.shape[1]},
        "centers": {len(model.network.points), len(model.summary.support)},
    }
    if examples:
        parts = examples.features, examples.labels, examples.label_scores, examples.names
        counts["examples"] = {len(part) for part in parts if part is not None}
    for name, found in counts.items():
        if len(found) > 1:
            raise ValueError(f"its files disagree on the number of {name}")
    if not np.isfinite(outputs).all():
        raise ValueError("its weights are not finite")


def _arrays(tensors: dict[str, Tensor]) -> dict[str, Any]:
    return {name: tensor.numpy() for name, tensor in tensors.items()}


def _read_tensors(file: Path) -> dict[str, dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = {}
    for key, tensor in load_file(file).items():
        group, _, name = key.partition(".")
        # A copy, so that the file is not held open and can be replaced on any system.
        groups.setdefault(group, {})[name] = tensor.clone()
    return groups

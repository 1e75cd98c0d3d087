"""Brings the task of formats 1 to 4 up to format 5, in place."""

from math import inf
from typing import Any

import torch


def upgrade_task(stored: dict[str, Any], weights: dict[str, Any]) -> None:
    """`stored` is model.json, and `weights` holds the groups of weights.safetensors."""
    stored["loss"] = {"name": "cross_entropy"}
    if numbers := stored.pop("numbers", None):  # These predictions had no limit.
        scale = {name: numbers[name] for name in ("origin", "unit")}
        stored.update(numbers, loss={"name": "squared_error", **scale})
        if conformal := weights.get("conformal"):  # Errors were taken to be symmetric.
            scores = conformal["scores"]
            conformal["errors"] = torch.cat([-scores.flip(0), scores])
            conformal["ends"] = torch.tensor([-inf if numbers["signed"] else 0, inf])

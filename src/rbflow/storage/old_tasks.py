"""Brings the task of formats 1 to 4 up to format 5, in place."""

from typing import Any


def upgrade_task(stored: dict[str, Any], weights: dict[str, Any]) -> None:
    """`stored` is model.json, and `weights` holds the groups of weights.safetensors."""

"""Brings the columns of formats 1 to 4 up to format 5, in place."""

from ast import literal_eval
from dataclasses import asdict
from typing import Any

from rbflow.data.columns.categories import vocabulary


def upgrade_columns(stored: dict[str, Any], weights: dict[str, Any]) -> None:
    """`stored` is model.json, and `weights` holds the groups of weights.safetensors."""
    if stored["kind"] != "table":
        return
    encoder, asked, head = stored["encoder"], stored["parameters"], weights["head"]
    kept = asked.get("keep") or []
    encoder.update(
        scaling=asked.get("scaling", "auto"), kept=[kept] if isinstance(kept, str) else kept
    )
    totals, start = (head["mean_features"] * head["support"].sum()).round().tolist(), 0
    for column in encoder["columns"]:
        if "detail" in column:
            column["reason"] = reason = column.pop("detail")
            if (value := reason.partition("always ")[2]) not in ("", "empty"):
                column["value"] = literal_eval(value)
        elif "scale" in column:
            column.update(missing_count=column.pop("gaps"), missing_codes=column.pop("codes", []))
            start += 1 + bool(column["missing_count"])
        elif "rare" in column:
            # The names stay in `categories` until the model is saved, for the examples' cells.
            own, rare = column["categories"], column.pop("rare")
            rows = dict(zip(own, totals[start:], strict=False)) | dict.fromkeys(rare, 0)
            start += len(own) + bool(rare)
            slots = {name: slot for slot, name in enumerate(own)} | dict.fromkeys(rare, len(own))
            column.update(pooled=len(rare), vocabulary=asdict(vocabulary(slots, rows)))

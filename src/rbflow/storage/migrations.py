"""Brings what an earlier release stored up to the present format. No other module knows of those.

Format 2 added angular layers. Format 3 added regression, exemplar networks and conformal scores.
Format 4 added checksums, costs, durations, groups, importances, the profile for drift, and what
edits need. Format 5 added the examples' cells, and hashes the names of rare categories.
Format 6 added columns of text, images and many categories, and the cycles of dates.
Format 7 added the structure of the rows, outlooks, direct terms, losses and skewed intervals.
"""

from ast import literal_eval
from dataclasses import asdict
from math import inf
from typing import Any

import numpy as np
import pandas as pd
import torch

from rbflow.data.columns.spellings import Vocabulary
from rbflow.data.encoder import TableEncoder
from rbflow.model.privacy import CROWD

Parts = dict[str, Any]


def has_checksums(stored: Parts) -> bool:
    return stored["format"] > 3 or "sha256" in stored


def upgrade(stored: Parts, weights: Parts, rows: Parts) -> None:
    """Change, in place, model.json, the groups of weights, and the fields of any examples."""
    steps = {3: _to_format_3, 4: _to_format_4, 5: _to_format_5, 6: _to_format_6, 7: _to_format_7}
    for version, step in steps.items():
        if stored["format"] < version:
            step(stored, weights, rows)
    if rows and stored["format"] < 5:
        _recover_cells(stored, rows)


def _to_format_3(stored: Parts, weights: Parts, rows: Parts) -> None:
    stored.update(task="classification", network_kind="layered")
    held = np.isfinite(rows.get("doubt", []))
    if held.any() and stored["parameters"].get("calibrate", True):  # These are the same scores.
        scores, labels = (torch.from_numpy(rows[name][held]) for name in ("doubt", "labels"))
        weights["conformal"] = {"scores": scores, "labels": labels}


def _to_format_4(stored: Parts, weights: Parts, rows: Parts) -> None:
    tuned = stored["kind"] == "image" and "name" not in stored["recipe"]
    stored.update({"findings": [], "chosen_on": None, "fine_tuned": tuned} | stored)
    stored["novelty"].setdefault("heeds_cells", False)
    if stored["kind"] == "table":  # Two digits meant 1969 to 2068, as in POSIX.
        stored["encoder"]["spelling"].setdefault("last_year", 2068)


def _to_format_5(stored: Parts, weights: Parts, rows: Parts) -> None:
    if stored["kind"] == "table":
        _upgrade_columns(stored, weights)
    _upgrade_task(stored, weights)
    weights["head"]["baseline_activation"] = weights["head"].pop("resting_activation")
    if rows:
        rows.update(label_scores=rows.pop("doubt"), by_ensemble=rows.pop("panel", False))
    # Without the examples, any center that was never trained and stands for few may be one.
    as_placed = not (rows or stored["fine_tuned"] or stored["recipe"].get("refine"))
    stored["row_centers"] = int((weights["head"]["support"] < CROWD).sum()) * as_placed


def _to_format_6(stored: Parts, weights: Parts, rows: Parts) -> None:
    for column in stored["encoder"]["columns"] if stored["kind"] == "table" else ():
        if column["role"] == "text":  # It was set aside.
            column["role"] = "unused"
        elif column["role"] == "date":
            column.update(zone="UTC", gap=None)


def _to_format_7(stored: Parts, weights: Parts, rows: Parts) -> None:
    asked = stored["parameters"]
    structure = {"group": asked.get("group"), "ordered": bool(asked.get("ordered"))}
    stored.update(structure=structure, outlooks=[])
    if structure["ordered"] and not structure["group"]:  # These were stretches of time.
        rows.pop("groups", None)
    if stored["kind"] == "table":
        stored["encoder"].update(clocks=[], exposure=None, signs={})
    if "errors" in weights.get("conformal", {}):
        weights["conformal"]["sides"] = torch.tensor([-1.0, 1.0], dtype=torch.float64)


def _recover_cells(stored: Parts, rows: Parts) -> None:
    """Before format 5, the examples were stored only as features."""
    pooled, of_centers = rows.pop("pooled", None) or {}, rows.pop("center_cells", None)
    if stored["kind"] != "table":
        return
    encoder = TableEncoder.from_dict(stored["encoder"])
    if encoder.n_features != rows["features"].shape[1]:
        raise ValueError("its files disagree on the number of features")
    cells = encoder.cells_of(rows["features"])
    # The features pool rare categories, whose names were stored for all rows or the centers'.
    if of_centers and not pooled:
        pooled = pd.DataFrame(of_centers, rows["center_rows"]).to_dict()
    for name, texts in pooled.items():
        known = {int(row): text for row, text in texts.items() if isinstance(text, str)}
        cells.loc[list(known), name] = list(known.values())
    rows["cells"] = cells


def _upgrade_columns(stored: Parts, weights: Parts) -> None:
    encoder, asked, head = stored["encoder"], stored["parameters"], weights["head"]
    kept = asked.get("keep") or []
    encoder["kept"] = [kept] if isinstance(kept, str) else kept
    encoder["scaling"] = asked.get("scaling", "auto")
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
            own, rare = column["categories"], column.pop("rare")
            rows = dict(zip(own, totals[start:], strict=False)) | dict.fromkeys(rare, 0)
            start += len(own) + bool(rare)
            slots = {name: slot for slot, name in enumerate(own)} | dict.fromkeys(rare, len(own))
            column.update(pooled=len(rare), vocabulary=asdict(Vocabulary.of(slots, rows)))


def _upgrade_task(stored: Parts, weights: Parts) -> None:
    stored["loss"] = {"name": "cross_entropy"}
    if numbers := stored.pop("numbers", None):  # These predictions had no limit.
        scale = {name: numbers[name] for name in ("origin", "unit")}
        stored.update(numbers, loss={"name": "squared_error", **scale})
        if conformal := weights.get("conformal"):  # Errors were taken to be symmetric.
            scores = conformal["scores"]
            conformal["errors"] = torch.cat([-scores.flip(0), scores])
            conformal["ends"] = torch.tensor([-inf if numbers["signed"] else 0, inf])

"""The table that `rbflow predict` writes."""

import json
from collections import Counter
from collections.abc import Iterable
from itertools import starmap
from pathlib import Path
from typing import Any

import pandas as pd

from rbflow.cli.sources import Batch
from rbflow.cli.spreadsheet import write_csv
from rbflow.errors import RBFlowError
from rbflow.findings import report
from rbflow.inspection.display.wording import count
from rbflow.inspection.reasons import ReasonFinder
from rbflow.model.decisions import decide
from rbflow.model.fitted import Model


def digits_for(model: Model) -> int:
    """A probability needs few significant digits. A number may lie far from zero."""
    return 7 if model.task.has_classes else 12


def write_predictions(
    model: Model,
    batches: Iterable[Batch],
    out: Path | None,
    flag_novel: bool,
    reasons: int | None = None,
    label: str | None = None,
    **rules: Any,
) -> str:
    """Write a row for each input, and return a summary. `rules` are those of `decide`."""
    if label is not None and not reasons:
        raise RBFlowError("--label names the class that reasons speak of. Add --reasons 4.")
    finder = ReasonFinder(model, label) if reasons else None
    counts: Counter[str] = Counter()
    checks = model.input_checks()

    def decided(inputs: Any, ids: pd.DataFrame) -> pd.DataFrame:
        answers = decide(model, encoded := model.encode(inputs, checks), **rules)
        labels = answers.iloc[:, 0]
        if "set" in answers:
            answers["set"] = [json.dumps(some, ensure_ascii=False) for some in answers["set"]]
        counts.update(
            rows=len(answers), novel=int(answers["is_novel"].sum()), empty=int(labels.isna().sum())
        )
        if not flag_novel:
            answers = answers.drop(columns="is_novel")
        if finder and reasons:
            found = finder.reasons(inputs, reasons, encoded.features).table
            answers = answers.join(found.reset_index(drop=True))
        ids = ids.rename(columns=lambda name: f"input_{name}" if name in answers else name)
        return pd.concat([ids.reset_index(drop=True), answers], axis="columns")

    write_csv(starmap(decided, batches), out, digits_for(model))
    abstained = f" Left without a label: {counts['empty']:,}." if counts["empty"] else ""
    report(*checks.findings())
    return (
        f"Wrote {count(counts['rows'], 'prediction')}. Unlike the "
        f"training data (novelty above {model.detector.threshold:.3g}): {counts['novel']:,}."
        + abstained
        + (f" The reasons are what raises {finder.unit}." if finder else "")
    )

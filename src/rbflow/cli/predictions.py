"""The table that `rbflow predict` writes."""

import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from rbflow.cli.sources import Batch
from rbflow.cli.spreadsheet import write_csv
from rbflow.findings import report
from rbflow.views.wording import count

if TYPE_CHECKING:
    from rbflow.model.fitted import Model


def digits_for(model: "Model") -> int:
    """A probability needs few significant digits. A number may lie far from zero."""
    return 7 if model.task.n_outputs > 1 else 12


def write_predictions(
    model: "Model", batches: Iterable[Batch], out: Path | None, flag_novel: bool, **rules: Any
) -> str:
    """Write a row for each input, and return a summary. `rules` are those of `Model.decide`."""
    from rbflow.model.decisions import decide

    tally: Counter[str] = Counter()
    oddities = model.tally()

    def decided(batch: Batch) -> pd.DataFrame:
        answers = decide(model, model.encode(batch.inputs, oddities), **rules)
        labels = answers.iloc[:, 0]
        if "set" in answers:
            answers["set"] = [json.dumps(some, ensure_ascii=False) for some in answers["set"]]

        tally.update(
            rows=len(answers), novel=int(answers["is_novel"].sum()), empty=int(labels.isna().sum())
        )
        if not flag_novel:
            answers = answers.drop(columns="is_novel")
        ids = batch.ids.rename(columns=lambda name: f"input_{name}" if name in answers else name)
        return pd.concat([ids.reset_index(drop=True), answers], axis="columns")

    write_csv(map(decided, batches), out, digits_for(model))
    abstained = f" Left without a label: {tally['empty']:,}." if tally["empty"] else ""
    report(*oddities.findings())
    return (
        f"Wrote {count(tally['rows'], 'prediction')}{f' to {out}' if out else ''}. Unlike the "
        f"training data (novelty above {model.detector.threshold:.3g}): {tally['novel']:,}."
        + abstained
    )

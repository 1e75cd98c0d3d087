"""What a default run reports, beside what then happens on rows that it never had."""

from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score, root_mean_squared_error

from benchmarks.pages import Table
from benchmarks.run import Run
from rbflow import RBFRegressor, load
from rbflow.pipeline import STAGES
from rbflow.pipeline.runner import run_stage
from rbflow.pipeline.workspace import Workspace, read_json
from rbflow.pipeline.workspace.params import parse_params

SCORES = {"rmse": root_mean_squared_error, "r2": r2_score, "roc_auc": roc_auc_score}


def _reported(table: pd.DataFrame, target: str) -> tuple[dict[str, Any], Any, set[int]]:
    """The network's metrics, the tested model, and the test rows."""
    with TemporaryDirectory() as name, redirect_stdout(StringIO()):
        workspace = Workspace(folder := Path(name), folder)
        table.to_csv(folder / "data.csv", index=False)
        data = {"source": "data.csv", "target": target}
        params = parse_params({"data": data, "baselines": {"models": ["linear"]}})
        for stage in STAGES[:-1]:
            run_stage(stage, workspace, params)
        tested = set(np.load(workspace.output_of("prepare") / "test.names.npy").tolist())
        return read_json(workspace.reports / "metrics.json")["rbf"], load(workspace.model), tested


def _row(case: str, metrics: dict[str, Any], score: str, y: Any, predicted: Any) -> dict[str, str]:
    said, low, high = (f"{metrics[score + end]:.3g}" for end in ("", "_low", "_high"))
    found = f"{SCORES[score](y, predicted):.3g}"
    name = {"rmse": "RMSE", "r2": "R²", "roc_auc": "AUC"}[score]
    return {"case": case, "score": name, "reported": f"{said} ({low} to {high})", "then": found}


def claims(run: Run) -> Table:
    births, rows = pd.read_csv(run.file("raw/births.csv")), []
    known = births[births["date"] < "1988-07"]
    metrics = _reported(known, "births")[0]
    final = RBFRegressor().fit(known[["date"]], known["births"])
    for case, days in ("births, the next month", 31), ("births, the next six months", 184):
        later = births[len(known) :][:days]
        y, (low, high) = later["births"], final.predict_interval(later).T
        rows += [_row(case, metrics, score, y, final.predict(later)) for score in ("rmse", "r2")]
        covered = f"{y.between(low, high).mean():.0%}"
        rows.append({"case": case, "score": "coverage", "reported": "90%", "then": covered})

    wages = pd.read_csv(run.file("raw/wages_panel.csv"))
    new = pd.factorize(wages["person_id"])[0] % 3 == 0
    metrics, model, _ = _reported(wages[~new], "lwage")
    rows.append(
        _row("wages, new people", metrics, "r2", wages["lwage"][new], model.predict(wages[new]))
    )

    loans, before = pd.read_csv(run.file("mixed/credit_data.csv")), set[int]()
    later = loans[-1000:]
    for count in len(loans) - 1500, len(loans) - 1000:
        metrics, model, tested = _reported(loans[:count], "Status")
        case = f"credit, {count:,} rows"
        case += (
            f", keeping {len(before & tested) / len(before):.1%} of the test rows" if before else ""
        )
        good = model.predict_proba(later)[:, 1]
        rows.append(_row(case, metrics, "roc_auc", later["Status"] == "good", good))
        before = tested
    return rows

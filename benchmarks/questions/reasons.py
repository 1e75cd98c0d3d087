"""Reason codes beside the contributions that they estimate, and their time on a long table."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

import rbflow
from benchmarks.pages import Table
from benchmarks.questions.models import fitted
from benchmarks.run import Run, timed

TABLES = ["credit_data", "credit_data, refined", "hpc_data", "concrete", "mlc_churn", "attrition"]
STRIPPED = ["credit_data", "mlc_churn"]  # Also asked without their examples.
ROWS, LONG, TOP = 1000, 100_000, 4
NOTABLE = 0.01  # Of the predictions' standard deviation.


def reasons(run: Run) -> dict[str, Table]:
    tables = run.chosen(TABLES)
    found = {"agreement": [row for table in tables for row in _beside_contributions(run, table)]}
    return found | ({"long": [_long(run, TABLES[0])]} if TABLES[0] in tables else {})


def _beside_contributions(run: Run, table: str) -> Iterator[dict[str, Any]]:
    estimator, s = fitted(run, table)
    X, asked = s.X_test[:ROWS], {table: estimator}
    if table in STRIPPED:
        with TemporaryDirectory() as scratch:
            estimator.save(folder := Path(scratch, "model"), examples=False)
            asked[f"{table}, without examples"] = rbflow.load(folder)
    peer, peer_seconds = timed(estimator.contributions, X, estimator.reasons(X[:1]).attrs["label"])
    for name, one in asked.items():
        found, seconds = timed(one.reasons, X, top=TOP)
        yield {
            "table": name,
            "columns": len(one.model_.encoder.groups),
            **_agreement(found, peer),
            "ms a row": f"{1000 * seconds / len(X):.1f}",
            "contributions, ms a row": f"{1000 * peer_seconds / len(X):.1f}",
        }


def _agreement(found: pd.DataFrame, peer: pd.DataFrame) -> dict[str, str]:
    names, parts = peer.columns[:-1].to_numpy(), peer.iloc[:, :-1].to_numpy()
    given = found.filter(like="reason_").to_numpy()[:, :, None] == names  # (rows, rank, column)
    ranks, notable = (-parts).argsort(1).argsort(1), parts > NOTABLE * parts.sum(1).std()

    def named(top: int) -> str:
        return f"{given[:, :top].any(1)[notable & (ranks < top)].mean():.1%}"

    helpful = parts[given.any(1)] <= 0
    return {
        "same first": named(1),
        "same four": named(TOP),
        "reasons that helped": f"{helpful.sum()} of {len(helpful):,}",
    }


def _long(run: Run, table: str) -> dict[str, Any]:
    estimator, s = fitted(run, table)
    X = s.X_test.sample(LONG, replace=True, random_state=0)
    return {"table": table, "rows": f"{LONG:,}", "seconds": round(timed(estimator.reasons, X)[1])}

"""Reason codes beside the contributions that they estimate, and their time on a long table."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.pages import Table
from benchmarks.questions.models import fitted
from benchmarks.run import Run, timed

TABLES = ["credit_data", "credit_data, refined", "hpc_data", "concrete", "mlc_churn", "attrition"]
ROWS, LONG, TOP = 1500, 100_000, 4
NOTABLE = 0.01  # Of the predictions' standard deviation.


def reasons(run: Run) -> dict[str, Table]:
    tables = run.chosen(TABLES)
    found = {"agreement": [_beside_contributions(run, table) for table in tables]}
    return found | ({"long": [_long(run, TABLES[0])]} if TABLES[0] in tables else {})


def _beside_contributions(run: Run, table: str) -> dict[str, Any]:
    estimator, s = fitted(run, table)
    X = s.X_test[:ROWS]
    found, seconds = timed(estimator.reasons, X, top=TOP)
    peer, peer_seconds = timed(estimator.contributions, X, found.attrs["label"])
    names, parts = peer.columns[:-1].to_numpy(), peer.iloc[:, :-1].to_numpy()
    given = found.filter(like="reason_").to_numpy()[:, :, None] == names  # (rows, rank, column)
    ranks, notable = (-parts).argsort(1).argsort(1), parts > NOTABLE * parts.sum(1).std()

    def named(top: int) -> str:
        return _share(given[:, :top].any(1)[notable & (ranks < top)])

    helpful = parts[given.any(1)] <= 0
    return {
        "table": table,
        "columns": len(estimator.model_.encoder.groups),
        "rows": f"{len(X):,}",
        "same first": named(1),
        "same four": named(TOP),
        "reasons that helped": f"{helpful.sum()} of {len(helpful):,}",
        "ms a row": f"{1000 * seconds / len(X):.1f}",
        "contributions, ms a row": f"{1000 * peer_seconds / len(X):.1f}",
    }


def _long(run: Run, table: str) -> dict[str, Any]:
    estimator, s = fitted(run, table)
    X = s.X_test.sample(LONG, replace=True, random_state=0)
    return {"table": table, "rows": f"{LONG:,}", "seconds": round(timed(estimator.reasons, X)[1])}


def _share(hits: NDArray[np.bool_]) -> str:
    return f"{hits.mean():.1%}"

"""Time and memory as the rows, a text's length and the levels grow, and the time for one row."""

import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from benchmarks.pages import Table
from benchmarks.peers import skrub
from benchmarks.raw.accuracy import TABLES, split
from benchmarks.run import Result, Run, timed
from rbflow import RBFClassifier, RBFRegressor

# Rows, words in a text, and levels of a category.
SIZES = [
    (20_000, 60, 0),
    (200_000, 60, 0),
    (20_000, 600, 0),
    (300_000, 0, 10_000),
    (300_000, 0, 100_000),
]


def made_up(rows: int, words: int, levels: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Words follow Zipf's law, and each word and each level adds its own amount to the target."""
    rng = np.random.default_rng(0)
    letters = rng.integers(ord("a"), ord("z") + 1, (100_000, 8), np.uint8)
    names = np.array([bytes(word[: 3 + i % 6]).decode() for i, word in enumerate(letters)], object)
    amounts, X = rng.normal(size=len(names)), pd.DataFrame({"x": rng.normal(size=rows)})
    y = X["x"].to_numpy() + rng.normal(size=rows)
    if words:
        at = (len(names) ** rng.random((rows, words))).astype(np.int32) - 1
        X["text"], y = [" ".join(names[row]) for row in at], y + amounts[at].sum(1) / words**0.5
    if levels:
        at = rng.permutation(rows) % levels
        X["level"], y = [f"{names[i]}{i}" for i in at], y + amounts[at]
    return X, y


def _fit(model: str, *size: int) -> Result:
    torch.set_num_threads(1)
    X, y = made_up(*size)
    fit = RBFRegressor().fit if model == "rbflow" else partial(skrub, seed=0)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        seconds = timed(fit, X, y)[1]
    # getrusage would give the peak of the parent process, if that was higher.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return {"seconds": seconds, "GB": int(peak) / 1e6}


def scale(run: Run) -> Table:
    """Each fit has a process of its own. skrub is run on the smaller sizes only."""

    def measure(*given: object) -> Result:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            return process.submit(_fit, *given).result()

    rows = []
    for size in SIZES:
        row = dict(
            zip(("rows", "words", "levels"), (f"{n:,}" * bool(n) for n in size), strict=True)
        )
        for model in ["rbflow", "skrub"][: 1 + (size in (SIZES[0], SIZES[3]))]:
            found = run.result(model, "-".join(map(str, size)), 0, partial(measure, model, *size))
            row |= {f"{model}, s": f"{found['seconds']:.0f}", f"{model}, GB": f"{found['GB']:.1f}"}
        rows.append(row)
    return rows


def latency(run: Run) -> Table:
    """The median over 50 test rows, each predicted alone."""
    rows = []
    for table in run.chosen(name for name, raw in TABLES.items() if raw.group != "time order"):
        s, kind = split(run, table, 0), RBFRegressor if TABLES[table].is_number else RBFClassifier
        row = {"table": table}
        for name, predict in (
            ("rbflow", kind().fit(s.X, s.y).predict),
            ("skrub", skrub(s.X, s.y, 0)),
        ):
            seconds = median(timed(predict, s.X_test[i : i + 1])[1] for i in range(50))
            row[f"{name}, ms"] = f"{1000 * seconds:.1f}"
        rows.append(row)
    return rows

"""Loss and time beside the peers, and what the recipe's parts, the seed and threads change."""

import os
import subprocess
import sys
from dataclasses import replace
from functools import partial
from itertools import combinations
from statistics import median
from time import perf_counter
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks.mixed.results import measure, results
from benchmarks.pages import Table
from benchmarks.peers import NEURAL, PEERS, peers
from benchmarks.run import Result, Run
from benchmarks.tables import CLASSES, NUMBERS, split
from rbflow import RBFClassifier

ABLATIONS: dict[str, dict[str, Any]] = {
    "The whole recipe": {},
    "Straight lines for curves": {"intervals": 1},
    "One curve for each column": {"curves": 1},
    "No penalties": {"lasso": 0.0, "ramp_lasso": 0.0},
    "No moving average": {"averaging": 1e-9},
    "No dropout of centers": {"dropout": 0.0},
    "48 centers": {"n_centers": 48},
}


def classes(run: Run) -> dict[str, pd.DataFrame]:
    return _compared(results(run, ["rbflow", *peers(run, *PEERS)], CLASSES))


def numbers(run: Run) -> dict[str, pd.DataFrame]:
    return _compared(results(run, ["rbflow", *peers(run, "LightGBM", "CatBoost")], NUMBERS))


def neural(run: Run) -> pd.DataFrame:
    """On the first split of the folder mixed/. The networks take minutes to hours for a table."""
    tables = [name for name, (file, _) in (CLASSES | NUMBERS).items() if file.startswith("mixed/")]
    found = results(replace(run, seeds=[0]), ["rbflow", "LightGBM", *peers(run, *NEURAL)], tables)
    loss, seconds = (
        found.pivot_table(value, "table", "model", sort=False) for value in ("loss", "seconds")
    )
    ratios = loss.drop(columns="LightGBM").div(loss["LightGBM"], axis=0)
    ratios.loc["geometric mean"], seconds.loc["geometric mean"] = gmean(ratios), gmean(seconds)
    return ratios.map("{:.3f}".format).join(
        seconds[list(ratios)].map("{:.0f}".format), rsuffix=", s"
    )


def _compared(found: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Losses are over LightGBM's, if that ran."""
    loss, seconds = (
        found.pivot_table(value, "table", "model", sort=False) for value in ("loss", "seconds")
    )
    shown = loss.map("{:,.5g}".format)
    if "LightGBM" in loss:
        ratios = loss.drop(columns="LightGBM").div(loss["LightGBM"], axis=0)
        ratios.loc["geometric mean"] = gmean(ratios)
        if "mlc_churn" in loss.index:
            ratios.loc["without mlc_churn"] = gmean(ratios[:-1].drop("mlc_churn"))
        shown, own_losses = ratios.map("{:.3f}".format), shown["LightGBM"]
        shown.insert(0, "LightGBM's loss", own_losses)

    own = found[found["model"] == "rbflow"].groupby("table", sort=False)
    seconds.loc["geometric mean"] = gmean(seconds)
    cost = seconds.map("{:.1f}".format).add_suffix(", s")
    cost["recipes"] = own["recipe"].agg(lambda recipes: ", ".join(dict.fromkeys(recipes)))
    cost["centers"] = own["centers"].agg(lambda counts: ", ".join(f"{n:.0f}" for n in counts))
    cost["top five"] = own["top five"].mean().map("{:.0%}".format)
    return {"loss": shown, "cost": cost}


def ablation(run: Run) -> Table:
    """One part of the exemplar recipe is changed at a time, on the first split."""
    from rbflow.training.recipes.exemplar import Exemplar

    def variant(changes: dict[str, Any], table: str) -> Result:
        def propose(*given: Any) -> Exemplar:
            return replace(defaults(*given), resizes=False, **changes)

        with patch.object(Exemplar, "propose", propose):
            return measure(run, "rbflow", table, 0, recipe="exemplar")

    peer = results(replace(run, seeds=[0]), ["LightGBM"], CLASSES).set_index("table")["loss"]
    defaults, rows = Exemplar.propose, []
    for name, changes in ABLATIONS.items():
        own = (
            run.result(f"rbflow, {name}", t, 0, partial(variant, changes, t)) for t in peer.index
        )
        found = pd.DataFrame(own, peer.index)
        ratios = found["loss"] / peer
        rows.append(
            {
                "variant": name,
                "log loss over LightGBM's": f"{gmean(ratios):.3f}",
                "worst table": f"{ratios.idxmax()}, {ratios.max():.3f}",
                "top five": f"{found['top five'].mean():.0%}",
            }
        )
    return rows


def stability(run: Run) -> Table:
    """The share of decisions on which two seeds differ, on one split of credit_data."""
    s, row = split(run, "credit_data"), {"": "decisions that change"}
    fits = {
        "rbflow": lambda X, y, seed: RBFClassifier(random_state=seed).fit(X, y).predict_proba,
        **{name: PEERS[name] for name in peers(run, "LightGBM", "CatBoost")},
    }
    for name, fit in fits.items():
        refused = [fit(s.X, s.y, seed)(s.X_test)[:, 0] >= 1 / 6 for seed in range(5)]
        row[name] = f"{np.mean([a != b for a, b in combinations(refused, 2)]):.1%}"
    return [row]


def threads(run: Run) -> Table:
    """Whether allowing more threads slows a fit while another program holds a core."""
    s, cores = split(run, "credit_data"), os.cpu_count() or 1
    seconds: dict[int, list[float]] = {cores: [], 1: []}
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        for count in [*seconds] * 3:
            torch.set_num_threads(count)
            with threadpool_limits(count):
                start = perf_counter()
                RBFClassifier().fit(s.X, s.y)
                seconds[count].append(perf_counter() - start)
    finally:
        busy.kill()
    one, every = median(seconds[1]), median(seconds[cores])
    row = {"one thread, s": f"{one:.1f}", f"{cores} threads, s": f"{every:.1f}"}
    return [row | {"ratio": f"{every / one:.2f}"}]

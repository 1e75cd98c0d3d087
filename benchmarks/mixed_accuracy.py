"""Loss and time beside the peers, what each part of the recipe adds, and what the seed changes."""

from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from mixed_data import CLASSES, NUMBERS, split
from mixed_peers import PEERS
from mixed_runs import geometric_mean, kept, network_run, runs
from pages import write_table

from rbflow import RBFClassifier
from rbflow.training.recipes.exemplar import Exemplar

PAGE = "benchmarks-boosting.md"
ABLATIONS: dict[str, dict[str, Any]] = {
    "The whole recipe, with 48 centers": {},
    "Straight lines for curves": {"intervals": 1},
    "One curve for each column": {"curves": 1},
    "No penalties": {"lasso": 0.0, "ramp_lasso": 0.0},
    "No moving average": {"averaging": 1e-9},
    "No dropout of centers": {"dropout": 0.0},
    "16 centers": {"n_centers": 16},
}


def classes(data: Path) -> None:
    _compare("classes", runs(["rbflow", *PEERS], CLASSES, data), "{:.4f}")


def numbers(data: Path) -> None:
    _compare("numbers", runs(["rbflow", "LightGBM", "CatBoost"], NUMBERS, data), "{:,.5g}")


def _compare(name: str, found: pd.DataFrame, loss_format: str) -> None:
    loss, seconds = (
        found.pivot_table(value, "table", "model", sort=False) for value in ("loss", "seconds")
    )
    ratios = loss.drop(columns="LightGBM").div(loss["LightGBM"], axis=0)
    means = {"geometric mean": geometric_mean(ratios)}
    if "mlc_churn" in ratios.index:
        means["without mlc_churn"] = geometric_mean(ratios.drop("mlc_churn"))
    shown = pd.concat([ratios, pd.DataFrame(means).T]).map("{:.3f}".format)
    shown.insert(0, "LightGBM's loss", loss["LightGBM"].map(loss_format.format))
    _write(name, shown)

    own = found[found["model"] == "rbflow"].groupby("table", sort=False)
    seconds.loc["geometric mean"] = geometric_mean(seconds)
    shown = seconds.map("{:.1f}".format).add_suffix(", s")
    shown["rbflow over CatBoost"] = (seconds["rbflow"] / seconds["CatBoost"]).map("{:.2f}".format)
    shown["recipes"] = own["recipe"].agg(lambda recipes: ", ".join(dict.fromkeys(recipes)))
    shown["centers"] = own["centers"].agg(lambda counts: ", ".join(f"{n:.0f}" for n in counts))
    shares = own["top five"].mean()
    shown["top five"] = shares.map("{:.0%}".format)
    shown.loc["geometric mean", "top five"] = f"{shares.mean():.0%} (mean)"
    _write(f"{name} cost", shown)


def _write(name: str, table: pd.DataFrame) -> None:
    write_table(PAGE, name, table.fillna("").reset_index(names="table").to_dict("records"))


def ablation(data: Path) -> None:
    """On seed 0."""
    peer = runs(["LightGBM"], CLASSES, data).query("seed == 0").set_index("table")["loss"]
    defaults, rows = Exemplar.propose, []
    for name, changes in ABLATIONS.items():

        def measure(table: str, changes: dict[str, Any] = changes) -> dict[str, Any]:
            def propose(*given: Any) -> Exemplar:
                return replace(defaults(*given), resizes=False, **changes)

            with patch.object(Exemplar, "propose", propose):
                return network_run(split(table, data, 0), recipe="exemplar")

        found = pd.DataFrame(
            {table: kept(f"rbflow.{name}.{table}", lambda t=table: measure(t)) for table in CLASSES}
        )
        ratios = found.loc["loss"].astype(float) / peer
        rows.append(
            {
                "variant": name,
                "log loss over LightGBM's": f"{geometric_mean(ratios):.3f}",
                "worst table": f"{ratios.idxmax()}, {ratios.max():.3f}",
                "top five": f"{found.loc['top five'].astype(float).mean():.0%}",
            }
        )
    write_table(PAGE, "ablation", rows)


def stability(data: Path) -> None:
    """The share of decisions on which two seeds differ, on one split of credit_data."""
    s, row = split("credit_data", data, 0), {"": "decisions that change"}
    fits = {
        "rbflow": lambda X, y, seed: RBFClassifier(random_state=seed).fit(X, y).predict_proba,
        **{name: PEERS[name] for name in ("LightGBM", "CatBoost")},
    }
    for name, fit in fits.items():
        refused = [fit(s.X, s.y, seed)(s.X_test)[:, 0] >= 1 / 6 for seed in range(5)]
        row[name] = f"{np.mean([a != b for a, b in combinations(refused, 2)]):.1%}"
    write_table(PAGE, "stability", [row])

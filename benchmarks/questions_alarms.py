"""How often drift and weak segments are reported where there are none, and where there are."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from pages import write_table
from questions_models import PAGE, fitted, kept, title

from rbflow import CNNRBFClassifier
from rbflow.data.checks import Encoded
from rbflow.inspection.drift import drift as compare
from rbflow.inspection.groups import weak_segments
from rbflow.model.profile import Profile

TABLES = ["credit_data", "mlc_churn", "hpc_data", "attrition", "concrete", "ames"]
BATCHES = 40
SHUFFLES = 100


def _profile(model: Any) -> Profile:
    return Profile.of(model.encoder, model.network, model.examples.features)


def drift(data: Path) -> None:
    rows, rng = [], np.random.default_rng(0)
    others = [("credit_data", "solved"), ("mlc_churn", "refined"), ("diamonds", "solved")]
    for table, recipe in [*((table, "auto") for table in TABLES), *others]:
        estimator, s = fitted(table, data, recipe)
        model, X = estimator.model_, s.X_test
        profile = _profile(model)
        row = {"table": title(table, recipe)}
        for size in 30, 200, 1000:
            batches = [X.sample(size, random_state=rng) for _ in range(BATCHES * (size < len(X)))]
            flagged = sum(compare(model, [b], profile).attrs["drifted"] for b in batches)
            row[f"{size:,} rows"] = f"{flagged} of {len(batches)}" if batches else ""
        whole = compare(model, [X], profile).attrs["drifted"]
        rows.append(row | {"all test rows": f"{'flagged' if whole else 'passed'} ({len(X):,})"})
        print(rows[-1], flush=True)
    write_table(PAGE, "unchanged", rows)

    estimator, s = fitted("credit_data", data)
    model, rows = estimator.model_, []
    profile = _profile(model)
    for rise in 0.1, 0.2, 0.3:
        X = s.X_test.assign(Income=(s.X_test["Income"] * (1 + rise)).round())
        rows.append({"`Income` raised by": f"{rise:.0%}"})
        for size in 200, 1000:
            batches = [X.sample(size, random_state=rng) for _ in range(BATCHES)]
            found = sum(compare(model, [b], profile).loc["Income", "drifted"] for b in batches)
            rows[-1][f"found in {size:,} rows"] = f"{found} of {BATCHES}"
    write_table(PAGE, "raised", rows)


def images(data: Path) -> None:
    """Each image is embedded once, and the batches are drawn from the embeddings."""
    train, test = (sorted((data / "pets" / part).glob("*/*")) for part in ("train", "test"))
    estimator = CNNRBFClassifier(backbone="resnet18", image_size=128, random_state=0)
    model = kept("pets", lambda: estimator.fit(train, [f.parent.name for f in train])).model_
    features, profile = model.encoder.transform(test), _profile(model)
    breeds, rng = pd.factorize(np.array([f.parent.name for f in test]))[0], np.random.default_rng(0)
    rows = []
    for name, pool in ("all 37 breeds", features), ("18 of the breeds", features[breeds < 18]):
        rows.append({"batches from": name})
        for size in 30, 200, len(pool):
            count = BATCHES if size < len(pool) else 1
            batches = [rng.permutation(pool)[:size] for _ in range(count)]
            with patch.object(type(model.encoder), "encode", lambda _, block: Encoded(block)):
                flagged = sum(compare(model, [b], profile).attrs["drifted"] for b in batches)
            rows[-1][f"{size} images" if count > 1 else "all test images"] = f"{flagged} of {count}"
    write_table(PAGE, "images", rows)


def segments(data: Path) -> None:
    """Shuffling the table's rows against the predictions leaves no segment that is truly weak."""
    rows, rng = [], np.random.default_rng(0)
    for table in "credit_data", "hpc_data", "concrete", "ames":
        estimator, s = fitted(table, data)
        model, X = estimator.model_, s.X_test
        outputs, y = model.outputs(model.encoder.transform(X)), model.task.encode(s.y_test)
        orders = [rng.permutation(len(y)) for _ in range(SHUFFLES)]
        alarms = sum(not weak_segments(model, outputs[o], y[o], X).empty for o in orders)
        real = weak_segments(model, outputs, y, X)
        first = [
            f"{r.segment}: {r.score:,.5g} against {r.rest:,.5g}" for r in real[:1].itertuples()
        ]
        rows.append(
            {
                "table": table,
                "false alarms": f"{alarms} of {SHUFFLES}",
                "segments, unshuffled": len(real),
                "the first, and its error": "".join(first),
            }
        )
    write_table(PAGE, "segments", rows)

"""How often drift and weak segments raise a false alarm, and what they do find."""

import numpy as np

from benchmarks.images.sets import pets_set
from benchmarks.pages import Table
from benchmarks.questions.models import fitted
from benchmarks.run import Run
from rbflow.data.images.encoder import Embedded
from rbflow.inspection.groups.segments import weak_segments

TABLES = ["credit_data", "mlc_churn", "hpc_data", "attrition", "concrete", "ames"]
RECIPES = ["credit_data, solved", "mlc_churn, refined", "diamonds, solved"]
BATCHES, SHUFFLES = 40, 100


def drift(run: Run) -> dict[str, Table]:
    unchanged, raised, rng = [], [], np.random.default_rng(0)
    for table in run.chosen(TABLES + RECIPES):
        model, s = fitted(run, table)
        row, X = {"table": table}, s.X_test
        for size in 30, 200, 1000:
            batches = [X.sample(size, random_state=rng) for _ in range(BATCHES * (size < len(X)))]
            flagged = sum(model.drift(batch).attrs["drifted"] for batch in batches)
            row[f"{size:,} rows"] = f"{flagged} of {len(batches)}" if batches else ""
        whole = "flagged" if model.drift(X).attrs["drifted"] else "passed"
        unchanged.append(row | {"all test rows": f"{whole} ({len(X):,})"})

    model, s = fitted(run, "credit_data")
    for rise in 0.1, 0.2, 0.3:
        X = s.X_test.assign(Income=(s.X_test["Income"] * (1 + rise)).round())
        raised.append({"`Income` raised by": f"{rise:.0%}"})
        for size in 200, 1000:
            batches = [X.sample(size, random_state=rng) for _ in range(BATCHES)]
            found = sum(model.drift(batch).loc["Income", "drifted"] for batch in batches)
            raised[-1][f"found in {size:,} rows"] = f"{found} of {BATCHES}"
    return {"unchanged": unchanged, "raised": raised}


def images(run: Run) -> Table:
    """Each image is embedded once, and the batches are drawn from the embeddings."""
    pets, rng, table = pets_set(run), np.random.default_rng(0), []
    model = pets.rbf(backbone="resnet18", image_size=128)
    embeddings = pets.test(model).embeddings
    for name, breeds in ("all 37 breeds", 37), ("18 of the breeds", 18):
        pool = np.flatnonzero(np.isin(pets.y_test, model.classes_[:breeds]))
        table.append({"batches from": name})
        for size, count in (30, BATCHES), (200, BATCHES), (None, 1):
            drawn = (rng.permutation(pool)[:size] for _ in range(count))
            batches = (Embedded(pets.X_test[rows], embeddings[rows]) for rows in drawn)
            flagged = sum(model.drift(batch).attrs["drifted"] for batch in batches)
            table[-1][f"{size or 'all test'} images"] = f"{flagged} of {count}"
    return table


def segments(run: Run) -> Table:
    """Shuffling the table's rows against the predictions leaves no segment that is truly weak."""
    table, rng = [], np.random.default_rng(0)
    for name in run.chosen(["credit_data", "hpc_data", "concrete", "ames"]):
        estimator, s = fitted(run, name)
        model, X, real = estimator.model_, s.X_test, estimator.weak_segments(s.X_test, s.y_test)
        outputs, y = model.outputs(model.encoder.transform(X)), model.task.encode(s.y_test)
        orders = [rng.permutation(len(y)) for _ in range(SHUFFLES)]
        alarms = sum(not weak_segments(model, outputs[o], y[o], X).table.empty for o in orders)
        first = (f"{r.segment}: {r.score:,.5g} against {r.rest:,.5g}" for r in real.itertuples())
        table.append(
            {
                "table": name,
                "false alarms": f"{alarms} of {SHUFFLES}",
                "segments, unshuffled": len(real),
                "the first, and its error": next(first, ""),
            }
        )
    return table

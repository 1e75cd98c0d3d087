"""How long `rbflow fit` takes beside `dvc repro`, and that beside its stages' imports.

python benchmarks/wait.py
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from pages import write_rows

# The packages that each process needs for its work, imported the plain way.
IMPORTS = {
    "dvc": "dvc.cli, dvc.repo.reproduce",
    "fetch": "pandas, pyarrow.parquet",
    "prepare": "pandas, pyarrow.parquet",
    "embed": "sys",
    "cluster": "torch",
    "train": "torch, pandas",
    "baselines": "sklearn.svm, sklearn.neighbors, sklearn.neural_network",
    "evaluate": "torch, sklearn.metrics",
    "report": "torch, pandas, matplotlib.figure, mlflow.store.tracking.sqlalchemy_store",
}


def timed(*command: str, cwd: Path | None = None) -> tuple[float, float]:
    """(wall, CPU) seconds."""
    start, before = time.perf_counter(), os.times()
    subprocess.run(command, cwd=cwd, check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system
    return time.perf_counter() - start, cpu - before.children_user - before.children_system


def one_round() -> dict[str, tuple[float, float]]:
    imports = [timed(sys.executable, "-c", f"import {names}") for names in IMPORTS.values()]
    times = {"the stages' imports": (sum(t[0] for t in imports), sum(t[1] for t in imports))}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        timed("rbflow", "init", scratch)
        times["first `dvc repro`, which creates `mlflow.db`"] = timed("dvc", "repro", cwd=folder)
        times["`dvc repro --force`"] = timed("dvc", "repro", "--force", cwd=folder)
        times["`dvc repro` with nothing changed"] = timed("dvc", "repro", cwd=folder)
    return times | {"`rbflow --help`": timed("rbflow", "--help")}


def fit_beside_dvc(data: Path, rounds: int) -> None:
    """The same model both ways, each in a new folder."""
    given = [str((data / "as-published" / "penguins.csv").resolve()), "--target", "species"]
    found = []
    for _ in range(rounds):
        with TemporaryDirectory() as first, TemporaryDirectory() as second:
            timed("rbflow", "init", first, "--data", *given)
            dvc, fit = (
                timed("dvc", "repro", cwd=Path(first)),
                timed("rbflow", "fit", *given, "-o", second),
            )
        found.append((dvc[0], fit[0], fit[0] / dvc[0]))
    dvc, fit, ratio = map(statistics.median, zip(*found, strict=True))
    row = [f"{dvc:.1f}", f"{fit:.1f}", f"{ratio:.2f}"]
    write_rows(
        "benchmarks-pipeline.md", "fit", ["`dvc repro`, s", "`rbflow fit`, s", "ratio"], [row]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    fit_beside_dvc(arguments.data, arguments.rounds)
    rounds = [one_round() for _ in range(arguments.rounds)]
    rows = []
    for name in rounds[0]:
        row = [name]
        for clock in (0, 1):
            seconds = [times[name][clock] for times in rounds]
            ratios = [times[name][clock] / times["the stages' imports"][clock] for times in rounds]
            row += [f"{statistics.median(seconds):.1f}", f"{statistics.median(ratios):.2f}"]
        rows.append(row)
    header = ["", "wall, s", "over the imports", "CPU, s", "over the imports"]
    write_rows("benchmarks-pipeline.md", "wait", header, rows)


if __name__ == "__main__":
    main()

"""Networks of a set shape: the textbook's, and a range of sizes."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from pages import DOCS, write_table
from tables_data import splits

from rbflow import RBFClassifier
from rbflow.data.sources.builtin import builtin_table
from rbflow.data.splits import split_rows

TEXTBOOK = {
    "scaling": "zscore",
    "n_folds": 0,
    "n_centers": 10,
    "center_init": "random",
    "kernel": "gaussian",
    "metric": "euclidean",
    "width": 0.5,
    "shared_width": True,
    "solve": False,
    "output_init": "random",
    "epochs": 100,
    "batch_size": "full",
    "learning_rate": 0.01,
    "schedule": "constant",
    "noise": 0,
}
PER_CLASS = (1, 2, 5, 10, 20, 40)


def textbook(data: Path) -> None:
    frame, target = builtin_table("iris")
    X, y = frame.drop(columns=target), frame[target]
    found = []
    for seed in range(20):
        train, test = split_rows(y, seed=seed)
        model = RBFClassifier(**TEXTBOOK, random_state=seed).fit(X.iloc[train], y.iloc[train])
        losses = [model.history_[epoch - 1]["loss"] for epoch in (10, 100)]
        found.append([100 * model.score(X.iloc[test], y.iloc[test]), *losses])
    names = {"accuracy, %": "95.5", "loss at epoch 10": "1.09", "loss at epoch 100": "0.30"}
    rows = [
        {
            "": name,
            "reported, one split": reported,
            "mean of 20": f"{values.mean():.2f}",
            "standard deviation": f"{values.std(ddof=1):.2f}",
            "range": f"{values.min():.2f} to {values.max():.2f}",
        }
        for (name, reported), values in zip(names.items(), np.transpose(found), strict=True)
    ]
    write_table("benchmarks.md", "textbook", rows)


def centers(data: Path) -> None:
    [split] = splits("letter", data)
    counts = [each * len(set(split.y)) for each in PER_CLASS]
    fitted = (RBFClassifier(count).fit(split.X, split.y) for count in counts)
    scores = [100 * model.score(split.X_test, split.y_test) for model in fitted]
    row = {f"{each}": f"{score:.2f}" for each, score in zip(PER_CLASS, scores, strict=True)}
    write_table("benchmarks.md", "centers", [{"centers a class": "accuracy, %", **row}])

    figure = Figure(figsize=(5, 2.8), layout="constrained")
    axes = figure.subplots()
    axes.semilogx(counts, scores, marker="o")
    axes.set_xticks(counts, map(str, counts))
    axes.set(xlabel="centers, for 26 letters", ylabel="test accuracy, %")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.savefig(DOCS / "images" / "centers.png", dpi=120)

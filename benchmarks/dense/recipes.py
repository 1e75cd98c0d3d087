"""Networks of a set shape: the textbook's, and a range of sizes."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.pages import Table
from benchmarks.run import Run
from benchmarks.tables import split
from rbflow import RBFClassifier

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


def textbook(run: Run) -> Table:
    found = []
    for seed in range(20):
        s = split(run, "iris", seed)
        model = RBFClassifier(**TEXTBOOK, random_state=seed).fit(s.X, s.y)
        losses = [model.history_[epoch - 1]["loss"] for epoch in (10, 100)]
        found.append([100 * model.score(s.X_test, s.y_test), *losses])
    names = {"accuracy, %": "95.5", "loss at epoch 10": "1.09", "loss at epoch 100": "0.30"}
    return [
        {
            "": name,
            "reported, one split": reported,
            "mean of 20": f"{values.mean():.2f}",
            "standard deviation": f"{values.std(ddof=1):.2f}",
            "range": f"{values.min():.2f} to {values.max():.2f}",
        }
        for (name, reported), values in zip(names.items(), np.transpose(found), strict=True)
    ]


def centers(run: Run) -> Table:
    s = split(run, "letter")
    counts = [each * len(set(s.y)) for each in PER_CLASS]
    fitted = (RBFClassifier(count).fit(s.X, s.y) for count in counts)
    scores = [100 * model.score(s.X_test, s.y_test) for model in fitted]
    row = {f"{each}": f"{score:.2f}" for each, score in zip(PER_CLASS, scores, strict=True)}

    figure = Figure(figsize=(5, 2.8), layout="constrained")
    axes = figure.subplots()
    axes.semilogx(counts, scores, marker="o")
    axes.set_xticks(counts, map(str, counts))
    axes.set(xlabel="centers, for 26 letters", ylabel="test accuracy, %")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.savefig(run.picture("benchmarks/centers.png"), dpi=120)
    return [{"centers a class": "accuracy, %", **row}]

"""Which classes a model takes for which."""

from dataclasses import dataclass

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from rbflow.views import canvas
from rbflow.views.report.results import Results
from rbflow.views.wording import model_name

MAX_CLASSES = 100
_MAX_NUMBERED = 15
_WRONG = "#c9474d"


@dataclass(frozen=True)
class Confusion:
    """counts[i, j] test rows of class codes[i] were taken for class codes[j].

    With more than MAX_CLASSES, the classes kept are those in the most mistakes.
    """

    codes: NDArray[np.int64]
    counts: NDArray[np.int64]
    support: NDArray[np.int64]

    @classmethod
    def of(cls, truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> "Confusion":
        wrong = truth != predicted
        mistakes = np.bincount(np.r_[truth[wrong], predicted[wrong]], minlength=n_classes)
        codes = np.sort(np.argsort(-mistakes, kind="stable")[:MAX_CLASSES])
        place = np.full(n_classes, len(codes))
        place[codes] = np.arange(len(codes))
        side = len(codes) + 1
        counts = np.bincount(place[truth] * side + place[predicted], minlength=side**2)
        counts = counts.reshape(side, side)
        return cls(codes, counts[:-1, :-1], counts[:-1].sum(axis=1))

    @property
    def strength(self) -> NDArray[np.float64]:
        """Each cell's ink, from 0 to 1: a root of its share of the row, so one mistake shows."""
        share = self.counts / self.support.clip(1)[:, None]
        return np.where(self.counts > 0, 0.1 + 0.9 * np.sqrt(share), 0)

    def cells(self) -> list[tuple[int, int, int, float]]:
        """(row, column, count, ink) for each cell that is not zero."""
        ink = self.strength
        return [(i, j, self.counts[i, j], ink[i, j]) for i, j in np.argwhere(self.counts).tolist()]


def commonest_mistakes(results: Results, k: int) -> list[tuple[int, int, int]]:
    """(true class, predicted class, rows) for the network's k most frequent confusions."""
    truth, predicted, n = results.y, results.predictions["rbf"], len(results.labels)
    pairs, counts = np.unique((truth * n + predicted)[truth != predicted], return_counts=True)
    order = np.argsort(-counts, kind="stable")[:k]
    return [(*divmod(int(pairs[i]), n), int(counts[i])) for i in order]


@canvas.style()
def confusion_figure(results: Results, model: str) -> bytes:
    n_classes = len(results.labels)
    confusion = Confusion.of(results.y, results.predictions[model], n_classes)
    n = len(confusion.codes)
    labels = [canvas.drawn(results.labels[code], int(code)) for code in confusion.codes]
    side = float(np.clip(0.42 * n, 2.6, 7.5))
    points = min(9, 0.85 * 72 * side / n)
    longest = canvas.inches(labels, points)
    upright = longest < 0.9 * side / n
    left, bottom = longest + 0.5, 0.65 if upright else longest + 0.5
    figure = Figure((left + side + 0.2, bottom + side + 0.45))
    axes = canvas.panel(figure, left, bottom, side, side)

    ink = np.where(np.eye(n, dtype=bool)[..., None], to_rgb(canvas.ACCENT), to_rgb(_WRONG))
    axes.pcolormesh(1 + confusion.strength[..., None] * (ink - 1))
    axes.set(xticks=[], yticks=[], ylim=(n, 0))
    axes.spines[:].set_visible(True)
    # Plain text costs a fraction of what a tick does, which tells at 200 labels.
    gap = 0.06 * n / side
    for i, label in enumerate(labels):
        axes.text(-gap, i + 0.5, label, ha="right", va="center_baseline", size=points)
        turn = 0 if upright else 90
        axes.text(i + 0.5, n + gap, label, ha="center", va="top", size=points, rotation=turn)
    if n <= _MAX_NUMBERED:
        digits = min(9, 100 * side / n / len(str(confusion.counts.max())))
        for i, j, n_rows, shade in confusion.cells():
            color = "white" if shade > 0.65 else canvas.INK
            axes.text(
                j + 0.5, i + 0.5, str(n_rows), ha="center", va="center", color=color, size=digits
            )
    axes.set_xlabel("predicted class", labelpad=72 * (bottom - 0.3))
    axes.set_ylabel("true class", labelpad=72 * (left - 0.3))
    part = f": the {n} most confused of {n_classes:,} classes" if n < n_classes else ""
    axes.set_title(model_name(model) + part)
    return canvas.png(figure)

"""Which classes a model takes for which."""

from dataclasses import dataclass

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from numpy.typing import NDArray

from rbflow.inspection.display.charts import BLUE
from rbflow.views import drawing
from rbflow.views.report.results import Results
from rbflow.views.report.wording import model_name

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


@drawing.style()
def confusion_figure(results: Results, model: str) -> bytes:
    n_classes = len(results.labels)
    confusion = Confusion.of(results.y, results.predictions[model], n_classes)
    labels = [drawing.drawable(results.labels[code], code) for code in confusion.codes.tolist()]
    side = float(np.clip(0.42 * (n := len(labels)), 2.6, 7.5))
    axes, points = Figure((side, side)).add_axes((0, 0, 1, 1)), min(9, 0.85 * 72 * side / n)
    ink = np.where(np.eye(n, dtype=bool)[..., None], to_rgb(BLUE), to_rgb(_WRONG))
    axes.imshow(1 + confusion.strength[..., None] * (ink - 1), interpolation="nearest")
    upright = max(map(len, labels)) * points < 110 * side / n
    axes.set_xticks(range(n), labels, size=points, rotation=0 if upright else 90)
    axes.set_yticks(range(n), labels, size=points)
    axes.spines[:].set_visible(True)
    digits = min(9, 100 * side / n / len(str(confusion.counts.max())))
    for i, j, n_rows, shade in confusion.cells() if n <= _MAX_NUMBERED else ():
        color = "white" if shade > 0.65 else drawing.INK
        axes.text(j, i, str(n_rows), ha="center", va="center", color=color, size=digits)
    part = f": the {n} most confused of {n_classes:,} classes" if n < n_classes else ""
    axes.set(xlabel="predicted class", ylabel="true class", title=model_name(model) + part)
    return drawing.png(axes.figure)

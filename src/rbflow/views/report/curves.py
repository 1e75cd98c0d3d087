"""The pictures of training and of the comparison."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rbflow.views import canvas
from rbflow.views.charts import BLUE, GRAY, ORANGE, Axis, Chart, Series
from rbflow.views.drawing import side_by_side
from rbflow.views.wording import class_color, model_name, percent

History = list[dict[str, Any]]

_LOSSES = {
    "loss": ("training", BLUE),
    "validation_loss": ("validation", ORANGE),
    "kmeans_loss": ("k-means", class_color(2)),
}


def training_charts(history: History, kept: int | None) -> list[Chart]:
    """`kept` is the epoch that validation chose."""

    def curves(key: str, name: str, color: str) -> list[Series]:
        points = [(epoch["epoch"], epoch[key]) for epoch in history if epoch.get(key) is not None]
        x, y = zip(*points, strict=True) if points else ((), ())
        return [Series(name, x, y, color, "line" if len(x) > 1 else "mark")] if points else []

    losses = [curve for key, look in _LOSSES.items() for curve in curves(key, *look)]
    if not losses:
        return []
    epochs = Axis.around("epoch", [epoch["epoch"] for epoch in history], whole=True)
    up = Axis.around("loss", 0, *(curve.y for curve in losses))
    if kept and kept < history[-1]["epoch"]:
        losses.append(Series("kept", [kept] * 2, [up.low, up.high], GRAY, "guide"))
    return [Chart("Loss", epochs, up, losses)] + [
        Chart("Validation accuracy", epochs, Axis.around("accuracy", curve.y, shares=True), [curve])
        for curve in curves("validation_accuracy", "", ORANGE)
    ]


@canvas.style()
def loss_figure(charts: list[Chart]) -> bytes:
    if charts:
        return side_by_side(charts)
    figure = Figure((9, 0.8))
    note = "No loss curve: this network was not trained by gradient descent."
    figure.text(0.5, 0.5, note, ha="center", va="center", color=canvas.MUTED, size=11)
    return canvas.png(figure)


def _percent_tick(share: float, _position: float) -> str:
    return f"{100 * share:.6g}%"


@canvas.style()
def comparison_figure(metrics: dict[str, dict[str, Any]]) -> bytes:
    height = 0.42 * len(metrics) + 0.2
    figure = Figure((7, height + 0.8))
    axes = canvas.panel(figure, 1.45, 0.38, 5.2, height)
    for row, (model, scores) in enumerate(metrics.items()):
        color = canvas.ACCENT if model == "rbf" else canvas.MUTED
        interval = scores["accuracy_low"], scores["accuracy_high"]
        axes.plot(interval, (row, row), color=color, alpha=0.35, lw=5, solid_capstyle="round")
        axes.plot(scores["accuracy"], row, "o", color=color)
        axes.text(scores["accuracy"], row - 0.2, percent(scores["accuracy"]), ha="center", size=8)
    axes.set_yticks(range(len(metrics)), [model_name(model) for model in metrics])
    axes.set(ylim=(len(metrics) - 0.5, -0.7), title="Test accuracy, with 95% intervals")
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(_percent_tick)
    axes.grid(axis="x")
    return canvas.png(figure)

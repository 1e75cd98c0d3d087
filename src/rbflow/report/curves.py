"""The pictures of training and of the comparison."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rbflow.report import canvas
from rbflow.report.wording import model_name, percent

History = list[dict[str, Any]]

_SERIES = {
    "loss": ("training", canvas.ACCENT),
    "validation_loss": ("validation", canvas.CONTRAST),
    "kmeans_loss": ("k-means", "#3d9a6b"),
}


@canvas.style()
def loss_figure(history: History, kept: int | None) -> bytes:
    """`kept` is the epoch that validation chose."""
    if not history:
        figure = Figure((9, 0.8))
        note = "No loss curve: this network was not trained by gradient descent."
        figure.text(0.5, 0.5, note, ha="center", va="center", color=canvas.MUTED, size=11)
        return canvas.png(figure)

    validated = any("validation_accuracy" in epoch for epoch in history)
    figure = Figure((9, 3.1))
    axes = canvas.panel(figure, 0.65, 0.5, 3.7 if validated else 8.1, 2.25)
    for key, (name, color) in _SERIES.items():
        _curve(axes, history, key, color, name)
    if kept and kept < history[-1]["epoch"]:
        axes.axvline(kept, color=canvas.MUTED, lw=1, ls=":", label="kept")
    axes.set(title="Loss", ylim=(0, None))
    axes.legend(
        loc="lower right", bbox_to_anchor=(1, 0.98), ncols=4, handlelength=1, columnspacing=1
    )
    if validated:
        axes = canvas.panel(figure, 5.15, 0.5, 3.7, 2.25)
        _curve(axes, history, "validation_accuracy", canvas.CONTRAST, "validation")
        axes.set_title("Validation accuracy")
        axes.yaxis.set_major_formatter(_percent_tick)
    return canvas.png(figure)


def _percent_tick(share: float, _position: float) -> str:
    return f"{100 * share:.6g}%"


def _curve(axes: Axes, history: History, key: str, color: str, name: str) -> None:
    points = [(epoch["epoch"], epoch[key]) for epoch in history if epoch.get(key) is not None]
    if points:
        marker = "o" if len(points) < 15 else ""
        axes.plot(*zip(*points, strict=True), color=color, label=name, marker=marker, ms=3)
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.grid(axis="y", visible=True)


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

"""The loss and the accuracy in each epoch."""

from typing import Any

from rbflow.inspection.display.charts import BLUE, GRAY, ORANGE, Axis, Chart, Series, class_color

NO_CURVES = "There are no curves: this network was not trained by gradient descent."
_LOSSES = {
    "loss": ("training", BLUE),
    "validation_loss": ("validation", ORANGE),
    "kmeans_loss": ("k-means", class_color(2)),
}


def training_charts(history: list[dict[str, Any]], kept: int | None) -> list[Chart]:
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

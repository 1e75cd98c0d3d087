"""The map: decision regions on the plane of the first two principal components."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox
from PIL import Image
from sklearn.decomposition import PCA

from rbflow.views import canvas
from rbflow.views.charts import Axis, Chart, Series
from rbflow.views.report.results import Results
from rbflow.views.wording import class_color, percent

if TYPE_CHECKING:
    from rbflow.model.fitted import Model

_MAX_POINTS = 1500
_MAX_IN_LEGEND = 12
_MAX_IN_KEY = 40  # On the page, where the key can wrap.
_GRID_BUDGET = 2e10  # Multiplications: a large network gets a coarser grid.
_WIDTH, _HEIGHT = 8.4, 5.2


@dataclass(frozen=True)
class Plane:
    """point = (x - mean) @ axes.T. `variance` is the share of the whole along each axis."""

    mean: np.ndarray
    axes: np.ndarray
    variance: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> "Plane":
        pca = PCA(min(2, *x.shape), random_state=0)
        with np.errstate(invalid="ignore"):  # The rows may all be the same.
            shares = np.nan_to_num(pca.fit(x).explained_variance_ratio_)
        absent = (0, 2 - len(shares))  # One feature has no second axis.
        return cls(pca.mean_, np.pad(pca.components_, (absent, (0, 0))), np.pad(shares, absent))

    def project(self, x: np.ndarray) -> np.ndarray:
        return (x - self.mean) @ self.axes.T

    def lift(self, points: np.ndarray) -> np.ndarray:
        return (points @ self.axes + self.mean).astype(np.float32)


@dataclass(frozen=True)
class Map:
    """`agreement` is the share of test rows that keep their prediction when put on the plane."""

    png: bytes
    chart: Chart
    variance: float
    agreement: float


@canvas.style()
def draw_map(results: Results) -> Map:
    model, rng = results.model, np.random.default_rng(0)
    rows, kept = (
        np.sort(rng.permutation(n)[:_MAX_POINTS]) for n in (len(results.y), len(model.centers))
    )
    features = np.asarray(results.features[rows])
    plane = Plane.fit(np.vstack([features, model.centers[kept]]) if len(rows) < 10 else features)
    points, centers = plane.project(features), plane.project(model.centers[kept])
    center_labels = np.asarray(model.summary.center_labels)[kept]
    colors = np.array([to_rgb(class_color(code)) for code in range(len(results.labels))])

    figure = Figure((_WIDTH + 0.6, _HEIGHT + 0.9))
    classes = len(model.classes)
    labels = [canvas.drawn(label, code) for code, label in enumerate(results.labels[:classes])]
    legend = canvas.inches(labels, 9) + 0.6 if classes <= _MAX_IN_LEGEND else 0
    axes = canvas.panel(figure, 0.45, 0.45, _WIDTH - legend, _HEIGHT)
    left, right, bottom, top = extent = _extent(np.vstack([points, centers]))
    shades = _shades(model, plane, extent, colors)
    axes.imshow(shades, extent=extent, origin="lower", aspect="auto", interpolation="bilinear")
    if results.shows_examples:
        area = np.clip(5000 / len(rows), 7, 22)
        axes.scatter(
            points[:, 0], points[:, 1], s=area, c=colors[results.y[rows]], lw=0, alpha=0.75
        )
    area = np.clip(2500 / len(centers), 10, 60)
    axes.scatter(
        centers[:, 0],
        centers[:, 1],
        s=area,
        c=colors[center_labels],
        marker="D",
        ec=canvas.INK,
        lw=0.6,
    )
    axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[])
    first, second = (percent(share, 0) for share in plane.variance)
    across = Axis(f"first principal component ({first} of the variance)", left, right)
    up = Axis(f"second principal component ({second})", bottom, top)
    axes.set(xlabel=across.label, ylabel=up.label)
    dots = " and test examples (●)" if results.shows_examples else ""
    axes.set_title(f"Decision regions, with the centers (◆){dots}")
    axes.spines[:].set_visible(True)
    if legend:
        marks = [Line2D([], [], marker="s", ms=8, ls="", color=color) for color in colors[:classes]]
        key = axes.legend(marks, ["."] * classes, loc="upper left", bbox_to_anchor=(1, 1))
        for text, label in zip(key.get_texts(), labels, strict=True):
            text.set_text(label)  # Passed to legend(), a label that starts with _ can be dropped.
    else:
        _label_in_place(axes, centers, center_labels, labels)

    series = _by_class(points, results.y[rows], "dots", []) if results.shows_examples else []
    series += _by_class(centers, center_labels, "mark", results.labels[: _MAX_IN_KEY + 1])
    note = (
        "Large dots are prototypes, by their own labels"
        + f", and small ones test {results.noun}s" * bool(dots)
    )
    backdrop = io.BytesIO()
    Image.fromarray(shades[::-1]).save(backdrop, "PNG")
    chart = Chart("Decision regions", across, up, series, f"{note}.", backdrop.getvalue())

    flattened = model.choose(model.outputs(plane.lift(points)))
    agreement = float(np.mean(flattened == results.predictions["rbf"][rows]))
    return Map(canvas.png(figure), chart, float(plane.variance.sum()), agreement)


def _by_class(points: np.ndarray, codes: np.ndarray, kind: Any, names: list[str]) -> list[Series]:
    (x, y), named = points.T, 0 < len(names) <= _MAX_IN_KEY
    return [
        Series(names[code] if named else "", x[own], y[own], class_color(code), kind)
        for code in np.unique(codes).tolist()
        if (own := codes == code).any()
    ]


def _extent(points: np.ndarray) -> tuple[float, float, float, float]:
    """Around nearly all the points: a few far ones would squeeze the others into a corner."""
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    margin = np.where(high > low, 0.07 * (high - low), 1)
    (left, bottom), (right, top) = low - margin, high + margin
    return float(left), float(right), float(bottom), float(top)


def _shades(
    model: "Model", plane: Plane, extent: tuple[float, ...], colors: np.ndarray
) -> np.ndarray:
    """The winning class's color at each grid point, fading away as the runner-up nears."""
    # Encoding a feature for an exemplar network takes as long as a few thousand centers do.
    cost = max(len(model.centers), 4000) * (model.centers.shape[1] + len(model.classes))
    side = int(np.clip(np.sqrt(_GRID_BUDGET / cost), 40, 160))
    left, right, bottom, top = extent
    middles = (np.arange(side) + 0.5) / side
    grid = np.meshgrid(left + middles * (right - left), bottom + middles * (top - bottom))
    winners, leads = [], []
    for block in np.array_split(np.stack(grid, axis=-1).reshape(-1, 2), side // 10):
        outputs = model.outputs(plane.lift(block))
        merits = model.costs.merits(outputs) if model.costs else outputs
        second, first = np.partition(merits, -2, axis=1)[:, -2:].T
        winners.append(merits.argmax(axis=1))
        leads.append(1 - np.exp(second - first))
    shades = np.c_[colors[np.concatenate(winners)], 0.26 * np.sqrt(np.concatenate(leads))]
    return (255 * shades).round().astype(np.uint8).reshape(side, side, 4)


def _label_in_place(axes: Axes, centers: np.ndarray, codes: np.ndarray, labels: list[str]) -> None:
    """Write each class's name among its centers, outermost first, wherever there is still room."""
    middles = {code: np.median(centers[codes == code], axis=0) for code in np.unique(codes)}
    room = np.array([_WIDTH, _HEIGHT])
    spots = {code: axes.transLimits.transform(middle) * room for code, middle in middles.items()}
    taken: list[Bbox] = []
    for code in sorted(spots, key=lambda code: -np.hypot(*(spots[code] / room - 0.5)))[:300]:
        half = np.array([canvas.inches([labels[code]], 7.5) / 2 + 0.06, 0.1])
        spot = np.clip(spots[code] + (0, 0.13), half, room - half)
        box = Bbox([spot - half, spot + half])
        if len(taken) < 60 and not box.count_overlaps(taken):
            taken.append(box)
            plate = {"boxstyle": "round,pad=0.2", "fc": "#ffffffd0", "ec": class_color(code)}
            x, y = spot / room
            place = {"ha": "center", "va": "center", "transform": axes.transAxes}
            axes.text(x, y, labels[code], place, size=7.5, bbox=plate | {"lw": 0.7})

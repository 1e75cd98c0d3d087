"""The map: decision regions on the plane of the first two principal components."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from PIL import Image
from sklearn.decomposition import PCA

from rbflow.inspection.display.charts import Axis, Chart, Series, class_color
from rbflow.inspection.display.wording import percent
from rbflow.model.fitted import Model
from rbflow.views.report.results import Results

_MAX_POINTS = 1500
_MAX_IN_KEY = 120
_GRID_BUDGET = 2e10  # Multiplications: a large network gets a coarser grid.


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

    chart: Chart
    variance: float
    agreement: float


def region_map(results: Results) -> Map:
    model, rng = results.model, np.random.default_rng(0)
    rows, kept = (
        np.sort(rng.permutation(n)[:_MAX_POINTS]) for n in (len(results.y), len(model.centers))
    )
    features = np.asarray(results.features[rows])
    plane = Plane.fit(np.vstack([features, model.centers[kept]]) if len(rows) < 10 else features)
    points, centers = plane.project(features), plane.project(model.centers[kept])
    left, right, bottom, top = extent = _extent(np.vstack([points, centers]))
    first, second = (percent(share, 0) for share in plane.variance)
    across = Axis(f"first principal component ({first} of the variance)", left, right)
    up = Axis(f"second principal component ({second})", bottom, top)

    names, series = results.labels[: len(model.classes)], []
    note = "Large dots are prototypes, by their own labels"
    if results.shows_examples:
        series = _by_class(points, results.y[rows], "dots", [""] * len(results.labels))
        note += f", and small ones test {results.noun}s"
    names = names if len(names) <= _MAX_IN_KEY else [""] * len(names)
    series += _by_class(centers, model.summary.center_labels[kept], "mark", names)
    backdrop = io.BytesIO()
    Image.fromarray(_shades(model, plane, extent)[::-1]).save(backdrop, "PNG")
    chart = Chart("Decision regions", across, up, series, f"{note}.", backdrop.getvalue())

    flattened = model.choose(model.outputs(plane.lift(points)))
    agreement = float(np.mean(flattened == results.predictions["rbf"][rows]))
    return Map(chart, float(plane.variance.sum()), agreement)


def _by_class(points: np.ndarray, codes: np.ndarray, kind: Any, names: list[str]) -> list[Series]:
    return [
        Series(names[code], x, y, class_color(code), kind)
        for code in np.unique(codes).tolist()
        for x, y in [points[codes == code].T]
    ]


def _extent(points: np.ndarray) -> tuple[float, float, float, float]:
    """Around nearly all the points: a few far ones would squeeze the others into a corner."""
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    margin = np.where(high > low, 0.07 * (high - low), 1)
    (left, bottom), (right, top) = low - margin, high + margin
    return float(left), float(right), float(bottom), float(top)


def _shades(model: Model, plane: Plane, extent: tuple[float, ...]) -> np.ndarray:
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
    colors = np.array([to_rgb(class_color(code)) for code in range(len(model.classes))])
    shades = np.c_[colors[np.concatenate(winners)], 0.26 * np.sqrt(np.concatenate(leads))]
    return (255 * shades).round().astype(np.uint8).reshape(side, side, 4)

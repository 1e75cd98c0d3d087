"""The ways of fitting a head that the defaults compare, with every "auto" filled in.

refined:      few centers, each with its own metric, trained by gradient descent.
solved:       many centers under one metric, with the output layer in closed form.
discriminant: for embeddings; few centers under Fisher's projection, with nothing to overfit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from rbflow.settings import TrainSettings

WIDE = 128  # more features than this are projected, and their shared metric stays diagonal
MIN_ANGULAR = 16  # dimensions; a narrower projection cannot spare the one that length takes
_SOLVED = {
    "kernel": "inverse_quadratic",
    "metric": None,
    "rank": 0,
    "projection": None,
    "shared_width": True,
    "solve": True,
    "refine": False,
}


@dataclass(frozen=True)
class Recipe:
    """All that decides a fit, given rows and centers. None marks what a search may still choose."""

    name: str
    kernel: str
    metric: str | None
    rank: int | str
    projection: int | None
    width: float | None
    shared_width: bool
    n_layers: int
    solve: bool
    ridge: float | None
    refine: bool
    output_init: str
    epochs: int
    batch_size: int
    learning_rate: float
    schedule: str
    weight_decay: float
    noise: float | None
    patience: int | None
    kmeans_weight: float
    discriminant: bool = False  # whether the projection starts as Fisher's, under wide kernels
    angular: bool = False  # whether distances compare directions from the middle of the classes
    # Chosen by search, in units that carry over from a fold to all rows.
    spread: float = 1.0  # s^2 over the mean r^2 between rows and centers
    relative_ridge: float = 1e-4  # alpha over the mean eigenvalue of H^T H
    metric_ridges: Sequence[float] = ()  # of each network whose gradients shape the next metric


def candidate_recipes(
    settings: TrainSettings, kind: str, shape: tuple[int, ...], classes: int
) -> list[Recipe]:
    """The recipes that `settings` leave open for features of `shape`, the preferred one first."""
    rows, features = shape
    defaults = _refined_defaults(settings, kind, rows, features, classes)
    refined = _filled(settings, "refined", defaults, rows)
    solved = _filled(settings, "solved", defaults | _SOLVED, rows)
    if settings.refine is False:
        return [solved]
    # Whoever sets one of these means the network to be trained.
    asked = ("epochs", "batch_size", "learning_rate", "weight_decay", "noise", "kmeans_weight")
    descends = any(getattr(settings, name) != "auto" for name in asked)
    descends |= settings.metric == "local" or settings.output_init == "random"
    descends |= settings.n_layers > 1 or settings.rank != "auto"
    if settings.refine is True or settings.solve is False or descends:
        return [refined]
    if settings.solve is True or settings.ridge != "auto":
        return [solved, refined]
    if kind == "table":
        return [refined, solved]
    if refined.metric != "euclidean" or refined.projection is None:
        return [refined]
    closed = replace(refined, name="discriminant", discriminant=True, refine=False, spread=0.3)
    if settings.projection == "auto":  # With nothing to train, it can afford every discriminant.
        closed = replace(closed, projection=min(features, max(refined.projection, classes + 16)))
    return [replace(closed, angular=(closed.projection or 0) >= MIN_ANGULAR), refined]


def _refined_defaults(
    settings: TrainSettings, kind: str, rows: int, features: int, classes: int
) -> dict[str, Any]:
    batch_size = min(max(rows // 8, 32), 256 if rows < 200_000 else 1024)
    narrow = min(features, max(64, min(classes + 16, 256)))
    plain = settings.metric not in ("auto", "local")  # a named shared metric is meant as it is
    defaults = {
        "kernel": "gaussian",
        "metric": "local",
        "rank": 2,
        "projection": None if plain else features if features <= WIDE else narrow,
        "width": None,
        "shared_width": False,
        "solve": settings.ridge != "auto",
        "ridge": None,
        "refine": True,
        "epochs": min(max(math.ceil(500_000 / rows), 3), 30),
        "batch_size": batch_size,
        "learning_rate": 0.03,
        "weight_decay": 0.0,
        "noise": None,
        "kmeans_weight": 0.0,
    }
    if kind == "image":
        defaults |= {
            "metric": "euclidean",
            "projection": narrow,
            "noise": 0.7,
            "kmeans_weight": 0.3,
        }
    return defaults


def _filled(settings: TrainSettings, name: str, defaults: dict[str, Any], rows: int) -> Recipe:
    given = {f.name: getattr(settings, f.name) for f in fields(Recipe) if hasattr(settings, f.name)}
    values = {key: defaults[key] if value == "auto" else value for key, value in given.items()}
    # A grid search hands over NumPy numbers, which JSON cannot store.
    values = {key: getattr(value, "item", lambda v=value: v)() for key, value in values.items()}
    if values["batch_size"] == "full":
        values["batch_size"] = rows
    return Recipe(name=name, **values)

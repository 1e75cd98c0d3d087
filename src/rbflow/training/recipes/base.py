"""The interface of a recipe, and what it is given to fit and to validate on."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.data.features import Encoder, Matrix, Roles
from rbflow.nn.base import Network
from rbflow.nn.devices import to_tensor
from rbflow.nn.distributed import from_first
from rbflow.nn.refine import Epoch, Rows
from rbflow.settings import ClusterSettings, Settings, TrainSettings
from rbflow.tasks.base import Task, ValidationScore
from rbflow.training.centers import Centers, Placement

SAMPLE = 4096  # Enough rows for a mean distance or the main directions.
FEW_ROWS = 600  # Up to here, a whole search is as quick as a short trial.
ANY: Any = None  # In `Recipe.takes`: every value of a setting.
# The settings that no recipe reads, or that all accept.
_GENERAL = "recipe n_centers patience class_weight costs calibrate false_alarm_rate"
_GENERAL += " loss quantile tweedie_power"


class Shape(NamedTuple):
    rows: int
    features: int
    outputs: int
    cluster: ClusterSettings = ClusterSettings()
    validated: bool = True
    has_classes: bool = True
    has_columns: bool = True  # If not, the features are a CNN's embedding.
    roles: Roles = Roles()
    usual_loss: bool = True
    shareable: bool = False  # Whether the network may hold no row.

    @classmethod
    def of(cls, X: Matrix, task: Task, encoder: Encoder, **rest: Any) -> "Shape":
        rest |= {"has_classes": task.has_classes, "has_columns": bool(encoder.groups)}
        rest |= {"roles": encoder.roles, "usual_loss": task.loss.usual}
        return cls(len(X), X.shape[1], task.n_outputs, **rest)


@dataclass(frozen=True)
class Problem:
    """The rows and centers of one fit."""

    task: Task
    rows: Rows
    place: Callable[[], Centers]  # Called only by a recipe that starts from placed centers.
    seed: int
    roles: Roles = field(default_factory=Roles)

    @cached_property
    def centers(self) -> Centers:
        return self.place()

    @cached_property
    def sample(self) -> Tensor:
        return self.rows.x[:: math.ceil(len(self.rows) / SAMPLE)]


class Fitted(NamedTuple):
    network: Network
    history: list[Epoch]
    center_rows: NDArray[np.int64] | None = None  # Where the centers are among the rows.


@dataclass(frozen=True)
class Trial:
    """A recipe with its choices made, and its outputs for the held-out rows, fold after fold."""

    recipe: "Recipe"
    outputs: Tensor
    scored: ValidationScore
    history: list[Epoch] = field(default_factory=list)
    abandoned: bool = False  # It was too far behind an earlier recipe to be worth tuning.
    networks: Sequence[Network] = ()  # One for each fold, fitted without it.
    finish: Callable[[], Fitted] | None = None  # Makes the final network, in place of a new fit.
    every_output: Tensor | None = None  # The outputs for `every_fold`, in row order.
    task: Task | None = None  # With the loss that it was fitted under.

    @property
    def score(self) -> float:
        return self.scored.score

    def beats(self, other: "Trial", errors: float = 1) -> bool:
        """Whether it is ahead by so many standard errors, on the rows that both were tried on."""
        mine, theirs = self._paired(other)
        gains = theirs - mine
        return len(gains) > 1 and bool(gains.mean() > errors * gains.std() / len(gains) ** 0.5)

    def ratio_to(self, other: "Trial") -> float:
        mine, theirs = self._paired(other)
        return float(mine.mean() / theirs.mean().clamp(min=1e-12))

    def _paired(self, other: "Trial") -> tuple[Tensor, Tensor]:
        count = min(len(self.outputs), len(other.outputs))
        return self.scored.errors[:count], other.scored.errors[:count]


@dataclass(frozen=True)
class Validation:
    """All training rows, their folds, and the centers that were placed for each fold.

    Recipes are compared on `folds`. `every_fold` has those and, on a large table, further ones.
    If they are `forward`, as in `Targets`. A `judge` scores the predictions of every loss.
    """

    task: Task
    rows: Rows
    folds: NDArray[np.int64]
    placement: Placement
    seed: int
    further_folds: NDArray[np.int64] | None = None
    forward: bool = False
    roles: Roles = field(default_factory=Roles)
    judge: Task | None = None

    def under(self, task: Task) -> "Validation":
        if task is self.task:
            return self
        return replace(self, task=task, rows=replace(self.rows, losses=task.losses))

    @property
    def every_fold(self) -> NDArray[np.int64]:
        return self.folds if self.further_folds is None else self.further_folds

    @cached_property
    def first_fold(self) -> "Validation":
        """For a short trial."""
        return replace(self, folds=np.where(self.folds == 0, 0, -1))

    @cached_property
    def indices(self) -> list[NDArray[np.intp]]:
        return [np.flatnonzero(self.folds == fold) for fold in range(self.folds.max() + 1)]

    @cached_property
    def held_out(self) -> list[Rows]:
        return [self.rows[to_tensor(fold)] for fold in self.indices]

    def whole(self, recipe: "Recipe") -> Problem:
        return Problem(self.task, self.rows, self._placer(recipe, -1), self.seed, self.roles)

    def problems(self, recipe: "Recipe") -> list[Problem]:
        """One for each fold, without that fold's rows."""
        parts = (self._outside(fold, recipe.search_rows) for fold in range(len(self.indices)))
        return [
            Problem(self.task, rows, self._placer(recipe, fold), self.seed, self.roles)
            for fold, rows in enumerate(parts)
        ]

    def trial(self, recipe: "Recipe", outputs: list[Tensor]) -> Trial:
        pooled = from_first(torch.cat(outputs).float())
        y, weights = (torch.cat([getattr(r, f) for r in self.held_out]) for f in ("y", "weights"))
        judge, judged = self.judge or self.task, pooled
        if judge is not self.task:
            judged = judge.least_squares_targets(self.task.loss.inverse_link(pooled)).float()
        return Trial(recipe, pooled, judge.judge(judged, y, weights), task=self.task)

    def score(self, recipe: "Recipe", networks: Sequence[Network]) -> Trial:
        pairs = zip(networks, self.held_out, strict=True)
        trial = self.trial(recipe, [network.scores(rows.x) for network, rows in pairs])
        return replace(trial, networks=networks)

    def in_row_order(self, outputs: Tensor) -> Tensor:
        return outputs[to_tensor(np.concatenate(self.indices).argsort())]

    def _placer(self, recipe: "Recipe", part: int) -> Callable[[], Centers]:
        return partial(self.placement.get(recipe.centers).__getitem__, part)

    def _outside(self, fold: int, limit: int) -> Rows:
        """Past `limit` rows, common strata are thinned and weigh more."""
        chosen = np.flatnonzero(self.folds != fold)
        if len(chosen) <= limit:
            return self.rows[to_tensor(chosen)]
        strata = self.task.strata(self.rows.y.cpu().numpy()[chosen])
        counts = np.bincount(strata).clip(min=1)
        rate = np.maximum(limit / len(chosen), limit / 4 / len(counts) / counts).clip(max=1)[strata]
        kept = np.random.default_rng(self.seed).random(len(chosen)) < rate
        part = self.rows[to_tensor(chosen[kept])]
        boost = torch.from_numpy(1 / rate[kept]).to(part.weights)
        return replace(part, weights=part.weights * boost / boost.mean())


@dataclass(frozen=True, kw_only=True)
class Recipe(ABC):
    """One way of fitting a network. Its fields are all that decides a fit, given a `Problem`.

    A field that shares its name with one of `TrainSettings` takes the user's value.
    """

    name: ClassVar[str]
    takes: ClassVar[Mapping[str, Any]]  # The values that it honours, for each setting of a network.
    # Whether it is for tables or for embeddings, and for classes or for numbers. None is for both.
    for_tables: ClassVar[bool | None] = None
    for_classes: ClassVar[bool | None] = None
    centers: ClassVar[str] = "few"  # The set that it wants from the `Placement`.
    search_rows: ClassVar[int] = 200_000  # The most rows in a fold's fit. The final fit has all.
    margin: ClassVar[float] = 0.98  # It gives way to a score under this fraction of its own.
    readable: ClassVar[bool] = True  # Whether a few of its centers explain a prediction.
    moves_centers: ClassVar[bool] = True  # If not, its network holds the centers as placed.
    keeps_rows: ClassVar[bool] = False  # Whether its centers are always rows, held as they are.
    # While it leads, a search goes on only if its short trial comes within this factor.
    promising: ClassVar[float] = 1.0
    seldom_beaten: ClassVar[bool] = False  # While it leads, every rival first gets a short trial.
    has_trend: ClassVar[bool] = False  # Whether it keeps the time out of its distances.
    any_loss: ClassVar[bool] = True  # If not, it fits by least squares.

    @classmethod
    def accepts(cls, given: Mapping[str, Any]) -> bool:
        """Whether it honours all the settings that the user changed."""
        allowed = dict.fromkeys(_GENERAL.split(), ANY) | dict(cls.takes)
        return all(
            name in allowed and (allowed[name] is ANY or value in allowed[name])
            for name, value in given.items()
        )

    @classmethod
    def is_wanted(cls, given: Mapping[str, Any]) -> bool:
        """Whether these settings put it first, among any recipes."""
        return False

    @classmethod
    def suits(cls, shape: Shape, earlier: Sequence["Recipe"]) -> bool:
        """Whether it is worth trying unasked on such data, after the `earlier` recipes."""
        return True

    @classmethod
    @abstractmethod
    def propose(cls, settings: TrainSettings, shape: Shape) -> Self:
        """The recipe with every "auto" filled in, for settings that it accepts."""

    @abstractmethod
    def fit(self, problem: Problem) -> Fitted: ...

    def validate(self, validation: Validation, leader: Trial | None) -> Trial:
        """Make any open choices on the folds. `leader` is the best of the earlier recipes."""
        return validation.score(self, [self.fit(p).network for p in validation.problems(self)])

    def improve(self, validation: Validation, trial: Trial) -> Trial:
        """Make the choices that are worth their time only once this recipe has won."""
        return trial

    def cheaper(self, share: float = 1) -> Self:
        """A rougher version, for a question on the side. It may train for a `share` as long."""
        return self

    @property
    def from_zero(self) -> bool:
        """Whether a center's activation counts from zero, and not from its mean."""
        return False

    def to_dict(self) -> dict[str, Any]:
        return {"name": self.name, **asdict(self)}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**{part.name: stored[part.name] for part in fields(cls) if part.name in stored})

    @classmethod
    def filled(cls, settings: TrainSettings, shape: Shape, defaults: Mapping[str, Any]) -> Self:
        given = {name: value for name, value in vars(settings).items() if value != "auto"}
        if settings.batch_size == "full":
            given["batch_size"] = shape.rows
        return cls.from_dict({**defaults, **given})


def any_keeps_rows(recipes: Sequence[Recipe]) -> bool:
    return any(recipe.keeps_rows for recipe in recipes)


def changed(*sections: Settings) -> dict[str, Any]:
    """The settings that differ from their defaults."""
    parts = ((part, getattr(one, part.name)) for one in sections for part in fields(one))
    return {part.name: value for part, value in parts if value != part.default}

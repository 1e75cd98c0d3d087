"""Few centers, each with its own metric, trained by gradient descent."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import torch

from rbflow.nn.kernels import KERNELS
from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.neighbours import neighbours
from rbflow.nn.refine import Descent, Epoch, Rows, descend
from rbflow.nn.threads import threads_for
from rbflow.progress import progress
from rbflow.settings import TrainSettings
from rbflow.training.recipes.base import (
    ANY,
    FEW_ROWS,
    Fitted,
    Problem,
    Recipe,
    Shape,
    Trial,
    Validation,
    any_keeps_rows,
)
from rbflow.training.recipes.layered import SHAPE, WIDE, Layered, narrow, ridge_solver, set_output

MAX_NOISE, NOISE_PER_SPACING = 0.3, 0.75
START_RIDGE = 0.1  # Refinement starts better from weights that do not oscillate.
_BRIEF_ROWS = 30_000  # How many rows a short trial sees.
_SETTINGS = (
    "metric rank projection n_layers solve ridge output_init epochs batch_size learning_rate "
    "schedule weight_decay noise kmeans_weight"
)
UPSET = 1.1  # A training loss this far above the best epoch's is the peak learning rate's doing.


@dataclass(frozen=True, kw_only=True)
class Refined(Layered):
    solve: bool  # Whether the output layer starts at its closed-form solution.
    epochs: int
    batch_size: int
    ridge: float | None = None
    learning_rate: float = 0.03
    schedule: str = "one_cycle"
    weight_decay: float = 0.0
    noise: float | None = None  # None follows the spacing of the rows.
    patience: int | None = None
    kmeans_weight: float = 0.0

    name = "refined"
    takes = SHAPE | dict.fromkeys(_SETTINGS.split(), ANY) | {"refine": [True]}
    for_tables = True
    promising = 2.5  # The table suits a plain distance, where many centers gain much more.

    @classmethod
    def suits(cls, shape: Shape, earlier: Sequence[Recipe]) -> bool:
        """On few rows or on numbers it may look better than a strong rival, but seldom is."""
        contends = shape.has_classes and shape.rows > FEW_ROWS and not any_keeps_rows(earlier)
        return contends or not any(recipe.seldom_beaten for recipe in earlier)

    @classmethod
    def propose(cls, settings: TrainSettings, shape: Shape) -> Self:
        return cls.filled(settings, shape, cls.defaults(settings, shape))

    @classmethod
    def defaults(cls, settings: TrainSettings, shape: Shape) -> dict[str, Any]:
        rows, features = shape.rows, shape.features
        plain = settings.metric not in ("auto", "local")  # A named shared metric is meant as it is.
        return {
            "kernel": "gaussian",
            "metric": "local",
            "rank": 2,
            "projection": None if plain else features if features <= WIDE else narrow(shape),
            # For a number, each center's own target makes a poor starting weight.
            "solve": settings.ridge != "auto" or not shape.has_classes,
            "epochs": min(max(math.ceil(500_000 / rows), 3), 30),
            "batch_size": min(max(rows // 8, 32), 256 if rows < 200_000 else 1024),
        }

    @property
    def from_zero(self) -> bool:
        starts_so = self.output_init == "class" and not self.solve
        return starts_so and self.n_layers == 1 and KERNELS[self.kernel].bounded

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"refine": True, "relative_ridge": START_RIDGE}

    def fit(self, problem: Problem) -> Fitted:
        network = self._solved_start(problem)
        epochs = progress(self.descend(network, problem), "Training", self.epochs)
        return Fitted(network, list(epochs))

    def validate(self, validation: Validation, leader: Trial | None) -> Trial:
        """Train all folds in step until `patience` epochs bring no gain, and keep the best epoch.

        The final fit runs a whole schedule of that length, so that it does not end at a high rate.
        """
        if leader and leader.recipe.seldom_beaten:
            brief = replace(self, epochs=min(self.epochs, _BRIEF_ROWS // len(validation.rows) + 1))
            trial = Recipe.validate(brief, validation.first_fold, None)
            if trial.ratio_to(leader) > 1:
                return replace(trial, abandoned=True)
        problems = validation.problems(self)
        networks = list(map(self._solved_start, problems))
        runs = list(map(self.descend, networks, problems))
        history: list[Epoch] = []
        best, best_epoch, waiting_since = None, 0, 0
        for epoch in progress(range(1, self.epochs + 1), "Validating"):
            records = [next(run) for run in runs]
            trial = validation.score(self, networks)
            history.append(record := epoch_record(records, trial))
            if not (best and self.patience) or trial.score < best.score:
                best, best_epoch, waiting_since = trial, epoch, epoch
                best = replace(best, networks=deepcopy(networks))
            elif self.schedule == "one_cycle" and (
                record["loss"] > UPSET * history[best_epoch - 1]["loss"]
            ):
                waiting_since = epoch  # That is no overfitting, and passes as the rate falls.
            elif epoch - waiting_since >= self.patience:
                break
        assert best is not None
        return replace(best, recipe=replace(self, epochs=best_epoch), history=history)

    def descend(
        self, network: RBFNetwork, problem: Problem, rows: Rows | None = None
    ) -> Iterator[Epoch]:
        """Train one epoch at a time, on the problem's rows unless others are given."""
        x, rows = problem.sample, problem.rows if rows is None else rows
        spread = x.std(0, correction=0)
        descent = Descent(
            epochs=self.epochs,
            batch_size=self.batch_size,
            learning_rate=self.learning_rate,
            one_cycle=self.schedule == "one_cycle",
            weight_decay=self.weight_decay,
            noise=spread * (_spacing(problem) if self.noise is None else self.noise),
            kmeans_weight=self.kmeans_weight,
            step_sizes=self._step_sizes(float(spread.square().mean().sqrt()), x.shape[1]),
        )
        generator = torch.Generator(x.device).manual_seed(problem.seed)
        epochs = descend(network, rows, descent, generator)
        work = 3 * self.epochs * len(rows) * sum(p.numel() for p in network.parameters())
        for _ in range(self.epochs):
            with threads_for(work):
                record = next(epochs)
            yield record

    def _solved_start(self, problem: Problem) -> RBFNetwork:
        network = self.start(problem)
        if self.solve:
            solver = ridge_solver(network, problem)
            alpha = START_RIDGE * solver.unit if self.ridge is None else self.ridge
            set_output(network, problem.task, *solver.solve(alpha))
        return network

    def _step_sizes(self, spread: float, features: int) -> Callable[[str], float]:
        """Adam moves every value about equally far, so each tensor steps in its own units."""
        starts_at_classes = self.output_init == "class" and not self.solve

        def size(name: str) -> float:
            if name == "output.weight" and starts_at_classes and not KERNELS[self.kernel].bounded:
                # Far centers have the largest activations, and would drown the near ones.
                return 0.003
            if name == "layers.0.centers":
                return spread
            if name.endswith(("projection", "lower")):
                return min(1.0, 16 / features)
            return min(1.0, 4 / features**0.5) if name.endswith("factors") else 1.0

        return size


class RefinedEmbeddings(Refined):
    """The same recipe, with defaults for a CNN's wide embeddings of few images."""

    for_tables = False

    @classmethod
    def defaults(cls, settings: TrainSettings, shape: Shape) -> dict[str, Any]:
        own = {"metric": "euclidean", "noise": 0.7, "kmeans_weight": 0.3}
        return super().defaults(settings, shape) | own | {"projection": narrow(shape)}


def epoch_record(records: Sequence[Epoch], trial: Trial) -> Epoch:
    """The mean of the folds' training losses, and how their networks did on the held-out rows."""
    means = {key: sum(record[key] for record in records) / len(records) for key in records[0]}
    measured = {f"validation_{key}": value for key, value in trial.scored.metrics.items()}
    return means | {"epoch": records[0]["epoch"]} | measured


def _spacing(problem: Problem) -> float:
    """Noise that just fills the space between neighbouring rows, in standard deviations."""
    x = problem.rows.x
    distances = neighbours(x[:: math.ceil(len(x) / 256)], x, 2)[0][:, -1]
    total = problem.sample.var(0, correction=0).sum().sqrt().clamp(min=1e-12)
    return min(MAX_NOISE, NOISE_PER_SPACING * float(distances.mean() / total))

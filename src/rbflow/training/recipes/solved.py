"""Many centers under one metric, with the output layer in closed form."""

import math
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import torch
from torch import Tensor

from rbflow.nn.blocks import map_blocks
from rbflow.nn.kernels import KERNELS
from rbflow.nn.layered.gradient_metric import adopt_metric, gradient_outer_product
from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.layered.solve import RidgeSolver
from rbflow.nn.metrics import Diagonal, Full
from rbflow.progress import progress
from rbflow.settings import TrainSettings
from rbflow.training.centers import Centers
from rbflow.training.recipes.base import (
    ANY,
    FEW_ROWS,
    SAMPLE,
    Fitted,
    Problem,
    Recipe,
    Shape,
    Trial,
    Validation,
    any_keeps_rows,
)
from rbflow.training.recipes.layered import SHAPE, WIDE, Layered, ridge_solver, set_output

RIDGES = (1e1, 1e0, 1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 1e-7)
SPREAD_STEP, SPREAD_RANGE = 4.0, (1 / 5000, 20)
METRIC_STEPS = 4
GENTLE_METRIC, SHARP_METRIC = (0.5, 0.05), (1.0, 0.02)  # Power and shrinkage.
WORTHWHILE = 0.98  # A costlier model must bring the score down to this fraction.
TRIAL_CENTERS = 250


class _Point(NamedTuple):
    """A place in the search: a setting, its trial, and each fold's network at that setting."""

    recipe: "Solved"
    trial: Trial
    networks: list[RBFNetwork]


@dataclass(frozen=True, kw_only=True)
class Solved(Layered):
    solve: bool = True  # False leaves each center with a weight for its own class.
    ridge: float | None = None
    # Validation chooses these, in units that carry over from a fold to all rows.
    spread: float = 1.0  # s^2 over the mean r^2 between rows and centers.
    relative_ridge: float = 1e-4  # alpha over the mean eigenvalue of H^T H.
    metric_ridges: Sequence[float] = ()  # Of each network whose gradients shape the next metric.

    name = "solved"
    centers = "many"
    search_rows = 15_000
    readable = moves_centers = any_loss = False
    takes = SHAPE | {"projection": ANY, "ridge": ANY, "solve": [True]}
    takes |= {"metric": ["euclidean", "diagonal", "full"]}

    @classmethod
    def accepts(cls, given: Mapping[str, Any]) -> bool:
        """With refinement turned off, its settings no longer count."""
        if given.get("refine") is False:
            return given.keys().isdisjoint(["exposure", "monotonic_cst"])
        return super().accepts(given)

    @classmethod
    def is_wanted(cls, given: Mapping[str, Any]) -> bool:
        return given.get("refine") is False or given.get("solve") is True or "ridge" in given

    @classmethod
    def suits(cls, shape: Shape, earlier: Sequence[Recipe]) -> bool:
        """Classes of embeddings lie so far apart that few centers do as well. So do rows that
        vote, and those can be read."""
        return (shape.has_columns or not shape.has_classes) and not any_keeps_rows(earlier)

    @classmethod
    def propose(cls, settings: TrainSettings, shape: Shape) -> Self:
        defaults = {"kernel": "inverse_quadratic", "metric": None, "shared_width": True}
        return cls.filled(settings, shape, defaults)

    def fit(self, problem: Problem) -> Fitted:
        """The metric is learned on the way, in the steps that validation took."""
        network = self.start(problem).double()  # Least-squares weights are large, and cancel.
        ridges = [*self.metric_ridges, self.relative_ridge] if self.solve else []
        for step, ridge in enumerate(ridges):
            if step:
                network = self._with_learned_metric(network, problem, step)
            self.widen(network, problem, self.spread)
            solution = self._solution(ridge_solver(network, problem), ridge)
            set_output(network, problem.task, *solution)
        return Fitted(network, [])

    def validate(self, validation: Validation, leader: Trial | None) -> Trial:
        """Choose width and ridge, then learn the metric for as long as that helps."""
        if not self.solve:
            return super().validate(validation, leader)
        if leader and len(validation.rows) > FEW_ROWS:
            trial = self._short_trial(validation)
            if trial.ratio_to(leader) > leader.recipe.promising:
                return replace(trial, abandoned=True)
        problems = validation.problems(self)
        best = self._best_ridge(validation, problems, [self.start(p).double() for p in problems])
        best = self._best_width(validation, problems, best)
        metrics = [self.metric] if self.metric in ("diagonal", "full") else []
        if self.metric is None:
            wide = (self.projection or validation.rows.x.shape[1]) > WIDE
            metrics = ["diagonal"] if wide else ["diagonal", "full"]
            best = best._replace(recipe=replace(best.recipe, metric="euclidean"))
        for step in progress(range(1, METRIC_STEPS + 1) if metrics else (), "Learning the metric"):
            options, ridges = [], (*best.recipe.metric_ridges, best.recipe.relative_ridge)
            for metric in metrics:
                recipe = replace(best.recipe, metric=metric, metric_ridges=ridges)
                pairs = zip(best.networks, problems, strict=True)
                networks = [recipe._with_learned_metric(*pair, step) for pair in pairs]
                options.append(recipe._best_ridge(validation, problems, networks))
            found = min(options, key=lambda option: option.trial.score)
            if found.trial.score > WORTHWHILE * best.trial.score:
                break
            best, metrics = found, [str(found.recipe.metric)]
        return replace(best.trial, recipe=best.recipe, networks=best.networks)

    def _short_trial(self, validation: Validation) -> Trial:
        """On samples of the rows, with some of them as centers, and the better of two widths."""
        problems = list(map(_sampled, validation.problems(self)))
        networks = [self.start(problem).double() for problem in problems]
        options = (replace(self, spread=spread) for spread in (1.0, 1 / SPREAD_STEP**2))
        trials = (option._best_ridge(validation, problems, networks).trial for option in options)
        return min(trials, key=lambda trial: trial.score)

    def _best_width(self, validation: Validation, problems: list[Problem], best: _Point) -> _Point:
        """Walk downhill from the first width, in whichever direction helps."""
        start, adjustable = best, self.width is None and KERNELS[self.kernel].bounded
        for factor in (1 / SPREAD_STEP, SPREAD_STEP) if adjustable else ():
            while SPREAD_RANGE[0] < best.recipe.spread * factor < SPREAD_RANGE[1]:
                moved = replace(self, spread=best.recipe.spread * factor)
                found = moved._best_ridge(validation, problems, deepcopy(best.networks))
                gain = found.trial.score / max(best.trial.score, 1e-12)
                best = found if gain < 1 else best
                if gain > WORTHWHILE:
                    break
            if best is not start:
                break
        return best

    def _best_ridge(
        self, validation: Validation, problems: list[Problem], networks: list[RBFNetwork]
    ) -> _Point:
        """Solve the networks, in place, at this recipe's width."""
        ridges = RIDGES if self.ridge is None else RIDGES[:1]
        solutions, outputs = [], []
        for network, problem, rows in zip(networks, problems, validation.held_out, strict=True):
            self.widen(network, problem, self.spread)
            solver = ridge_solver(network, problem)
            solutions.append([self._solution(solver, ridge) for ridge in ridges])
            scale = problem.task.least_squares_scale
            outputs.append(_outputs_of_each(network, rows.x, scale, solutions[-1]))
        trials = [validation.trial(self, list(folds)) for folds in zip(*outputs, strict=True)]
        best = min(range(len(ridges)), key=lambda index: trials[index].score)
        assert math.isfinite(trials[best].score)
        for network, options in zip(networks, solutions, strict=True):
            set_output(network, validation.task, *options[best])
        recipe = replace(self, relative_ridge=ridges[best])
        return _Point(recipe, replace(trials[best], recipe=recipe), networks)

    def _solution(self, solver: RidgeSolver, relative: float) -> tuple[Tensor, Tensor]:
        return solver.solve(relative * solver.unit if self.ridge is None else self.ridge)

    def _with_learned_metric(self, earlier: RBFNetwork, problem: Problem, step: int) -> RBFNetwork:
        """A new network whose metric stretches the directions that `earlier`'s output uses."""
        diagonal = self.metric == "diagonal"
        outer = gradient_outer_product(earlier, problem.sample, diagonal=diagonal)
        network = self.start(problem).double()
        assert isinstance(network.first.metric, Diagonal | Full)
        # Once weighting the columns has paid, the useless ones can be all but switched off.
        strength = SHARP_METRIC if diagonal and step > 1 else GENTLE_METRIC
        adopt_metric(network.first.metric, outer, *strength)
        return network


def _sampled(problem: Problem) -> Problem:
    generator = torch.Generator().manual_seed(problem.seed)
    rows = problem.rows[torch.randperm(len(problem.rows), generator=generator)[:SAMPLE]]
    strata = problem.task.strata(rows.y[:TRIAL_CENTERS].cpu().numpy())
    centers = Centers(rows.x[:TRIAL_CENTERS], torch.from_numpy(strata))
    return replace(problem, rows=rows, place=lambda: centers)


def _outputs_of_each(
    network: RBFNetwork, x: Tensor, scale: float, solutions: list[tuple[Tensor, Tensor]]
) -> tuple[Tensor, ...]:
    """The outputs under each output layer, from one pass over the activations."""
    weight, bias = (torch.cat(parts) * scale for parts in zip(*solutions, strict=True))
    hidden = network.hidden_function()
    outputs = map_blocks(lambda rows: (hidden(rows) @ weight.T + bias).float(), x, weight.shape[1])
    return outputs.chunk(len(solutions), dim=1)

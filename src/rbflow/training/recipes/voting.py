"""For short tables of classes: the rows near the boundaries vote, under a learned metric."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, cast

import torch
from torch import Tensor

from rbflow.errors import RBFlowError, setting
from rbflow.nn.distributed import from_first
from rbflow.nn.layered import votes
from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.metrics import Diagonal, Full
from rbflow.nn.modes import seeded
from rbflow.nn.refine import Rows
from rbflow.progress import progress
from rbflow.settings import TrainSettings
from rbflow.training.recipes.base import FEW_ROWS, Fitted, Problem, Recipe, Shape, Trial, Validation

USUAL_ROWS, MAX_ROWS = 5_000, 20_000  # For "auto" to try it, and at all: it costs rows^3.
MAX_CLASSES = 100
MIXED_FEATURES = 256  # More features than this are only stretched.
SPREADS, RIDGES = (0.3, 0.1, 0.03), (0.3, 0.03)
READABLE = 0.96  # The share of rows whose top prototype should be of the predicted class.
FIRST_RIDGE, PROMISING = 0.1, 1.02  # A first trial must come within this factor of the leader.
HOPELESS = 1.05  # And its search within this, for the signs to be worth their time.


@dataclass(frozen=True, kw_only=True)
class Voting(Recipe):
    stretch: str = "plain"  # One of `votes.Metrics`.
    spread: float = SPREADS[0]  # s^2 over the mean r^2 between rows.
    softness: float = RIDGES[0]  # The ridge.

    name = "voting"
    takes = dict.fromkeys(["kernel"], ("inverse_quadratic",))
    for_tables, for_classes = True, True
    keeps_rows = True

    @classmethod
    def accepts(cls, given: Mapping[str, Any]) -> bool:
        """The rows decide how many centers there are."""
        chosen = "recipe" in given or "kernel" not in given
        return super().accepts(given) and chosen and "n_centers" not in given

    @classmethod
    def suits(cls, shape: Shape, earlier: Sequence[Recipe]) -> bool:
        small = shape.rows <= USUAL_ROWS and shape.outputs <= MAX_CLASSES
        return small and shape.validated and not shape.shareable

    @classmethod
    def propose(cls, settings: TrainSettings, shape: Shape) -> Self:
        if shape.rows > MAX_ROWS:
            raise RBFlowError(
                f"The recipe 'voting' takes at most {MAX_ROWS:,} training rows, and there are "
                f"{shape.rows:,}. Set {setting('train.recipe')} to 'auto'."
            )
        return cls()

    @property
    def from_zero(self) -> bool:
        return True

    def fit(self, problem: Problem) -> Fitted:
        return self._fitted(_Voters(problem))

    def validate(self, validation: Validation, leader: Trial | None) -> Trial:
        """Rank the metrics, and then the widths, by least squares, which is many times as quick.

        Under a wide kernel, the large weights between two close classes reach the rows of a third.
        So the best width is taken that leaves the top prototypes `READABLE`.
        """
        folds = list(map(_Voters, validation.problems(self)))
        narrow = validation.rows.x.shape[1] <= MIXED_FEATURES
        metrics = votes.METRICS if narrow else ("columns", "plain")
        if leader and len(validation.rows) > FEW_ROWS:
            (first,) = replace(self, stretch=metrics[0])._rough(validation, folds, [FIRST_RIDGE])
            if first.ratio_to(leader) > PROMISING:
                return replace(first, abandoned=True)
        found: list[Trial] = []
        for stretch in progress(metrics, "Learning the metric"):
            found += replace(self, stretch=stretch)._rough(validation, folds)
        chosen = cast(Voting, min(found, key=_score).recipe)
        found = [trial for trial in found if cast(Voting, trial.recipe).stretch == chosen.stretch]
        for spread in SPREADS[1:]:
            found += replace(chosen, spread=spread)._rough(validation, folds)
        for rough in sorted(found, key=_score):
            if leader and rough.ratio_to(leader) > HOPELESS:
                return replace(rough, abandoned=True)
            fits = list(map(cast(Voting, rough.recipe)._fitted, folds))
            agrees = torch.cat(list(map(_agrees, fits, validation.held_out)))
            if from_first(agrees.mean()) >= READABLE:
                break
        return validation.score(rough.recipe, [fit.network for fit in fits])

    def _rough(
        self, validation: Validation, folds: list["_Voters"], ridges: Sequence[float] = RIDGES
    ) -> list[Trial]:
        """A trial for each ridge."""
        outputs: dict[float, list[Tensor]] = {ridge: [] for ridge in ridges}
        for fold, held in zip(folds, validation.held_out, strict=True):
            metric, z, squared = fold.placed(self)
            gram, new = (votes.kernel(x, z, squared) for x in (z, votes.mapped(held.x, metric)))
            for ridge, found in outputs.items():
                found.append(new @ votes.least_squares(gram, fold.signs, ridge / fold.weights))
        return [validation.trial(replace(self, softness=r), own) for r, own in outputs.items()]

    @torch.no_grad()
    def _fitted(self, voters: "_Voters") -> Fitted:
        metric, z, squared = voters.placed(self)
        gram = votes.kernel(z, z, squared)
        weights = votes.votes(gram, voters.signs, self.softness / voters.weights)
        kept = weights.any(1).nonzero()[:, 0]
        kind = "euclidean" if self.stretch == "plain" else ("diagonal", "full")[metric.ndim - 1]
        shape: Any = {"kernel": "inverse_quadratic", "metric": kind, "shared_width": True}
        with seeded(0, z.device):
            network = RBFNetwork(z.shape[1], len(kept), weights.shape[1], **shape)
        layer = network.to(z.device).double().first
        layer.centers.copy_(voters.x[kept])
        layer.log_width.copy_(0.5 * squared.log())
        if isinstance(layer.metric, Diagonal):
            layer.metric.log_scale.copy_(metric.log())
        elif isinstance(layer.metric, Full):
            lower = torch.linalg.qr(metric.double().T).R.T
            layer.metric.log_scale.copy_(lower.diagonal().abs().log())
            layer.metric.lower.copy_(lower.tril(-1) * lower.diagonal().sign())
        network.output.weight.copy_(weights[kept].T)
        network.output.bias.copy_(weights.double().sum(0))
        return Fitted(network, [], voters.at[kept].cpu().numpy())


class _Voters:
    """A problem's distinct rows. One that has copies weighs as much as they all."""

    def __init__(self, problem: Problem) -> None:
        rows, self._classes = problem.rows, problem.task.n_outputs
        owners = torch.cat([rows.x, rows.y[:, None]], 1).unique(dim=0, return_inverse=True)[1]
        firsts = owners.new_full((int(owners.max()) + 1,), len(rows))
        firsts.scatter_reduce_(0, owners, torch.arange(len(rows), device=owners.device), "amin")
        totals = owners.cpu().bincount(rows.weights.cpu()).to(rows.x)
        self.at, order = firsts.sort()
        self.x, self._y, self.weights = rows.x[self.at], rows.y[self.at], totals[order] + 1e-12
        self.signs = votes.signs_of(self._y, self._classes)

    @cached_property
    def _metrics(self) -> votes.Metrics:
        return votes.Metrics(self.x, self._y, self._classes)

    def placed(self, recipe: Voting) -> tuple[Tensor, Tensor, Tensor]:
        """The metric, the rows under it, and the squared width."""
        z = votes.mapped(self.x, metric := getattr(self._metrics, recipe.stretch))
        return metric, z, votes.squared_width(z, recipe.spread)


@torch.no_grad()
def _agrees(fit: Fitted, rows: Rows) -> Tensor:
    """For each row, whether the center with the largest share is of the predicted class."""
    network = cast(RBFNetwork, fit.network)
    weight, h = network.output.weight, network.activations(rows.x)
    first, second = network.from_activations(h).topk(2).indices.T
    return (weight.argmax(0)[((weight[first] - weight[second]) * h).argmax(1)] == first).float()


def _score(trial: Trial) -> float:
    return trial.score

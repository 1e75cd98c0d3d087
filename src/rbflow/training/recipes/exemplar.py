"""Centers on training rows, under a distance that learns a curve for each numeric column.

Two members leave out each validation fold, one quick to bend its curves and one slow, or in a long
table one member. The mean of all members is the model, with no refit. Where there are too few folds
for that, the members are trained again on all rows, for the number of epochs that validation chose.
In time order, each pair predicts a stretch from the rows before it, and further members, which
learn from all rows beside them, are the model.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, ClassVar, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from rbflow.model.examples import AVERAGED_ROWS, nearest_to_centers
from rbflow.nn.devices import to_tensor
from rbflow.nn.distributed import from_first
from rbflow.nn.exemplar.curves import CurveEmbedding
from rbflow.nn.exemplar.descent import MemberDescent, descend_members
from rbflow.nn.exemplar.network import ExemplarNetwork
from rbflow.nn.refine import Epoch, Rows
from rbflow.progress import progress
from rbflow.settings import TrainSettings
from rbflow.tasks.base import Task
from rbflow.training.centers import central_rows
from rbflow.training.recipes.base import ANY, Fitted, Problem, Recipe, Shape, Trial, Validation
from rbflow.training.recipes.growth import SIZES, still_learning
from rbflow.training.trends import carry_forward

MAX_FEATURES, MAX_OUTPUTS, MAX_CENTERS = 1024, 64, 256  # For "auto" to try this recipe.
LEAST_MEMBERS = 10
EVERY_FOLD = -2  # What a member leaves out that learns from all rows.
LEAST_FOLDS = 4  # With fewer, a member would learn from too small a share of the rows.
MONOTONE_CENTERS = 48
FEW_CENTERS = 3  # A stratum with fewer cannot spare one.
JUDGED_ROWS = 6000  # Enough to choose the epoch, or in a long table a tenth of the rows.
USUAL_ROWS = 2500  # The penalties and the knots are stated for a table of this length.
MANY_ROWS, FEW_MEMBERS = 20_000, 5  # From here, or sooner with many classes, one for each fold.


@dataclass(frozen=True, kw_only=True)
class Exemplar(Recipe):
    n_centers: int
    resizes: bool  # Whether validation may choose a larger network.
    epochs: int  # Of the whole schedule.
    batch_size: int
    members: int = LEAST_MEMBERS
    stop: int | None = None  # The epoch that is kept.
    patience: int | None = 10
    learning_rate: float = 0.09
    projection: int = 12
    curves: int = 4  # For each numeric column.
    intervals: int = 40
    lasso: float = 0.005
    ramp_lasso: float = 1e-4
    smoothing: float = 2e-5
    dropout: float = 0.045
    averaging: float = 0.2
    power: float = 1.0
    spread: float = 0.8
    ripple: float = 0.0  # How unevenly the further curves start.
    start_weight: float = 2.0  # A center's weight starts at this multiple of its own target.
    ramp_step: float = 0.4
    slow_ramps: float = 0.25  # The slower members' share of that.
    map_step: float = 0.24
    weight_step: float = 0.5
    gain_step: float = 1.0

    name = "exemplar"
    takes = dict.fromkeys(["epochs", "batch_size", "learning_rate", "projection"], ANY)
    takes |= dict.fromkeys(["exposure", "monotonic_cst"], ANY)
    takes |= {"kernel": ["gaussian"], "refine": [True]}
    for_tables, for_classes = True, True
    promising, seldom_beaten, has_trend = 0.95, True, True
    usual_centers: ClassVar[int] = 24
    # Two members hold a row out. The mean of all gains on theirs about as theirs does on one.
    averaging_gain: ClassVar[float] = 0
    least_epochs: ClassVar[int] = 0
    most_epochs: ClassVar[int] = 100

    @classmethod
    def accepts(cls, given: Mapping[str, Any]) -> bool:
        """Its centers stay training rows, so a wish to refine them does not select it."""
        return super().accepts(given) and ("recipe" in given or "refine" not in given)

    @classmethod
    def is_wanted(cls, given: Mapping[str, Any]) -> bool:
        return "exposure" in given or "monotonic_cst" in given

    @classmethod
    def suits(cls, shape: Shape, earlier: Sequence[Recipe]) -> bool:
        small = shape.features <= MAX_FEATURES and shape.outputs <= MAX_OUTPUTS
        judged = shape.validated or bool(shape.roles.trends)
        return small and judged and shape.outputs <= cls._count(shape) <= MAX_CENTERS

    @classmethod
    def propose(cls, settings: TrainSettings, shape: Shape) -> Self:
        if settings.projection is None:
            settings = replace(settings, projection=shape.features)
        free = shape.cluster.n_centers, settings.projection, settings.epochs, settings.batch_size
        resizes = all(value == "auto" for value in (*free, settings.learning_rate))
        sizes = {"n_centers": cls._count(shape), "resizes": resizes}
        return cls.filled(settings, shape, sizes | cls.defaults(shape))

    @classmethod
    def _count(cls, shape: Shape) -> int:
        # A monotone column acts through the centers' gains, so it needs more of them.
        usual = max(cls.usual_centers, MONOTONE_CENTERS * bool(shape.roles.signs))
        usual = max(min(usual, shape.rows // 4), FEW_CENTERS * shape.outputs)
        return usual if shape.cluster.n_centers == "auto" else shape.cluster.n_centers

    @classmethod
    def defaults(cls, shape: Shape, steps: int = 1200) -> dict[str, Any]:
        rows, growth = shape.rows, (shape.rows / USUAL_ROWS) ** 0.7
        batch = min(max(rows // 11, 32), 256 if rows < 50_000 else 512 if rows < 500_000 else 1024)
        least = 10 if rows < 50_000 else 3
        return {
            "members": LEAST_MEMBERS
            if rows * max(1, shape.outputs / 8) < MANY_ROWS
            else FEW_MEMBERS,
            "batch_size": batch,
            "epochs": min(max(round(steps / math.ceil(rows / batch)), least), cls.most_epochs),
            "intervals": int(min(max(cls.intervals * growth, 8), 128)),
            "lasso": cls.lasso / growth,
            "ramp_lasso": cls.ramp_lasso / growth,
        }

    @property
    def from_zero(self) -> bool:
        return True

    def cheaper(self, share: float = 1) -> Self:
        if share == 1:
            return replace(self, members=2)
        sizes: Any = {"n_centers": min(self.n_centers, Exemplar.usual_centers), "curves": 2}
        return replace(self, members=2, epochs=math.ceil(share * self.epochs), stop=None, **sizes)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"refine": True}

    def fit(self, problem: Problem) -> Fitted:
        """All members on all of the problem's rows."""
        nowhere = np.full(len(problem.rows), -1)
        at, epochs = self._members(problem, nowhere, np.ones((self.members, 1), bool))
        count = self.stop or self.epochs
        *_, network = progress(islice(epochs, count), "Training", count)
        return _finished(network, problem, at)

    def validate(self, validation: Validation, leader: Trial | None) -> Trial:
        """Train until the held-out loss has not improved for a while, and keep its best epoch."""
        problem, folds = validation.whole(self), validation.every_fold
        count = int(folds.max()) + 1
        each = 2 if validation.forward else math.ceil(self.members / count)
        left_out = np.arange(count).repeat(each)
        if final := validation.forward and self.members > 2:
            left_out = np.r_[left_out, [EVERY_FOLD] * max(self.members - 2, FEW_MEMBERS)]
        every = np.r_[np.arange(count), count]  # A fold of -1 is the last.
        learns = (np.greater if validation.forward else np.not_equal)(every, left_out[:, None])
        at, epochs = self._members(problem, folds, learns, validation.forward)
        rows, device = problem.rows, problem.rows.x.device
        holds = to_tensor(folds[:, None] == left_out, device)  # (n, members)
        enough = min(max(JUDGED_ROWS, len(rows) // 10), 5 * JUDGED_ROWS)
        judged = to_tensor(np.random.default_rng(0).permutation(len(rows))[:enough], device)
        taught = to_tensor(learns.T[folds], device)
        if not holds[judged].any():
            judged = torch.cat([judged, holds.any(1).nonzero()[:JUDGED_ROWS, 0]])

        history: list[Epoch] = []
        least = self.least_epochs * (len(rows) > USUAL_ROWS)
        steps, due, best = math.ceil(len(rows) / self.batch_size), 0.0, None
        for epoch, network in enumerate(progress(epochs, "Validating", self.epochs), 1):
            if epoch < min(due, self.epochs):
                continue
            due = max(1.15 * epoch, epoch + 20 / steps)
            leveled = problem.task if validation.forward else None
            loss, held, alone = _losses(
                network, rows[judged], taught[judged], holds[judged], leveled
            )
            history.append({"epoch": epoch, "loss": loss, "validation_loss": held})
            expected = held - self.averaging_gain * (alone - held)
            if not (best and self.patience) or expected < best[1]:
                best = epoch, expected, deepcopy(network)
            elif epoch > max(least, best[0] + self.patience * (0.05 * best[0] + 5 / steps)):
                break
        assert best
        stop, _, network = best
        networks = [network.of_members(left_out == k) for k in range(count)]
        outputs = rows.x.new_zeros(len(rows), problem.task.n_outputs)
        for fold, own in enumerate(networks):
            if problem.roles.trends:
                carry_forward(own, problem.task, rows[taught[:, each * fold]])
            inside = to_tensor(folds == fold, device)
            outputs[inside] = own.scores(rows.x[inside])
        compared = [outputs[to_tensor(fold)] for fold in validation.indices]
        trial = replace(validation.trial(replace(self, stop=stop), compared), history=history)
        trial = replace(trial, networks=networks)
        if final:
            network = network.of_members(left_out == EVERY_FOLD)
        elif count < LEAST_FOLDS:
            return trial
        finish = partial(_finished, network, problem, at)
        return replace(trial, finish=finish, every_output=outputs[to_tensor(folds >= 0)])

    def improve(self, validation: Validation, trial: Trial) -> Trial:
        """Take a larger network for as long as the last one was still learning when it ended."""
        rows = len(validation.rows)
        for size in SIZES if self.resizes else ():
            if rows < size.rows or not still_learning(trial.history, rows):
                break
            changes = size.settings(rows, self.n_centers, self.lasso)
            larger = replace(self, members=FEW_MEMBERS, stop=None, **changes)
            found = larger.validate(validation, None)
            if found.score >= trial.score:
                break
            trial = found
        return trial

    def _members(
        self, problem: Problem, folds: NDArray[Any], learns: NDArray[Any], forward: bool = False
    ) -> tuple[NDArray[np.int64], Iterator[ExemplarNetwork]]:
        """The centers' rows, and the network after each epoch. Every second member is slow.

        `learns` (members, folds) says which folds each member learns from.
        """
        task, rows, roles = problem.task, problem.rows, problem.roles
        device = rows.x.device
        generator = torch.Generator().manual_seed(problem.seed)
        strata = task.strata(y := rows.y.cpu().numpy())
        usable, members = np.flatnonzero(learns[:, folds].any(0)), len(learns)
        # Centers should cover the space that the distances see.
        free = np.setdiff1d(np.arange(rows.x.shape[1]), roles.direct)
        x = rows.x[:, to_tensor(free, device)] if roles.direct and len(free) else rows.x
        at = central_rows(
            x, usable, task.center_strata(y), folds * (not forward), self.n_centers, generator
        )
        sizes = self.intervals, self.curves, members, self.projection, self.spread, generator
        embedding = CurveEmbedding.spanning(rows.x, *sizes, roles.blanks, roles.direct)
        embedding.ripple(self.ripple, generator)
        counts = [len(roles.signs), len(roles.trends[:1]), len(roles.exposures)]
        network = ExemplarNetwork(embedding.sizes, len(at), task.n_outputs, counts).to(device)
        network.embedding = embedding
        if network.direct:
            rising = task.directions(rows.y.new_ones(1))[0] if task.has_classes else x.new_ones(1)
            slope = 1 / getattr(task.loss, "spread", 1)
            others = [*roles.trends[:1], *roles.exposures]
            network.direct.span(rows.x, roles.signs, roles.blanks, others, rising, slope)

        # A member does without the centers that are its held-out rows, or at least their targets.
        known = to_tensor(learns[:, folds[at]], device)
        scarce = to_tensor(np.bincount(strata[at])[strata[at]] < FEW_CENTERS, device)
        network.present = known | scarce | ~known.any(1, keepdim=True) | forward
        learned = rows[to_tensor(usable)] if len(usable) < len(rows) else rows
        network.bias = task.constant_output(learned.y, learned.weights)
        with torch.no_grad():
            targets = task.directions(rows.y[to_tensor(at)])
            network.weight.copy_(self.start_weight * targets.T * known[:, None])

        slow = torch.arange(members, device=device) % 2 == 1
        map_step = self.map_step * min(1, 4 / math.sqrt(rows.x.shape[1]))
        steps: dict[str, float | Tensor] = {
            "ramps": self.ramp_step * torch.where(slow, self.slow_ramps, 1)[:, None],
            "map": map_step,
            "gates": 0.35,
            "log_height": 0.35,
            "log_precision": 0.8,
            "weight": self.weight_step,
            **dict.fromkeys(["log_rise", "bends"], 1.0),
            "log_gain": self.gain_step,
            "slopes": 0.1,
        }
        own = vars(self).keys() & MemberDescent.__annotations__
        descent = MemberDescent(**{name: getattr(self, name) for name in own}, step_sizes=steps)
        split = to_tensor(folds, device), to_tensor(learns, device)
        batches = torch.Generator(device).manual_seed(problem.seed)
        return at, descend_members(network, rows.x[to_tensor(at)], rows, *split, descent, batches)


@dataclass(frozen=True, kw_only=True)
class ExemplarRegression(Exemplar):
    """A number holds more information than a class, so it bears finer curves and lighter penalties.

    The power makes the loss the RMSE, which keeps the penalties in step with the errors.
    """

    learning_rate: float = 0.08
    projection: int = 16
    curves: int = 2  # More would follow the noise of a heavy tail.
    intervals: int = 72
    lasso: float = 0.0012
    ramp_lasso: float = 4e-5
    smoothing: float = 0.001
    dropout: float = 0.035
    averaging: float = 0.18
    power: float = 0.5
    spread: float = 0.35
    start_weight: float = 1.0
    ramp_step: float = 0.33
    slow_ramps: float = 0.15
    map_step: float = 0.22
    weight_step: float = 0.3
    gain_step: float = 0.5

    for_tables, for_classes = True, False
    usual_centers = 72
    averaging_gain = 1
    least_epochs = 10  # In a long table, a few large targets can hide the early progress.
    most_epochs = 150
    margin = 0.92  # Averaging all members gains more than the held-out ones can show.

    @classmethod
    def defaults(cls, shape: Shape, steps: int = 1400) -> dict[str, Any]:
        return super().defaults(shape, steps)


def _mean_over(outputs: Tensor, members: Tensor) -> Tensor:
    """Each row's mean output over the members that a mask (n, members) marks."""
    return (outputs * members[:, :, None]).sum(1) / members.sum(1, keepdim=True).clamp(min=1)


def _losses(
    network: ExemplarNetwork, rows: Rows, taught: Tensor, holds: Tensor, leveled: Task | None
) -> list[float]:
    """The losses of the mean of the members that learned from each row, of the mean of those that
    held it out, and of each of those alone.

    A `leveled` task first takes off each stretch's error in level, which no epoch can mend.
    """
    outputs, figures = network.member_outputs(rows.x), []
    for member, held in enumerate(holds.T):
        if leveled and len(own := rows[held]):
            outputs[held, member] += leveled.offset(outputs[held, member], own.y, own.weights)
    each = rows.losses(outputs.flatten(0, 1), rows.y.repeat_interleave(holds.shape[1]))
    alone = _mean_over(each.view(*holds.shape, 1), holds)[:, 0]
    means = [(rows.losses(_mean_over(outputs, some), rows.y), some) for some in (taught, holds)]
    for losses, members in *means, (alone, holds):
        weights = rows.weights * members.any(1)
        figures.append((losses * weights).sum() / weights.sum().clamp(min=1e-30))
    return from_first(torch.stack(figures)).tolist()


@torch.no_grad()
def _finished(network: ExemplarNetwork, problem: Problem, at: NDArray[np.int64]) -> Fitted:
    network = deepcopy(network).double()
    network.embedded = network.embedding(problem.rows.x[to_tensor(at)].double()).mT.contiguous()
    carry_forward(network, problem.task, problem.rows)
    network.set_baseline(problem.task.mean_output(network.scores(problem.sample)))
    X, strata = problem.rows.x.cpu().numpy(), problem.task.strata(problem.rows.y.cpu().numpy())
    around = nearest_to_centers(network, strata[at], X, strata, AVERAGED_ROWS)
    network.averages.copy_(to_tensor(np.stack([X[some].mean(0) for some in around])))
    return Fitted(network, [], at)

"""What the recipes for an `RBFNetwork` share: its shape, and how it starts."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from rbflow.nn.blocks import map_blocks
from rbflow.nn.layered.network import RBFNetwork
from rbflow.nn.layered.solve import RidgeSolver
from rbflow.nn.modes import seeded
from rbflow.nn.threads import threads_for
from rbflow.tasks.base import Task
from rbflow.training.recipes.base import ANY, Problem, Recipe, Shape

WIDE = 128  # More features than this are projected, and their shared metric stays diagonal.
# The settings that every recipe for this network takes.
SHAPE = dict.fromkeys(["kernel", "width", "shared_width", "center_init", "classwise"], ANY)


@dataclass(frozen=True, kw_only=True)
class Layered(Recipe):
    kernel: str
    metric: str | None  # None is Euclidean, until validation chooses.
    rank: int | str = 0
    projection: int | None = None
    width: float | None = None
    shared_width: bool = False
    n_layers: int = 1
    output_init: str = "class"
    angular: bool = False

    def start(self, problem: Problem, metric: Tensor | None = None) -> RBFNetwork:
        """A network at the centers, each with a weight for its own class.

        Its projection, if it has one, starts from the (d, d) map `metric`.
        """
        x, (points, labels) = problem.rows.x, problem.centers
        names = "kernel", "rank", "projection", "shared_width", "angular"
        options = {name: getattr(self, name) for name in names}
        with seeded(problem.seed, x.device), torch.no_grad():
            sizes = x.shape[1], len(labels), problem.task.n_outputs, self.n_layers
            network = RBFNetwork(*sizes, metric=self.metric or "euclidean", **options).to(x.device)
            self.start_projection(network, problem, metric)
        network.place(points.to(x), problem.sample)
        if self.width is not None:
            network.first.log_width.data.fill_(math.log(self.width))
        if self.output_init == "class":
            problem.task.start_weights(network, labels.to(x.device), problem.sample)
        return network

    def start_projection(
        self, network: RBFNetwork, problem: Problem, metric: Tensor | None
    ) -> None:
        """A narrowing projection keeps the principal components of the centers and the rows."""
        if (projection := network.first.projection) is None:
            return
        if projection.shape[1] < projection.shape[0]:
            mean = problem.sample.mean(0)
            points, rows = problem.centers.points.to(mean) - mean, problem.sample - mean
            both = torch.cat([points / len(points) ** 0.5, 0.3 * rows / len(rows) ** 0.5])
            both = both if metric is None else both @ metric
            count = min(projection.shape[1], len(both))
            directions = torch.svd_lowrank(both, q=min(count + 16, *both.shape), niter=3)[2]
            projection[:, :count] = directions[:, :count]
        if metric is not None:
            projection.copy_(metric @ projection)

    @torch.no_grad()
    def widen(self, network: RBFNetwork, problem: Problem, spread: float) -> None:
        """Set s^2 to `spread` times the mean r^2 between rows and centers, unless it is given."""
        if self.width is None:
            layer = network.first
            distances, sample = layer.distance_function(), problem.sample.to(layer.centers)
            some = sample[:: math.ceil(len(sample) / 1024)]
            r2 = map_blocks(lambda x: distances(x).mean(1), some, layer.n_centers).mean()
            layer.log_width.copy_(0.5 * torch.where(r2 > 0, spread * r2, 1).log())
            network.place_later_layers(sample)


def ridge_solver(network: RBFNetwork, problem: Problem) -> RidgeSolver:
    rows, task = problem.rows, problem.task
    targets = task.least_squares_targets(rows.y)
    with threads_for(len(rows) * network.first.n_centers**2):
        return RidgeSolver(network.hidden_function(), rows.x, targets, task.n_outputs, rows.weights)


@torch.no_grad()
def set_output(network: RBFNetwork, task: Task, weight: Tensor, bias: Tensor) -> None:
    network.output.weight.copy_(weight)
    network.output.bias.copy_(bias)
    network.log_scale.fill_(math.log(task.least_squares_scale))


def narrow(shape: Shape) -> int:
    """The size of a projection of many features."""
    return min(shape.features, max(64, min(shape.outputs + 16, 256)))

"""Phases 2 and 3 for one recipe, on one set of rows and centers."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from rbflow.nn.blocks import map_blocks
from rbflow.nn.discriminant import discriminant_projection, middle_of_classes
from rbflow.nn.gradient_metric import adopt_metric, gradient_outer_product
from rbflow.nn.kernels import KERNELS
from rbflow.nn.metrics import Diagonal, Full
from rbflow.nn.neighbours import neighbours
from rbflow.nn.network import RBFNetwork
from rbflow.nn.refine import Descent, Epoch, Rows, descend, diverged
from rbflow.nn.solve import RidgeSolver
from rbflow.progress import progress
from rbflow.training.centers import Centers
from rbflow.training.recipes.registry import Recipe

SAMPLE = 4096  # rows enough for a mean distance or the main directions
WIDE_SCALE = 30.0  # wide kernels differ little from center to center
SOLVED_SCALE = 8.0  # least-squares outputs lie near 0 and 1, which is too flat for a softmax
MAX_WHITENED = 4096  # features; their covariance is a square of that side
MAX_NOISE, NOISE_PER_GAP = 0.3, 0.75
GENTLE_METRIC, SHARP_METRIC = (0.5, 0.05), (1.0, 0.02)  # power and shrinkage


class Fit:
    """A network under construction. It starts at the centers, with each voting for its class.

    Its projection, if it has one, starts from the (d, d) map `metric`.
    """

    def __init__(
        self,
        recipe: Recipe,
        rows: Rows,
        centers: Centers,
        n_classes: int,
        seed: int,
        metric: Tensor | None = None,
    ) -> None:
        self.recipe, self.rows, self.centers, self.seed = recipe, rows, centers, seed
        self.n_classes, self.metric_is_learned = n_classes, False
        self.sample = rows.x[:: math.ceil(len(rows) / SAMPLE)]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.network = RBFNetwork(
                rows.x.shape[1],
                len(centers.labels),
                n_classes,
                recipe.n_layers,
                kernel=recipe.kernel,
                metric=recipe.metric or "euclidean",
                rank=recipe.rank,
                projection=recipe.projection,
                shared_width=recipe.shared_width,
                angular=recipe.angular,
            ).to(rows.x.device)
            self._start_projection(metric)
        points, labels = centers.points.to(rows.x), centers.labels.to(rows.y.device)
        if recipe.angular:
            self.network.first.origin.copy_(middle_of_classes(rows.x, rows.y))
        self.network.place(points, self.sample)
        if recipe.width is not None:
            self.network.first.log_width.data.fill_(math.log(recipe.width))
        if recipe.discriminant:
            self._widen(recipe.spread)
            self.network.start_at_classes(labels, WIDE_SCALE, mean=True)
        elif recipe.output_init == "class":
            self.network.start_at_classes(labels)
        if not recipe.refine:
            self.network.double()  # least-squares weights are large, and cancel

    @torch.no_grad()
    def _start_projection(self, metric: Tensor | None) -> None:
        """A narrowing projection keeps the principal components of the centers and the rows."""
        projection = self.network.first.projection
        if projection is None:
            return
        if self.recipe.discriminant and projection.shape[1] <= projection.shape[0] <= MAX_WHITENED:
            projection.copy_(discriminant_projection(self.rows.x, self.rows.y, projection.shape[1]))
            return
        if projection.shape[1] < projection.shape[0]:
            mean = self.sample.mean(0)
            points, rows = self.centers.points.to(mean) - mean, self.sample - mean
            both = torch.cat([points / len(points) ** 0.5, 0.3 * rows / len(rows) ** 0.5])
            both = both if metric is None else both @ metric
            count = min(projection.shape[1], len(both))
            directions = torch.svd_lowrank(both, q=min(count + 16, *both.shape), niter=3)[2]
            projection[:, :count] = directions[:, :count]
        if metric is not None:
            projection.copy_(metric @ projection)

    @torch.no_grad()
    def _widen(self, spread: float) -> None:
        """Set s^2 to `spread` times the mean r^2 between rows and centers, unless it is given."""
        layer = self.network.first
        if self.recipe.width is None:
            distances, sample = layer.distance_function(), self.sample.to(layer.centers)
            some = sample[:: math.ceil(len(sample) / 1024)]
            r2 = map_blocks(lambda x: distances(x).mean(1), some, layer.n_centers).mean()
            layer.log_width.copy_(0.5 * torch.where(r2 > 0, spread * r2, 1).log())
            self.network.place_later_layers(sample)

    def solver(self, spread: float) -> RidgeSolver:
        """Gather H^T H at this `spread`. A network that will be refined keeps its narrow start."""
        if not self.recipe.refine:
            self._widen(spread)
        rows = self.rows
        hidden = self.network.hidden_function()
        return RidgeSolver(hidden, rows.x, rows.y, self.n_classes, rows.weights)

    def alpha(self, solver: RidgeSolver, relative: float) -> float:
        return relative * solver.unit if self.recipe.ridge is None else self.recipe.ridge

    @torch.no_grad()
    def set_output(self, weight: Tensor, bias: Tensor) -> None:
        self.network.output.weight.copy_(weight)
        self.network.output.bias.copy_(bias)
        self.network.log_scale.fill_(math.log(SOLVED_SCALE))

    def with_learned_metric(self, metric: str) -> "Fit":
        """A new fit whose shared metric stretches the directions that this one's output uses."""
        outer = gradient_outer_product(self.network, self.sample, diagonal=metric == "diagonal")
        recipe = replace(self.recipe, metric=metric)
        fit = Fit(recipe, self.rows, self.centers, self.n_classes, self.seed)
        learned = fit.network.first.metric
        assert isinstance(learned, Diagonal | Full)
        # Once weighting the columns has paid, the useless ones can be all but switched off.
        again = isinstance(self.network.first.metric, Diagonal) and self.metric_is_learned
        adopt_metric(learned, outer, *(SHARP_METRIC if again else GENTLE_METRIC))
        fit.metric_is_learned = True
        return fit

    def solve(self) -> "Fit":
        """Phase 2, learning the metric on the way as the search did."""
        recipe, fit = self.recipe, self
        # Refinement starts better from weights that do not oscillate.
        relative = 0.1 if recipe.refine else recipe.relative_ridge
        for step, ridge in enumerate([*recipe.metric_ridges, relative]):
            if step:
                fit = fit.with_learned_metric(str(recipe.metric))
            solver = fit.solver(recipe.spread)
            fit.set_output(*solver.solve(fit.alpha(solver, ridge)))
        return fit

    def epochs(self, rows: Rows | None = None) -> Iterator[Epoch]:
        """Phase 3, one epoch at a time, on this fit's rows unless others are given."""
        recipe, x, rows = self.recipe, self.sample, self.rows if rows is None else rows
        spread = x.std(0, correction=0)
        descent = Descent(
            epochs=recipe.epochs,
            batch_size=recipe.batch_size,
            learning_rate=recipe.learning_rate,
            one_cycle=recipe.schedule == "one_cycle",
            weight_decay=recipe.weight_decay,
            noise=spread * (self._spacing() if recipe.noise is None else recipe.noise),
            kmeans_weight=recipe.kmeans_weight,
            step_sizes=_step_sizes(recipe, float(spread.square().mean().sqrt()), x.shape[1]),
        )
        generator = torch.Generator(x.device).manual_seed(self.seed)
        probe = rows[:: math.ceil(len(rows) / SAMPLE)]
        start = float(probe.loss(self.network.scores(probe.x)))
        for record in descend(self.network, rows, descent, generator):
            if record["loss"] > 1000 * max(start, 1):
                raise diverged(f"the loss rose from {start:.3g} to {record['loss']:.3g}", descent)
            yield record

    def _spacing(self) -> float:
        """Noise that just fills the gaps between neighbouring rows, in standard deviations."""
        x = self.rows.x
        gaps = neighbours(x[:: math.ceil(len(x) / 256)], x, 2)[0][:, -1]
        total = self.sample.var(0, correction=0).sum().sqrt().clamp(min=1e-12)
        return min(MAX_NOISE, NOISE_PER_GAP * float(gaps.mean() / total))


def _step_sizes(recipe: Recipe, spread: float, features: int) -> Callable[[str], float]:
    """Adam moves every value about equally far, so each tensor's step is put in its own units."""
    votes = recipe.output_init == "class" and not recipe.solve

    def size(name: str) -> float:
        if name == "output.weight" and votes and not KERNELS[recipe.kernel].bounded:
            # Far centers have the largest activations, and would soon drown the near ones' votes.
            return 0.003
        if name == "layers.0.centers":
            return spread
        if name.endswith(("projection", "lower")):
            return min(1.0, 16 / features)
        if name.endswith("factors"):
            return min(1.0, 4 / features**0.5)
        return 1.0

    return size


def fit_recipe(
    recipe: Recipe,
    rows: Rows,
    centers: Centers,
    n_classes: int,
    seed: int,
    on_epoch: Callable[[Epoch], None] = lambda record: None,
) -> RBFNetwork:
    """Run the recipe's phases, with nothing left to choose."""
    fit = Fit(recipe, rows, centers, n_classes, seed)
    if recipe.solve:
        fit = fit.solve()
    if recipe.refine:
        for record in progress(fit.epochs(), "training", recipe.epochs):
            on_epoch(record)
    return fit.network

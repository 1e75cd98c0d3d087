"""RBF layers under a linear output layer."""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any, cast

import torch
from torch import Tensor, nn

from rbflow.nn.base import Additive, Network
from rbflow.nn.blocks import map_blocks
from rbflow.nn.kernels import KERNELS
from rbflow.nn.layered.layer import WIDTH_ROWS, RBFLayer
from rbflow.nn.metrics import ALL, Distances, Full, Local


class RBFNetwork(Network):
    """Stacked RBF layers under a linear one: ``y_k = exp(a) (sum_j w_jk h_j + w_0k)``.

    The trainable scale exp(a) lets scores grow confident while the weights stay near one.

    Parameters
    ----------
    in_features : int
        The size of an input.
    n_centers : int
        The number of centers in each layer.
    n_classes : int
        The number of outputs.
    n_layers : int, default=1
        The number of RBF layers.
    **options
        Those of `RBFLayer`. `projection`, `width` and `angular` concern the first layer only.
    """

    kind = "layered"

    def __init__(
        self, in_features: int, n_centers: int, n_classes: int, n_layers: int = 1, **options: Any
    ) -> None:
        super().__init__()
        sizes = {"in_features": in_features, "n_centers": n_centers, "n_classes": n_classes}
        self.config = {**sizes, "n_layers": n_layers, **options}
        later: dict[str, Any] = {**options, "projection": None, "width": None, "angular": False}
        self.layers = nn.Sequential(
            RBFLayer(in_features, n_centers, **options),
            *(RBFLayer(n_centers, n_centers, **later) for _ in range(n_layers - 1)),
        )
        self.output = nn.Linear(n_centers, n_classes)
        self.log_scale = nn.Parameter(torch.zeros(()))

    @property
    def first(self) -> RBFLayer:
        return cast(RBFLayer, self.layers[0])

    @property
    def points(self) -> Tensor:
        return self.first.centers.detach()

    @property
    def shape(self) -> dict[str, Any]:
        layer = self.first
        return {
            "n_centers": layer.n_centers,
            "kernel": layer.kernel,
            "metric": layer.metric_name,
            "rank": layer.rank,
            "projection": self.config.get("projection"),
            "n_layers": len(self.layers),
            "median_width": float(layer.widths.detach().median()),
        }

    def forward(self, x: Tensor) -> Tensor:
        return self.from_activations(self.first(x))

    def shift(self, offsets: Tensor) -> None:
        self.output.bias.data += offsets / self.log_scale.data.exp()

    def shared(self, x: Tensor) -> Tensor:
        return self.first.shared(x.to(self.log_scale.dtype))

    def distance_function(self, which: Tensor | slice = ALL) -> Distances:
        distances, units = self.first.distance_function(which), self._squared_widths(which)
        return lambda x: distances(x.to(units.dtype)) / units

    def activations(self, x: Tensor) -> Tensor:
        return self.first(x)

    def split(self, x: Tensor, contrast: Tensor, baseline: Tensor) -> tuple[Tensor, Tensor]:
        """With stacked layers, the slopes are those at x, and the sum is not exact."""
        h = self.first(x).requires_grad_()
        with torch.enable_grad():
            (slopes,) = torch.autograd.grad((self.from_activations(h) * contrast).sum(), h)
        return slopes, contrast @ self.from_activations(baseline[None])[0]

    def distance_parts(self, x: Tensor, points: Tensor, centers: Tensor) -> Tensor:
        """(x - c_j)_i [R_j (x - c_j)]_i / s_j^2. The layer has its own copy of the points."""
        layer = self.first
        offset = (x.to(layer.centers) - layer.centers[centers]).requires_grad_()
        with torch.enable_grad():
            z = layer.shared(offset)
            if isinstance(layer.metric, Local):
                along = (layer.metric.factors[:, centers] * z).sum(2).T
                z = torch.cat([z * layer.metric.log_scale[centers].exp(), along], 1)
            (slope,) = torch.autograd.grad(z.square().sum() / 2, offset)
        return offset * slope / self._squared_widths(centers)[:, None]

    def additive(self, quick: bool = False) -> Additive:
        """The terms are those of the linear map, or of each r^2 where that is cheaper. Solved
        weights cancel, so there is no quick form."""
        layer, centers = self.first, self.first.centers
        mixes = layer.projection is not None or layer.rank or isinstance(layer.metric, Full)
        if not (mixes or layer.angular) and 8 * layer.in_features > layer.n_centers:
            stretch = getattr(layer.metric, "log_scale", centers.new_zeros(())).exp()
            return Additive(
                lambda x: ((x[:, None] - centers) * stretch).square().mT,
                lambda r2: self.from_activations(layer.activate(r2.relu())),
                layer.n_centers,
            )
        given = layer.projection
        linear = torch.eye(layer.in_features).to(centers) if given is None else given
        origin = layer.origin if layer.angular else centers.new_zeros(())
        distances = layer.metric.against(layer.shared(centers))

        def head(z: Tensor) -> Tensor:
            z = layer.metric.shared(nn.functional.normalize(z, dim=-1) if layer.angular else z)
            return self.from_activations(layer.activate(distances(z)))

        return Additive(
            lambda x: (x.to(centers) - origin)[:, :, None] * linear, head, len(linear.T)
        )

    def _squared_widths(self, which: Tensor | slice) -> Tensor:
        return self.first.widths.expand(self.first.n_centers)[which].square()

    def from_activations(self, h: Tensor) -> Tensor:
        """Scores, from the first layer's activations."""
        with torch.autocast(h.device.type, enabled=False):
            for layer in list(self.layers)[1:]:
                h = layer(h)
            return self.output(h) * self.log_scale.exp()

    def scores_and_kmeans_loss(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Scores, and the mean r^2 to the nearest center as a fraction of the mean r^2 to all.

        The ratio cannot be lowered by shrinking the metric or the inputs.
        """
        with torch.autocast(x.device.type, enabled=False):
            r2 = self.first.squared_distances(x.to(self.log_scale.dtype))
            loss = r2.amin(1).mean() / r2.mean().clamp(min=1e-12)
            return self.from_activations(self.first.activate(r2)), loss

    @torch.no_grad()
    def hidden_function(self) -> Callable[[Tensor], Tensor]:
        """A function from a block of rows to the last RBF layer's activations."""
        steps = [(layer, layer.distance_function()) for layer in cast(list[RBFLayer], self.layers)]

        def hidden(x: Tensor) -> Tensor:
            x = x.to(self.log_scale.dtype)
            for layer, distances in steps:
                x = layer.activate(distances(x))
            return x

        return hidden

    @torch.no_grad()
    def scores(self, x: Tensor) -> Tensor:
        """Compute `forward` for any number of rows, in blocks and without gradients.

        Parameters
        ----------
        x : Tensor of shape (n, in_features)
            The rows.

        Returns
        -------
        Tensor of shape (n, n_classes)
            The outputs.
        """
        hidden, scale = self.hidden_function(), self.log_scale.exp()
        return map_blocks(lambda rows: self.output(hidden(rows)) * scale, x, self.first.n_centers)

    @torch.no_grad()
    def place(self, centers: Tensor, x: Tensor) -> None:
        """Place the first layer at the centers, and each later one at their activations.

        Parameters
        ----------
        centers : Tensor of shape (n_centers, in_features)
            For example from `kmeans`.
        x : Tensor of shape (n, in_features)
            Training rows, from which the widths are set.
        """
        self.first.place(centers, x)
        self.place_later_layers(x)

    @torch.no_grad()
    def place_later_layers(self, x: Tensor) -> None:
        """Place each later layer at the activations of the centers below it."""
        x = x[:: math.ceil(len(x) / WIDTH_ROWS)]
        for below, layer in pairwise(cast(list[RBFLayer], self.layers)):
            x = below(x)
            layer.place(below(below.centers), x)

    @torch.no_grad()
    def start_at_classes(
        self, center_labels: Tensor, scale: float = 5.0, *, mean: bool = False
    ) -> None:
        """Give each center a weight for its own class alone.

        Under a narrow, bounded kernel the near centers decide and their weights add up. Under
        others a class would win by having many centers, so each class takes the `mean` of its own.
        """
        kernel = KERNELS[self.first.kernel]
        weights = nn.functional.one_hot(center_labels, self.output.out_features).T.float()
        if mean or not kernel.bounded:
            weights /= weights.sum(1, keepdim=True).clamp(min=1)
            # A class without a center must not win by being at distance zero.
            weights[weights.sum(1) == 0] = 1 / len(center_labels)
        self.output.weight.copy_(weights if kernel.falls else -weights)
        self.output.bias.zero_()
        self.log_scale.fill_(math.log(scale if kernel.bounded else 0.6 * scale))

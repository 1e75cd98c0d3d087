"""What a fitted model asks of its network, whichever kind that is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from rbflow.nn.metrics import ALL, Distances

TERMS = 2**22  # Values of terms that are held at once.


class Additive(NamedTuple):
    """A network as head(sum over the features of their terms), so that a column can be changed
    by exchanging its term, at a cost that does not depend on the number of columns."""

    terms: Callable[[Tensor], Tensor]  # From a few rows (n, d) to (n, d, size).
    head: Callable[[Tensor], Tensor]  # From a block of sums (n, size) to (n, outputs).
    size: int

    def by_column(self, parts: Iterable[slice]) -> Callable[[Tensor], Tensor]:
        """A function from rows to (rows, columns, size), given each column's features in order."""
        widths = torch.tensor([part.stop - part.start for part in parts])
        owners = torch.repeat_interleave(widths)

        def some(x: Tensor) -> Tensor:
            terms = self.terms(x)
            sums = terms.new_zeros(len(x), len(widths), self.size)
            return sums.index_add_(1, owners.to(x.device), terms)

        step = max(1, TERMS // (len(owners) * self.size))
        return lambda rows: torch.cat([some(x) for x in rows.split(step)])


class Network(nn.Module, ABC):
    """Outputs from the distances between rows (n, d) and k centers, times exp(`log_scale`).

    `config` holds the constructor's arguments.
    """

    kind: ClassVar[str]
    holds_centers: ClassVar[bool] = True  # If not, its `points` serve only to be shown.
    config: dict[str, Any]
    log_scale: nn.Parameter

    @property
    @abstractmethod
    def points(self) -> Tensor:
        """The centers as features: (k, d)."""

    @property
    @abstractmethod
    def shape(self) -> dict[str, Any]:
        """n_centers, kernel, metric, rank, projection, n_layers and median_width."""

    @abstractmethod
    def scores(self, x: Tensor) -> Tensor:
        """`forward` for any number of rows, in blocks and without gradients."""

    @abstractmethod
    def shift(self, offsets: Tensor) -> None:
        """Add a constant to each output."""

    @abstractmethod
    def shared(self, x: Tensor) -> Tensor:
        """Coordinates in which the distance that all centers share is Euclidean."""

    @abstractmethod
    def distance_function(self, which: Tensor | slice = ALL) -> Distances:
        """A function from a block of rows to their squared distances to centers, in widths."""

    @abstractmethod
    def activations(self, x: Tensor) -> Tensor:
        """(n, k), for a block of rows."""

    @abstractmethod
    def split(self, x: Tensor, contrast: Tensor, baseline: Tensor) -> tuple[Tensor, Tensor]:
        """Slopes (n, k) and a bias (n), such that for a contrast (n, outputs):

        sum(contrast * outputs) = sum(slopes * (activations - baseline)) + bias.
        """

    @abstractmethod
    def additive(self, quick: bool = False) -> Additive:
        """If `quick`, it works in float32 where that cannot cancel badly."""

    @abstractmethod
    def distance_parts(self, x: Tensor, points: Tensor, centers: Tensor) -> Tensor:
        """Each feature's part of the squared distance, in widths, from one row to some `points`,
        each under the metric of one of the `centers`: (centers, d)."""

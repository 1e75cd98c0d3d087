"""The larger exemplar networks, and the evidence that calls for one."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from rbflow.nn.refine import Epoch

WORTH, LEAST_FALL = 100, 0.001  # A loss must fall by the share WORTH / rows, and by this at least.
MOST_EPOCHS = 25


class Size(NamedTuple):
    rows: int  # The fewest for which it is tried.
    centers: int
    dimensions: int
    visits: int  # Rows that it sees, over all epochs.
    least_epochs: int
    largest_batch: int

    def settings(self, rows: int, centers: int, lasso: float) -> dict[str, Any]:
        """What changes in a recipe that has these `centers` and this `lasso`."""
        return {
            "n_centers": max(self.centers, centers),
            "projection": self.dimensions,
            "curves": 4,
            "epochs": min(max(round(self.visits / rows), self.least_epochs), MOST_EPOCHS),
            "batch_size": min(max(rows // 100, 256), self.largest_batch),
            # Such a network lacks detail more than it fits noise.
            "lasso": lasso / 4,
            "dropout": 0.0,
            "averaging": 0.15,
            "ripple": 0.5,
            "map_step": 0.4,
            "weight_step": 0.3,
        }


SIZES = (Size(5_000, 128, 24, 1_200_000, 2, 512), Size(100_000, 256, 32, 4_000_000, 8, 1024))


def still_learning(history: Sequence[Epoch], rows: int) -> bool:
    """Whether the held-out loss fell enough over the last third of training.

    The more rows there are, the smaller is the fall that counts, as it is less likely to be noise.
    """
    last = history[-1]
    earlier = [one["validation_loss"] for one in history if one["epoch"] <= 0.7 * last["epoch"]]
    fall = max(WORTH / rows, LEAST_FALL)
    return last["validation_loss"] < (1 - fall) * min(earlier, default=0)

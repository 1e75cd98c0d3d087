"""Whether a table's rows are in time order, come in groups, or are independent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Structure:
    """`time` and `group` name columns. `ordered` rows are in time order as they stand.

    `reason` is a clause that says why, such as "the rows are in the order of 'date'".
    """

    time: str | None = None
    group: str | None = None
    ordered: bool = False
    reason: str = ""

    @property
    def forward(self) -> bool:
        """Whether the latest rows test and validate."""
        return self.ordered or self.time is not None

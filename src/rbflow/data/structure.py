"""Whether a table's rows are in time order, come in groups, or are independent."""

from dataclasses import dataclass

from rbflow.errors import setting


@dataclass(frozen=True)
class Structure:
    """`time` and `group` name columns. `ordered` rows are in time order as they stand.

    `reason` is a clause that says why, such as "the rows are in the order of 'date'".
    """

    time: str | None = None
    group: str | None = None
    ordered: bool = False
    reason: str = ""
    has_groups: bool = False  # Whether groups were given beside the table, in no column.

    @property
    def forward(self) -> bool:
        """Whether the latest rows test and validate."""
        return self.ordered or self.time is not None

    @property
    def sentence(self) -> str:
        """How the rows were split, why, and how to overrule it."""
        none = setting("null", "None")
        time, group = (setting(f"prepare.{key}") for key in ("time", "group"))
        by = repr(self.group) if self.group else "group"
        if self.forward:
            how = "by time" + f" and by {by}" * bool(self.group or self.has_groups)
            result = "The scores are of the latest rows. "
            off = f"{time} to {none}"
            off = f"{setting('prepare.ordered')} to false and {off}" if self.ordered else off
            change = f"For a random split, set {off}."
        elif self.group or self.has_groups:
            how, result = f"by {by}", "The scores are of groups that the model has not seen. "
            change = f"For a random split, set {group} to {none}." * bool(self.group)
        else:
            how, result = "at random", ""
            change = f"For a split by time or by group, name the column in {time} or {group}."
        because = f", because {self.reason}" * bool(self.reason)
        return f"The rows were split {how}{because}. {result}{change}".strip()

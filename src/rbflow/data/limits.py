"""The largest tables that rbflow takes. docs/data.md states the same figures."""

from rbflow.errors import RBFlowError

MAX_COLUMNS = 25_000
MAX_FEATURES = 50_000
MAX_CATEGORIES = 100_000
MAX_CLASSES = 10_000


def check_columns(count: int, table: str) -> None:
    if count > MAX_COLUMNS:
        raise RBFlowError(
            f"{table} has {count:,} columns; the limit is {MAX_COLUMNS:,}. "
            "Select fewer, or transpose the table if its rows are the measurements."
        )

"""The largest tables that rbflow takes. docs/reference/tables.md states the same figures."""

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


def check_memory(needed: int, work: str, remedy: str) -> None:
    """Refuse what cannot fit. The system would grant the memory, and kill the process later."""
    if needed > 2**28:
        import psutil

        if needed > (free := psutil.virtual_memory().available):
            raise RBFlowError(
                f"{work} needs {needed / 1e9:,.1f} GB of memory, and {free / 1e9:,.1f} GB is free. "
                + remedy
            )

"""Reading tables from files."""

from rbflow.data.options import ReadOptions
from rbflow.data.tables.reading import iter_rows, read_labelled

__all__ = ["ReadOptions", "iter_rows", "read_labelled"]

"""The released import path of `TableEncoder`."""

from rbflow.encoders.table.encoder import TableEncoder

__all__ = ["TableEncoder"]

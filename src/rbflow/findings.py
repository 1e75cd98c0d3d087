"""Findings about the data, which do not stop the work.

Each is an `RBFlowWarning`. The commands, the pipeline and the server collect those, for the
terminal, the report and the log.
"""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rbflow.errors import RBFlowWarning

_COLLECTED: ContextVar[list[str] | None] = ContextVar("collected_findings", default=None)


def report(*messages: str) -> None:
    """Warn at the line of the user's that called rbflow, unless the findings are `collected`."""
    if (found := _COLLECTED.get()) is not None:
        found += [message for message in dict.fromkeys(messages) if message not in found]
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("rbflow", "contextlib")):
        frame, level = frame.f_back, level + 1
    for message in messages:
        warnings.warn(message, RBFlowWarning, stacklevel=level)


@contextmanager
def collected() -> Iterator[list[str]]:
    """The block's findings go into this list, once each. Other threads are not affected."""
    found: list[str] = []
    token = _COLLECTED.set(found)
    try:
        yield found
    finally:
        _COLLECTED.reset(token)

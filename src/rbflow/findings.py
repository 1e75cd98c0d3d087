"""Findings about the data, which do not stop the work.

In Python each is an `RBFlowWarning`. The commands, the pipeline and the server listen for them, for
the terminal, the report and the log.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rbflow.errors import RBFlowWarning

_LISTENER: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


def report(*messages: str) -> None:
    for message in messages:
        (_LISTENER.get() or _warn)(message)


def _warn(message: str) -> None:
    """At the user's own line that called rbflow."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(
        ("rbflow.", "contextlib")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RBFlowWarning, stacklevel=level)


@contextmanager
def once_each() -> Iterator[None]:
    """For work that reads the same cells several times."""
    with collected(_LISTENER.get() or _warn):
        yield


@contextmanager
def collected(tell: Callable[[str], None] | None = None) -> Iterator[list[str]]:
    """This thread's findings go into the list, and to `tell`, once each and nowhere else."""
    found: list[str] = []

    def listen(message: str) -> None:
        if message not in found:
            found.append(message)
            if tell:
                tell(message)

    token = _LISTENER.set(listen)
    try:
        yield found
    finally:
        _LISTENER.reset(token)

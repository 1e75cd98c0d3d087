"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class RBFlowError(ValueError):
    """Says what is wrong, where, and how to fix it."""


class ListingError(RBFlowError):
    """Its first line is followed by one for each file at fault."""


class DivergedError(RBFlowError):
    """Training produced a loss or a weight that is not finite, or ran away."""


def suggestion(given: object, known: Iterable[object]) -> str:
    """' Did you mean X?' for the known name closest to `given`, or '' when none is close."""
    names = {str(name).casefold(): str(name) for name in known}
    close = get_close_matches(str(given).casefold(), names, n=1)
    return f" Did you mean {names[close[0]]!r}?" if close else ""

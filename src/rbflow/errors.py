"""Errors that a user can act on. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from numbers import Integral

_NAMES_KEYS: ContextVar[bool] = ContextVar("names_keys", default=False)


class RBFlowError(ValueError):
    """Bad input or a bad setting. The message says what is wrong, where, and how to fix it."""


class RBFlowWarning(UserWarning):
    """A finding about the data, which does not stop the work."""


class ListingError(RBFlowError):
    """Its first line is followed by one for each file at fault."""


class DivergedError(RBFlowError):
    """Training produced a loss or a weight that is not finite, or ran away."""


def suggestion(given: object, known: Iterable[object]) -> str:
    """' Did you mean X?' for the known name closest to `given`, or '' when none is close."""
    names = {str(name).casefold(): str(name) for name in known}
    close = get_close_matches(str(given).casefold(), names, n=1)
    return f" Did you mean {names[close[0]]!r}?" if close else ""


def check_count(name: str, count: object) -> None:
    if not isinstance(count, Integral) or int(count) < 1:
        raise RBFlowError(f"{name} must be a whole number above 0; got {count!r}.")


def setting(key: str, argument: str | None = None) -> str:
    """How a message names a setting: by its `key` in params.yaml, or as the Python `argument`.

    That defaults to the key without its section or, for `data`, to a field of a reader's `options`.
    """
    if _NAMES_KEYS.get():
        return key
    section, _, name = key.rpartition(".")
    usual = {"data": f"options.{name}", "prepare": f"`{name}`", "embed": f"`{name}`"}
    return usual.get(section, name) if argument is None else argument


@contextmanager
def naming_keys() -> Iterator[None]:
    """Messages written in this block name the keys of params.yaml."""
    token = _NAMES_KEYS.set(True)
    try:
        yield
    finally:
        _NAMES_KEYS.reset(token)

"""Errors that a user can act on. The command line prints them without a traceback."""

import errno
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from numbers import Integral

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_NO_MEMORY = re.compile(
    r"can't allocate memory|CUDA out of memory|std::bad_alloc|Cannot allocate mem"
)
_NO_DISK = re.compile(
    r"No space left|quota exceeded|File too large|disk is full|\d+ requested and \d+ written"
    r"|inline_container.*(unexpected pos|write failed)"
)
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


def check_flags(**flags: object) -> None:
    """Text such as "no" is true to Python, so only booleans are taken, NumPy's too."""
    for name, flag in flags.items():
        if type(flag).__name__ != "bool":
            raise RBFlowError(f"{name} must be True or False; got {flag!r}.")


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


@contextmanager
def naming_exhaustion(file: object = None) -> Iterator[None]:
    """A lack of memory becomes a MemoryError, and of disk an OSError, that says what to do.

    Each library has its own errors for them. `file` is what the block writes.
    """
    try:
        yield
    except Exception as error:
        text = " ".join(str(error).split())
        if isinstance(error, MemoryError) or _NO_MEMORY.search(text):
            if text.startswith("Out of memory"):
                raise
            size = re.search(r"[\d.]+ (bytes|[KMGT]iB)", text)
            raise MemoryError(
                f"Out of memory{f', in asking for {size[0]} more' if size else ''}. Use fewer rows "
                f"or columns, or lower {setting('cluster.n_centers')} or, for images, "
                f"{setting('embed.image_size')} and {setting('finetune.batch_size')}."
            ) from error
        code = getattr(error, "errno", None)
        code = code if code in NO_ROOM else errno.ENOSPC if _NO_DISK.search(text) else None
        if code and not isinstance(error, RBFlowError):
            named = file or getattr(error, "filename", None)
            raise OSError(code, os.strerror(code), named and str(named)) from error
        raise

"""Progress bars for long work. The library is silent until a caller asks for them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_SHOWN: ContextVar[bool] = ContextVar("progress_shown", default=False)


@contextmanager
def show_progress(shown: bool = True) -> Iterator[None]:
    """Draw bars on standard error for the work done inside this block."""
    token = _SHOWN.set(shown)
    try:
        yield
    finally:
        _SHOWN.reset(token)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """`items`, with a bar once they have taken two seconds."""
    if not _SHOWN.get():
        return items
    from tqdm import tqdm

    return tqdm(items, desc=description, total=total, delay=2, mininterval=1, leave=False)

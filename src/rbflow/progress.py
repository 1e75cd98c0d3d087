"""Progress bars for long work. The library is silent until a caller asks for them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

_DELAY: ContextVar[float | None] = ContextVar("progress_delay", default=None)


@contextmanager
def show_progress(shown: bool = True, delay: float = 2) -> Iterator[None]:
    """Draw a bar on standard error for any work in this block that takes `delay` seconds."""
    token = _DELAY.set(delay if shown else None)
    try:
        yield
    finally:
        _DELAY.reset(token)


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    if (delay := _DELAY.get()) is None:
        return items
    from tqdm import tqdm

    return tqdm(items, desc=description, total=total, delay=delay, mininterval=1, leave=False)

"""One thread for small work.

Threads meet at the end of every parallel operation. Where another program holds a core, each such
meeting waits for the scheduler, which makes a loop of small operations ten times slower.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch

LARGE = 1e11  # Multiplications: several seconds of one core.

_ALLOWED: ContextVar[int] = ContextVar("allowed_threads", default=0)


@contextmanager
def threads_for(multiplications: float = 0) -> Iterator[None]:
    """Run a block on one thread or, if it is large, on all that the outermost caller had."""
    before = torch.get_num_threads()
    allowed = _ALLOWED.get() or before
    wanted, token = allowed if multiplications >= LARGE else 1, _ALLOWED.set(allowed)
    try:
        if wanted != before:
            torch.set_num_threads(wanted)
        yield
    finally:
        _ALLOWED.reset(token)
        if wanted != before:
            torch.set_num_threads(before)

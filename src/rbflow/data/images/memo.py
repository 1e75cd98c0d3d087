"""Results remembered for each image, so that adding ten images costs the work of ten."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path

from rbflow.errors import RBFlowError


class CacheError(RBFlowError):
    """The cache is damaged, or cannot be written."""


def remembered(
    file: Path, keys: Sequence[str], compute: Callable[[list[int]], Sequence[bytes]]
) -> list[bytes]:
    """The value of each key: from `file`, or else from `compute(positions)` and stored there.

    SQLite keeps the file whole if the process is killed, and lets several runs share it.
    """
    with suppress(OSError):  # Opening the file says so, below.
        file.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(file, timeout=60)) as store:
            store.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, value BLOB)")
            values: dict[str, bytes] = {}
            missing: dict[str, int] = {}
            for position, key in enumerate(keys):
                rows = store.execute("SELECT value FROM memo WHERE key = ?", (key,)).fetchall()
                if rows:
                    values[key] = rows[0][0]
                else:
                    missing.setdefault(key, position)
            if missing:
                computed = dict(zip(missing, compute(list(missing.values())), strict=True))
                with store:
                    store.executemany("INSERT OR REPLACE INTO memo VALUES (?, ?)", computed.items())
                values |= computed
    except sqlite3.DatabaseError as error:
        raise CacheError(
            f"The cache {file} cannot be used: {error}. It is safe to delete."
        ) from error
    return [values[key] for key in keys]

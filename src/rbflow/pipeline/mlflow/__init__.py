"""All use of MLflow.

`serving.py` and `store.py` rely on its internals where it has no public way. That is why
pyproject.toml bounds its version from above: run their tests before you raise the bound.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager

os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # MLflow reads it when it is imported.


@contextmanager
def mlflow_settings(**values: str | None) -> Iterator[None]:
    """MLflow's settings are environment variables. These hold in the block; None unsets one."""
    before = os.environ.copy()
    try:
        for name, value in values.items():
            os.environ.pop(name, None)
            os.environ.update({} if value is None else {name: value})
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)

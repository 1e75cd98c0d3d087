import gc
import os
from pathlib import Path

import pytest

# Set before anything imports MLflow or torch. Tests run side by side, one on each core, and must
# not reach the tracking server or the workspace of whoever runs them.
os.environ.update(DVC_NO_ANALYTICS="1", MLFLOW_DISABLE_TELEMETRY="true", OMP_NUM_THREADS="1")
for name in ("MLFLOW_TRACKING_URI", "MLFLOW_RUN_ID", "DVC_ROOT"):
    os.environ.pop(name, None)
gc.set_threshold(100_000)  # For the reason that cli/__init__.py gives.


@pytest.fixture(scope="session")
def real_data():
    """The benchmarks' data folder, which RBFLOW_DATA names. A test that needs it skips without."""
    if not os.environ.get("RBFLOW_DATA"):
        pytest.skip("RBFLOW_DATA does not name the folder of real data")
    return Path(os.environ["RBFLOW_DATA"])

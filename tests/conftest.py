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
# The same for the servers and commands that the tests start.
_PATHS = os.environ.get("PYTHONPATH"), str(Path(__file__).parent / "startup")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, _PATHS))

SLOWEST = ("test_dvc.py", "test_contract.py", "test_export.py")


def pytest_collection_modifyitems(items):
    """A long test that starts last would leave the other cores idle."""
    items.sort(key=lambda item: item.path.name not in SLOWEST)


@pytest.fixture(scope="session")
def real_data():
    """The benchmarks' data folder, which RBFLOW_DATA names. A test that needs it skips without."""
    if not os.environ.get("RBFLOW_DATA"):
        pytest.skip("RBFLOW_DATA does not name the folder of real data")
    return Path(os.environ["RBFLOW_DATA"])

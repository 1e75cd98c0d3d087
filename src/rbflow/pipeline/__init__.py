"""The stages of dvc.yaml, one file each, with their parameters and their MLflow tracking."""

import os

STAGES = ("fetch", "prepare", "embed", "cluster", "train", "baselines", "evaluate", "report")

# MLflow reads this when it is imported, and only this package imports it.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

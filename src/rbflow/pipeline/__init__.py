"""The stages of dvc.yaml, one file each, with their parameters and their MLflow tracking."""

STAGES = ("fetch", "prepare", "embed", "cluster", "train", "baselines", "evaluate", "report")

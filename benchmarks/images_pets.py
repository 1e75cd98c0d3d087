"""Frozen backbones on the pets, through the real `dvc repro`."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from ruamel.yaml import YAML
from sklearn.metrics import average_precision_score, pairwise_distances

from rbflow.data.images import Images
from rbflow.data.images.embedding import encode_images
from rbflow.data.images.manifests import list_images
from rbflow.storage import load_model

MODELS = {"rbf": "RBF", "softmax": "softmax", "svm": "SVM", "knn": "KNN"}
BACKBONES = ("resnet18", "auto"), ("resnet18", 288), ("resnet50", "auto")


def mean_and_spread(fractions: Sequence[float]) -> str:
    return f"{100 * np.mean(fractions):.1f} ± {100 * np.std(fractions, ddof=1):.1f}"


def retrieval_map(
    queries: np.ndarray, query_labels: np.ndarray, stored: np.ndarray, labels: np.ndarray
) -> float:
    """The mean average precision of ranking `stored` by distance, when the same class is right."""
    ranked = zip(query_labels, pairwise_distances(queries, stored), strict=True)
    return float(np.mean([average_precision_score(labels == y, -far) for y, far in ranked]))


def pets(data: Path, cache: Path) -> list[dict[str, Any]]:
    test, table = list_images(data / "pets", cache).query("split == 'test'"), []
    with TemporaryDirectory() as scratch:
        folder, yaml = Path(scratch) / "pets", YAML()
        subprocess.run(["rbflow", "init", folder, "--data", data / "pets"], check=True)
        for backbone, size in BACKBONES:
            figures = defaultdict(list)
            for seed in range(3):
                params = yaml.load(folder / "params.yaml")
                params["seed"] = seed
                params["embed"].update(backbone=backbone, image_size=size)
                params["baselines"]["models"] = list(MODELS)[1:]
                yaml.dump(params, folder / "params.yaml")
                subprocess.run(["dvc", "repro"], cwd=folder, check=True)
                metrics = json.loads((folder / "reports/metrics.json").read_bytes())
                for key, name in MODELS.items():
                    figures[name].append(metrics[key]["accuracy"])

                model = load_model(folder / "models/rbf")
                queries = encode_images(
                    model.encoder, Images(list(test["path"]), list(test["digest"]), cache)
                )
                y, stored = test["label"].to_numpy(), model.examples.features
                labels = model.classes[model.examples.labels]
                # Features have unit length, so their Euclidean order is the cosine's.
                for name, space in ("mAP, learned", model.shared), ("mAP, cosine", np.asarray):
                    figures[name].append(retrieval_map(space(queries), y, space(stored), labels))
            means = {name: mean_and_spread(values) for name, values in figures.items()}
            label = backbone if size == "auto" else f"{backbone}, `image_size: {size}`"
            table.append({"backbone": label} | means)
    return table

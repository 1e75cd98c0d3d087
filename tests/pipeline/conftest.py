import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from ruamel.yaml import YAML

from rbflow.pipeline import STAGES
from rbflow.pipeline.dataset import Dataset
from rbflow.pipeline.runner import run_stage
from rbflow.pipeline.workspace import Workspace, read_json
from rbflow.pipeline.workspace.params import load_params
from rbflow.pipeline.workspace.scaffold import create_workspace


@dataclass
class Project:
    """A workspace from `rbflow init`. Stages run in this process, and commands in another."""

    path: Path

    @classmethod
    def create(cls, path, source="builtin:iris", target=None):
        create_workspace(path, str(source), target)
        return cls(path).set(train={"epochs": 5}, baselines={"models": ["svm", "knn"]})

    @property
    def workspace(self):
        return Workspace(self.path, self.path)

    @property
    def params(self):
        return load_params(self.path / "params.yaml")

    @property
    def data(self):
        return Dataset.of(self.workspace)

    @property
    def metrics(self):
        return read_json(self.path / "reports" / "metrics.json")

    def set(self, **sections):
        given = YAML().load(self.path / "params.yaml")
        for name, value in sections.items():
            given[name] = {**given[name], **value} if isinstance(value, dict) else value
        YAML().dump(given, self.path / "params.yaml")
        return self

    def run(self, *stages):
        for stage in stages:
            run_stage(stage, self.workspace, self.params)
        return self

    def run_through(self, last):
        return self.run(*STAGES[: STAGES.index(last) + 1])

    def start(self, *command, **options):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        return subprocess.Popen(
            [sys.executable, "-m", *command],
            cwd=self.path,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            **options,
        )

    def command(self, *command, fails=False, **options):
        process = self.start(*command, **options)
        output = process.communicate(timeout=600)[0]
        assert bool(process.returncode) == fails, output
        return output

    def files(self, *folders):
        found = (file for folder in folders for file in (self.path / folder).rglob("*"))
        return {file.relative_to(self.path): file.read_bytes() for file in found if file.is_file()}

    def mlflow(self):
        from mlflow import MlflowClient

        return MlflowClient(f"sqlite:///{(self.path / 'mlflow.db').as_posix()}")

    def runs(self):
        client = self.mlflow()
        experiment = client.get_experiment_by_name(self.params.experiment).experiment_id
        return client.search_runs([experiment], order_by=["attributes.start_time"])


@pytest.fixture(scope="session")
def create_project():
    return Project.create


@pytest.fixture
def new_project(tmp_path):
    return lambda *data: Project.create(tmp_path / "my wörkspace", *data)


@pytest.fixture(scope="session")
def _evaluated_iris(tmp_path_factory):
    return Project.create(tmp_path_factory.mktemp("iris")).run_through("evaluate")


@pytest.fixture
def iris(_evaluated_iris, tmp_path):
    """A copy of a workspace in which every stage but `report` has run."""
    return Project(shutil.copytree(_evaluated_iris.path, tmp_path / "my wörkspace"))


@pytest.fixture
def customers():
    """Two overlapping classes, with an id, a category, a gap and ten rows from each shop."""
    random = np.random.default_rng(0)
    left = random.random(160) < 0.4
    return pd.DataFrame(
        {
            "customer id": [f"C{number:04}" for number in range(160)],
            "shop": np.arange(160) // 10,
            "spend": (random.normal(50, 10, 160) - 20 * left).round(2),
            "age": np.where(np.arange(160) == 7, np.nan, random.integers(18, 80, 160)),
            "plan": random.choice(["basic", "plus", "größer"], 160),
            "churn": np.where(left, "yes", "no"),
        }
    )


@pytest.fixture
def table_project(new_project, tmp_path):
    def make(table, target=None):
        table.to_csv(tmp_path / "my dätä.csv", index=False)
        return new_project(tmp_path / "my dätä.csv", target)

    return make


@pytest.fixture
def image_project(new_project, tmp_path):
    """Noisy red and blue squares, under the small CNN."""
    random = np.random.default_rng(0)
    for label, color in (("röt", (170, 90, 90)), ("blue sky", (90, 90, 170))):
        (tmp_path / "images" / label).mkdir(parents=True)
        for number in range(30):
            pixels = random.normal(color, 25, (16, 16, 3)).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).save(tmp_path / "images" / label / f"{number}.png")
    return new_project(tmp_path / "images").set(
        train={"epochs": "auto"},
        embed={"backbone": "small", "precision": "float32"},
        finetune={"epochs": 3, "mixed_precision": False, "patience": None},
        baselines={"models": ["knn", "softmax"]},
    )

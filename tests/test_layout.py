import ast
import subprocess
import sys
from pathlib import Path

import pytest

import rbflow
from rbflow.pipeline.workspace.stamps import imported_sources

SOURCE = Path(rbflow.__file__).parent
LAYERS = [
    "errors findings atomic progress __version__",
    "settings",
    "nn",
    "data",
    "tasks",
    "model",
    "training",
    "inspection",
    "export storage",
    "estimators",
    "comparison",
    "views __init__",
    "pipeline",
    "cli __main__",
]
LEVELS = {name: level for level, names in enumerate(LAYERS) for name in names.split()}
FILES = {file.relative_to(SOURCE).with_suffix("").parts: file for file in SOURCE.rglob("*.py")}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("module", sorted(FILES), ids=".".join)
def test_imports_point_down(module):
    for package, *rest in imports(FILES[module]):
        if package == "rbflow" and rest:
            assert LEVELS[rest[0]] <= LEVELS[module[0]], rest
        assert package != "mlflow" or module[0] == "pipeline"


@pytest.mark.parametrize("module", ["storage", "export", "pipeline.pyfunc"])
def test_predicting_never_imports_the_training_code(module):
    reached = imported_sources(f"rbflow.{module}", SOURCE)
    assert "rbflow.model.fitted" in reached
    assert not [name for name in reached if name.startswith("rbflow.training")]


def test_the_library_imports_without_dvc_or_mlflow():
    lower = [parts for parts in FILES if LEVELS[parts[0]] < LEVELS["pipeline"]]
    names = [".".join(["rbflow", *parts]).removesuffix(".__init__") for parts in lower]
    block = "import sys; sys.modules.update(dvc=None, mlflow=None)"
    subprocess.run([sys.executable, "-c", f"{block}; import {', '.join(names)}"], check=True)

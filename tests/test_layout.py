import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import rbflow
from rbflow.data.columns.registry import KINDS
from rbflow.pipeline.workspace.stamps import imported_sources
from rbflow.tasks.losses import LOSSES

SOURCE = Path(rbflow.__file__).parent
LAYERS = [
    "errors findings atomic progress __version__",
    "settings",
    "nn",
    "data",
    "tasks",
    "model",
    "training inspection",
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
            assert (module[0], rest[0]) != ("inspection", "training")
        assert package != "mlflow" or module[:2] == ("pipeline", "mlflow")


def test_no_module_imports_itself_in_a_circle_not_even_for_types():
    def home(name):
        tries = (
            part for end in (len(name), -1) for part in (name[:end], [*name[:end], "__init__"])
        )
        return next((tuple(part) for part in tries if tuple(part) in FILES), None)

    graph = {
        module: {home(rest) for package, *rest in imports(file) if package == "rbflow" and rest}
        - {module, ("__init__",)}
        for module, file in FILES.items()
    }
    assert set(TopologicalSorter(graph).static_order()) == set(FILES)


@pytest.mark.parametrize(
    ("folder", "kinds"), [(("data", "columns"), KINDS.values()), (("tasks", "losses"), LOSSES)]
)
def test_no_kind_of_column_or_loss_is_named_outside_its_folder(folder, kinds):
    classes, homes = {kind.__name__ for kind in kinds}, {kind.__module__ for kind in kinds}
    outside = {module: file for module, file in FILES.items() if module[:2] != folder}
    for module, file in outside.items():
        assert not [name for name in imports(file) if ".".join(name[:-1]) in homes], module
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            assert getattr(node, "id", getattr(node, "attr", None)) not in classes, module
            if isinstance(node, ast.Compare) and module != ("storage", "migrations"):
                text = ast.unparse(node)
                assert not re.search(r"(\.role|'role'\]|loss\.name) [=!in].*'", text), (
                    module,
                    text,
                )
                assert not re.search(r"n_outputs (==|>|!=) 1", text), (module, text)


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

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import rbflow

SOURCE = Path(rbflow.__file__).parent
LEVELS = {"cli": 6, "__main__": 6, "pipeline": 5, "report": 4, "data": 2, "nn": 1}
LEVELS |= dict.fromkeys(["errors", "atomic", "progress", "__version__"], 0)
TOP = 3
FILES = {file.relative_to(SOURCE).with_suffix("").parts: file for file in SOURCE.rglob("*.py")}


def imports(file):
    for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("module", sorted(FILES), ids=".".join)
def test_imports_point_down(module):
    level = LEVELS.get(module[0], TOP)
    for package, *rest in imports(FILES[module]):
        if package == "rbflow":
            assert LEVELS.get(rest[0], TOP) <= level, rest
        assert package != "mlflow" or module[0] == "pipeline"


def test_the_library_imports_without_dvc_mlflow_or_pydantic():
    lower = [parts for parts in FILES if LEVELS.get(parts[0], TOP) < LEVELS["pipeline"]]
    names = [".".join(["rbflow", *parts]).removesuffix(".__init__") for parts in lower]
    block = "import sys; sys.modules.update(dvc=None, mlflow=None, pydantic=None)"
    subprocess.run([sys.executable, "-c", f"{block}; import {', '.join(names)}"], check=True)

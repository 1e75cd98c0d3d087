"""The tables that scikit-learn ships, read from its files: importing it takes seconds."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd

from rbflow.errors import RBFlowError, suggestion

_NUCLEUS = (
    "radius,texture,perimeter,area,smoothness,compactness,concavity,concave points,symmetry,"
    "fractal dimension"
)
_WINE = (
    "alcohol,malic_acid,ash,alcalinity_of_ash,magnesium,total_phenols,flavanoids,"
    "nonflavanoid_phenols,proanthocyanins,color_intensity,hue,od280/od315_of_diluted_wines,proline"
)
# name: (file, target, columns)
TABLES = {
    "iris": (
        "iris.csv",
        "species",
        [f"{part} {side} (cm)" for part in ("sepal", "petal") for side in ("length", "width")],
    ),
    "wine": ("wine_data.csv", "cultivar", _WINE.split(",")),
    "breast_cancer": (
        "breast_cancer.csv",
        "diagnosis",
        [
            form.format(n)
            for form in ("mean {}", "{} error", "worst {}")
            for n in _NUCLEUS.split(",")
        ],
    ),
    "digits": ("digits.csv.gz", "digit", [f"pixel_{y}_{x}" for y in range(8) for x in range(8)]),
    "diabetes": (
        "diabetes_data_raw.csv.gz",
        "progression",
        ["age", "sex", "bmi", "bp", *(f"s{n}" for n in range(1, 7))],
    ),
}


def builtin_table(name: str) -> tuple[pd.DataFrame, str]:
    """(table, target) with scikit-learn's column and class names, and rows counted from 1."""
    if name not in TABLES:
        raise RBFlowError(
            f"There is no built-in table {name!r}.{suggestion(name, TABLES)} "
            f"Set data.source to one of {', '.join(f'builtin:{known}' for known in TABLES)}."
        )
    file, target, columns = TABLES[name]
    package = find_spec("sklearn")
    if package is None or package.origin is None:
        raise RBFlowError(f"builtin:{name} comes with scikit-learn, which is not installed.")
    path = Path(package.origin).parent / "datasets" / "data" / file
    if name == "diabetes":  # Its target is a number, in a file of its own.
        targets, codes = np.unique(
            np.loadtxt(path.with_name("diabetes_target.csv.gz")), return_inverse=True
        )
        values, classes = np.column_stack([np.loadtxt(path), codes]), [f"{y:g}" for y in targets]
    elif name == "digits":
        values, classes = np.loadtxt(path, delimiter=","), list("0123456789")
    else:
        sizes_and_classes, *lines = path.read_text(encoding="utf-8").splitlines()
        values, classes = np.loadtxt(lines, delimiter=","), sizes_and_classes.split(",")[2:]
    table = pd.DataFrame(values[:, :-1], columns=columns, index=range(1, len(values) + 1))
    table[target] = [classes[int(code)] for code in values[:, -1]]
    return table, target

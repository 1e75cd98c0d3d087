"""The tables that scikit-learn ships."""

import pandas as pd
from sklearn import datasets

from rbflow.errors import RBFlowError, suggestion

# Each table's name for its target.
TABLES = {
    "iris": "species",
    "wine": "cultivar",
    "breast_cancer": "diagnosis",
    "digits": "digit",
    "diabetes": "progression",
}


def builtin_table(name: str) -> tuple[pd.DataFrame, str]:
    """(table, target) with scikit-learn's column and class names, and rows counted from 1."""
    if name not in TABLES:
        raise RBFlowError(
            f"There is no built-in table {name!r}.{suggestion(name, TABLES)} "
            f"Set data.source to one of {', '.join(f'builtin:{known}' for known in TABLES)}."
        )
    if name == "diabetes":
        loaded = datasets.load_diabetes(scaled=False)
        labels = loaded.target.astype(int)
    else:
        loaded = getattr(datasets, f"load_{name}")()
        labels = loaded.target_names[loaded.target]
    table = pd.DataFrame(
        loaded.data, range(1, len(labels) + 1), list(map(str, loaded.feature_names))
    )
    return table.assign(**{TABLES[name]: list(map(str, labels))}), TABLES[name]

"""Write reference/api.md from the public docstrings: python docs/make_api.py"""

import inspect
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from numpydoc.docscrape import NumpyDocString

# Each public name, and the methods that are listed under it.
PUBLIC = {
    "rbflow.RBFClassifier": "fit predict predict_proba predict_set decide novelty explain "
    "prototypes similar typical suspects examples effect contributions reasons "
    "counterfactual "
    "group_scores weak_segments drift add remove relabel score save",
    "rbflow.RBFRegressor": "predict_interval decide score",
    "rbflow.CNNRBFClassifier": "fit",
    "rbflow.CNNRBFRegressor": "",
    "rbflow.load": "",
    "rbflow.plot": "",
    "rbflow.RBFlowError": "",
    "rbflow.RBFlowWarning": "",
    **{
        f"rbflow.inspection.explanations.{name}": ""
        for name in ("Explanation", "Reason", "Prototype", "FeatureGap")
    },
    "rbflow.inspection.traits.Trait": "",
    "rbflow.export.export_onnx": "",
    "rbflow.data.tables.read_labelled": "",
    "rbflow.data.tables.ReadOptions": "",
    "rbflow.data.encoder.TableEncoder": "fit transform decode",
    "rbflow.nn.RBFLayer": "place squared_distances shared",
    "rbflow.nn.RBFNetwork": "place scores",
    "rbflow.nn.kmeans": "",
}
INTRODUCTION = """# API reference

Use this page to look up an argument or a result. It is made from the docstrings, so `help()` says
the same. What several estimators share is described once, under the first that has it.
"""


def entries() -> dict[str, Any]:
    names = (f"{name}.{method}" for name in PUBLIC for method in ["", *PUBLIC[name].split()])
    return {name.rstrip("."): _named(name.rstrip(".")) for name in names}


def _named(name: str) -> Any:
    """As an attribute, since `rbflow.nn.kmeans` names both a function and its module."""
    parent, _, last = name.rpartition(".")
    return getattr(resolve_name(parent), last)


def page() -> str:
    parts, seen = [INTRODUCTION], set()
    for name, item in entries().items():
        doc = NumpyDocString(inspect.getdoc(item))
        title = f"## {name}" if name in PUBLIC else f"### {'.'.join(name.split('.')[-2:])}"
        parts += [f"{title}\n", "\n".join([*doc["Summary"], *doc["Extended Summary"], ""])]
        for section in "Parameters", "Returns", "Attributes":
            rows = [
                f"| {f'`{row.name}`' if row.name else ''} | {row.type} | {' '.join(row.desc)} |\n"
                for row in doc[section]
            ]
            if name.endswith(("Classifier", "Regressor")):
                rows = [row for row in rows if row not in seen]
                seen.update(rows)
            if rows:
                parts.append(
                    f"| {section} | Type | Meaning |\n| --- | --- | --- |\n{''.join(rows)}"
                )
    return "\n".join(parts).replace("``", "`")


if __name__ == "__main__":
    (Path(__file__).parent / "reference" / "api.md").write_text(page(), encoding="utf-8")

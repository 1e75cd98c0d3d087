"""Measure the answers to questions beside their peers, and write docs/benchmarks-questions.md.

python benchmarks/questions.py [contributions growth counterfactuals drift images segments]

Needs `pip install shap dice-ml`. All run on one thread. Models are kept in
.rbflow/benchmarks/questions: delete them after changing how they are trained.
"""

import argparse
import warnings
from pathlib import Path

import torch
from questions_alarms import drift, images, segments
from questions_contributions import contributions, growth
from questions_counterfactuals import counterfactuals
from threadpoolctl import threadpool_limits

PARTS = {p.__name__: p for p in (contributions, growth, counterfactuals, drift, images, segments)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="the default is all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    torch.set_num_threads(1)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in arguments.parts or PARTS:
            PARTS[name](arguments.data)


if __name__ == "__main__":
    main()

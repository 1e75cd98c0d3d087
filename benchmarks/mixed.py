"""Measure the RBF network beside gradient boosting, and write docs/benchmarks-boosting.md.

python benchmarks/mixed.py [classes numbers coverage ablation stability threads]

Needs `pip install lightgbm catboost interpret-core mapie`. All but `threads` run on one thread.
Results are kept in .rbflow/benchmarks/mixed, so that a stopped run goes on: delete a model's files
there after changing it.
"""

import argparse
import warnings
from pathlib import Path

import torch
from mixed_accuracy import ablation, classes, numbers, stability
from mixed_coverage import coverage
from mixed_threads import threads
from threadpoolctl import threadpool_limits

PARTS = {part.__name__: part for part in (classes, numbers, coverage, ablation, stability, threads)}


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

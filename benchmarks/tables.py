"""Measure the RBF network on tables, on one thread, and write the tables in docs/benchmarks.md.

python benchmarks/tables.py [accuracy centers textbook faithfulness suspects]

Empty .rbflow/benchmarks after changing the code.
"""

import argparse
from pathlib import Path

import torch
from tables_accuracy import accuracy
from tables_explanations import faithfulness, suspects
from tables_recipes import centers, textbook
from threadpoolctl import threadpool_limits

PARTS = {part.__name__: part for part in (accuracy, centers, textbook, faithfulness, suspects)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="the default is all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()!r}")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for name in arguments.parts or PARTS:
            PARTS[name](arguments.data)


if __name__ == "__main__":
    main()

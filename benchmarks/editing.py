"""Measure edits, novelty and suspects on the pets, and write docs/benchmarks-editing.md.

python benchmarks/editing.py [TABLE ...]

The table of suspects needs cleanlab.
"""

import argparse
import warnings
from pathlib import Path

import editing_classes
import editing_novelty
import editing_suspects
from editing_pets import Pets
from pages import write_table

TABLES = {
    "adding": editing_classes.adding,
    "shots": editing_classes.shots,
    "novelty": editing_novelty.novelty,
    "suspects": editing_suspects.suspects,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; the default is all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cache", type=Path, default=Path(".rbflow/benchmarks"))
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()!r}")
    warnings.simplefilter("ignore")
    both = [Pets(arguments.data, arguments.cache.resolve(), name) for name in ("auto", "resnet50")]
    for name in arguments.tables or TABLES:
        rows = [{"backbone": pets.name} | row for pets in both for row in TABLES[name](pets)]
        write_table("benchmarks-editing.md", name, rows)


if __name__ == "__main__":
    main()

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
NAMES = [*TABLES, "digits"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(NAMES)}; the default is all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cache", type=Path, default=Path(".rbflow/benchmarks"))
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(NAMES):
        parser.error(f"there is no table {unknown.pop()!r}")
    warnings.simplefilter("ignore")
    data, cache = arguments.data.resolve(), arguments.cache.resolve()
    both = [Pets(data, cache, backbone) for backbone in ("auto", "resnet50")]
    for name in arguments.tables or NAMES:
        if name in TABLES:
            rows = [{"backbone": pets.name} | row for pets in both for row in TABLES[name](pets)]
        else:
            rows = editing_novelty.digits(data, cache)
        write_table("benchmarks-editing.md", name, rows)


if __name__ == "__main__":
    main()

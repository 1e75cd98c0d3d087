"""Measure the CNN-RBF, and write the tables in docs/benchmarks-photos.md.

python benchmarks/photos.py [TABLE ...]
"""

import argparse
from pathlib import Path

import photos_explanations
import photos_pets
import photos_speed
import photos_splits
import photos_training
from pages import write_table

TABLES = {
    "speed": photos_speed.speed,
    "pets": photos_pets.pets,
    "splits": photos_splits.splits,
    "fashion": photos_training.fashion,
    "cifar": photos_training.cifar,
    "ablation": photos_training.ablation,
    "faithfulness": photos_explanations.faithfulness,
    "novelty": photos_explanations.novelty,
    "suspects": photos_explanations.suspects,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(TABLES)}; the default is all")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path(".rbflow/benchmarks"),
        help="for embeddings and checkpoints; empty it after changing the code",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.tables) - set(TABLES):
        parser.error(f"there is no table {unknown.pop()!r}")
    for name in arguments.tables or TABLES:
        rows = TABLES[name](arguments.data.resolve(), arguments.cache.resolve())
        write_table("benchmarks-photos.md", name, rows)


if __name__ == "__main__":
    main()

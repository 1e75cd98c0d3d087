"""Measure the CNN-RBF, and write the tables in docs/benchmarks-images.md.

python benchmarks/images.py [TABLE ...]
"""

import argparse
from pathlib import Path

import images_explanations
import images_pets
import images_speed
import images_splits
import images_training
from pages import write_table

TABLES = {
    "speed": images_speed.speed,
    "pets": images_pets.pets,
    "splits": images_splits.splits,
    "fashion": images_training.fashion,
    "cifar": images_training.cifar,
    "ablation": images_training.ablation,
    "faithfulness": images_explanations.faithfulness,
    "novelty": images_explanations.novelty,
    "suspects": images_explanations.suspects,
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
        write_table("benchmarks-images.md", name, rows)


if __name__ == "__main__":
    main()

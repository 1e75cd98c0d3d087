"""Measure the CNN-RBF, and write the tables in docs/benchmarks-images.md.

python benchmarks/images.py [TABLE ...]
"""

import argparse
from pathlib import Path

import images_backbones
import images_explanations
import images_pets
import images_speed
import images_splits
import images_training
from pages import write_table

TABLES = {
    "choice": images_backbones.choice,
    "shortlist": images_backbones.shortlist,
    "backbones": images_backbones.backbones,
    "speed": images_speed.speed,
    "pets": images_pets.pets,
    "splits": images_splits.splits,
    "fashion": images_training.fashion,
    "cifar": images_training.cifar,
    "paper": images_training.paper,
    "ablation": images_training.ablation,
    "faithfulness": images_explanations.faithfulness,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tables", nargs="*", help=f"of {', '.join(TABLES)}; the default is all but paper"
    )
    parser.add_argument("--trial", action="store_true", help="only try paper, at a small size")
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
    folders = arguments.data.resolve(), arguments.cache.resolve()
    if arguments.trial:
        print(*images_training.paper(*folders, trial=True), sep="\n")
        return
    for name in arguments.tables or [name for name in TABLES if name != "paper"]:
        page = "images.md" if name == "shortlist" else "benchmarks-images.md"
        write_table(page, name, TABLES[name](*folders))


if __name__ == "__main__":
    main()

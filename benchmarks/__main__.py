"""Measure rbflow, on one thread, and print the tables that the manual shows.

A name is a group, such as `mixed`, or one benchmark of it, such as `mixed.classes`.
"""

import argparse
import os
import warnings
from pathlib import Path

import torch
from threadpoolctl import threadpool_limits

from benchmarks import dense, images, large, mixed, pipeline, questions, raw, review, structure
from benchmarks.pages import publish
from benchmarks.run import Run

BENCHMARKS = {
    f"{group.__name__.removeprefix('benchmarks.')}.{benchmark.__name__}": benchmark
    for group in (mixed, large, raw, structure, review, dense, images, questions, pipeline)
    for benchmark in group.BENCHMARKS
}
ONLY_BY_NAME = ("images.paper",)  # It needs a GPU.


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="+", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    add("--data", type=Path, default=os.environ.get("RBFLOW_DATA"), help="default: $RBFLOW_DATA")
    add("--tables", nargs="+", default=[], help="only these data sets")
    add("--seeds", nargs="+", type=int, default=[0, 1, 2], help="where several are run")
    add("--peers", nargs="*", help="only these peers, of those that are installed")
    add("--out", type=Path, help="a CSV file for the result of each table, seed and model")
    add("--cache", type=Path, default=Path(".rbflow/benchmarks"), help="lets a stopped run go on")
    add("--docs", action="store_true", help="also write each table into its place in docs/")
    options = vars(parser.parse_args())
    chosen = []
    for name in options.pop("names"):
        group = [n for n in BENCHMARKS if n.startswith(f"{name}.") and n not in ONLY_BY_NAME]
        if not group and name not in BENCHMARKS:
            parser.error(f"there is no benchmark {name!r}; choose from {', '.join(BENCHMARKS)}")
        chosen += group or [name]
    run = Run(**options)
    torch.set_num_threads(1)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in chosen:
            found = BENCHMARKS[name](run)
            for part, table in found.items() if isinstance(found, dict) else [("", found)]:
                publish(f"{name}.{part}".rstrip("."), table, run.docs)


if __name__ == "__main__":
    main()

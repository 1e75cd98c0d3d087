"""Whether allowing more threads slows a fit while another program holds a core."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from time import perf_counter

import torch
from mixed_accuracy import PAGE
from mixed_data import split
from pages import write_table
from threadpoolctl import threadpool_limits

from rbflow import RBFClassifier


def threads(data: Path) -> None:
    s, cores = split("credit_data", data, 0), os.cpu_count() or 1
    seconds: dict[int, list[float]] = {cores: [], 1: []}
    busy = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        for count in [*seconds] * 3:
            torch.set_num_threads(count)
            with threadpool_limits(count):
                start = perf_counter()
                RBFClassifier().fit(s.X, s.y)
                seconds[count].append(perf_counter() - start)
    finally:
        busy.kill()
    one, every = median(seconds[1]), median(seconds[cores])
    row = {"one thread, s": f"{one:.1f}", f"{cores} threads, s": f"{every:.1f}"}
    write_table(PAGE, "threads", [row | {"ratio": f"{every / one:.2f}"}])

import errno
import os
import subprocess
import sys

import pytest
import torch

from rbflow.atomic import atomic_file, atomic_folder
from rbflow.errors import naming_exhaustion


def test_a_dead_writers_files_are_cleared_and_a_live_ones_are_not(tmp_path):
    dead = int(
        subprocess.check_output([sys.executable, "-S", "-c", "import os; print(os.getpid())"])
    )
    live = tmp_path / f".partial-{os.getppid():08x}-out.csv"
    for file in tmp_path / f".partial-{dead:08x}-out.csv", live:
        file.touch()
    for name in f"{dead:08x}", "previous":
        (tmp_path / f".partial-{name}-model" / "part").mkdir(parents=True)
    (tmp_path / "model").mkdir()
    with atomic_file(tmp_path / "out.csv") as scratch, atomic_folder(tmp_path / "model"):
        scratch.touch()
    assert {path.name for path in tmp_path.iterdir()} == {live.name, "out.csv", "model"}


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "Full"), OSError("800 requested and 12 written")]
)
def test_a_full_disk_names_the_file(tmp_path, error):
    with (
        pytest.raises(OSError, match=r"No space left.*/out.csv'$"),
        atomic_file(tmp_path / "out.csv"),
    ):
        raise error


def test_a_lack_of_memory_names_the_settings():
    with (
        pytest.raises(MemoryError, match=r"Out of memory, in asking for \d+ bytes.*n_centers"),
        naming_exhaustion(),
    ):
        torch.empty(2**55)

import shutil
import subprocess
from pathlib import Path


def test_a_checkout_on_windows_has_the_bytes_that_dvc_hashed(tmp_path):
    shutil.copy(Path(__file__).parents[1] / ".gitattributes", tmp_path)
    files = {"params.yaml": b"a: 1\n", "data/unix.csv": b"a,b\n", "data/excel.csv": b"a,b\r\n"}
    (tmp_path / "data").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    for command in ["init"], ["add", "."], ["checkout-index", "--all", "--prefix=clone/"]:
        subprocess.run(["git", "-c", "core.autocrlf=true", *command], cwd=tmp_path, check=True)
    assert {name: (tmp_path / "clone" / name).read_bytes() for name in files} == files

"""The running rbflow as a wheel, to travel with a logged model.

It is packed from the imported files, so it needs no source tree, build tool or network, and it is
the same whether rbflow was installed editable, or from a folder, a wheel or git.
"""

import hashlib
import re
from importlib import metadata
from pathlib import Path

from wheel.wheelfile import WheelFile

import rbflow

_WHEEL = "Wheel-Version: 1.0\nGenerator: rbflow\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_requirements(folder: Path) -> list[str]:
    """Write the wheel to `folder`/wheels, and return the lines of a requirements file beside it.

    pip looks for a wheel's path from the current folder, but for --find-links from the file's.
    The version is a constraint, since MLflow would warn on every load that a requirement with a
    hash in it is not met.
    """
    (folder / "wheels").mkdir()
    (folder / "constraints.txt").write_text(f"rbflow=={_write_wheel(folder / 'wheels')}")
    # The others are for extras, or for some systems only.
    needed = [re.split(r"[^\w.-]", r)[0] for r in metadata.requires("rbflow") or [] if ";" not in r]
    # A label such as +cpu exists in one index only.
    pins = [
        f"{name}=={_version(name)}" for name in needed if any(metadata.distributions(name=name))
    ]
    return ["--find-links wheels", "rbflow", *pins, f"-c {folder / 'constraints.txt'}"]


def _write_wheel(folder: Path) -> str:
    """Its version, which holds a hash of the code: no index or older environment can stand in."""
    installed, package = metadata.distribution("rbflow"), Path(rbflow.__file__).parent
    contents = {}
    for file in sorted(package.rglob("*")):
        name = file.relative_to(package.parent)
        if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
            contents[name.as_posix()] = file.read_bytes()
    version = f"{_version('rbflow')}+h{hashlib.sha256(repr(contents).encode()).hexdigest()[:12]}"
    with WheelFile(folder / f"rbflow-{version}-py3-none-any.whl", "w") as wheel:
        for path, data in contents.items():
            wheel.writestr(path, data)
        for part in "METADATA", "entry_points.txt", "licenses/LICENSE":
            if text := installed.read_text(part):
                text = text.replace(f"\nVersion: {installed.version}\n", f"\nVersion: {version}\n")
                wheel.writestr(f"{wheel.dist_info_path}/{part}", text)
        wheel.writestr(f"{wheel.dist_info_path}/WHEEL", _WHEEL)
    return version


def _version(name: str) -> str:
    return metadata.version(name).partition("+")[0]

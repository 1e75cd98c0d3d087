"""The running rbflow as a wheel, to travel with a logged model.

It is packed from the imported files, so it needs no source tree, build tool or network, and it is
the same whether rbflow was installed editable, or from a folder, a wheel or git.
"""

import base64
import hashlib
import re
import zipfile
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import rbflow

_WHEEL = b"Wheel-Version: 1.0\nGenerator: rbflow\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def write_wheel(folder: Path) -> Path:
    """Its name holds a hash, since MLflow reuses an environment whose requirements read alike."""
    installed, package = metadata.distribution("rbflow"), Path(rbflow.__file__).parent
    contents = {}
    for file in sorted(package.rglob("*")):
        name = file.relative_to(package.parent)
        if file.is_file() and not any(part.startswith((".", "__pycache__")) for part in name.parts):
            contents[name.as_posix()] = file.read_bytes()
    info = f"rbflow-{installed.version}.dist-info"
    for part in "METADATA", "entry_points.txt", "licenses/LICENSE":
        if text := installed.read_text(part):
            contents[f"{info}/{part}"] = text.encode()
    contents[f"{info}/WHEEL"] = _WHEEL
    lines = [f"{path},sha256={_digest(data)},{len(data)}\n" for path, data in contents.items()]
    contents[f"{info}/RECORD"] = record = "".join([*lines, f"{info}/RECORD,,\n"]).encode()

    build = f"0{hashlib.sha256(record).hexdigest()[:12]}"  # A build tag starts with a digit.
    wheel = folder / f"rbflow-{installed.version}-{build}-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, data in contents.items():
            archive.writestr(zipfile.ZipInfo(path), data, zipfile.ZIP_DEFLATED)
    return wheel


def pinned_dependencies() -> list[str]:
    """What rbflow requires, at the versions in use, without a label of one index such as +cpu."""
    pins = []
    for requirement in metadata.requires("rbflow") or []:
        if ";" not in requirement:  # The others are for extras, or for some systems only.
            name = re.split(r"[^\w.-]", requirement)[0]
            with suppress(metadata.PackageNotFoundError):
                pins.append(f"{name}=={metadata.version(name).partition('+')[0]}")
    return pins


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()

"""The files of a model's folder, and their checksums."""

import hashlib
import json
from pathlib import Path
from typing import Any

FORMAT = 7
FILES = ("model.json", "weights.safetensors", "examples.safetensors", "examples.json")


def checksums(folder: Path, description: dict[str, Any]) -> dict[str, str]:
    """model.json's is of its values, however they are laid out, with the others' checksums."""
    names = FILES[1:] if description["has_examples"] else FILES[1:2]
    found = {name: _digest(folder / name) for name in names}
    others = description.get("sha256", found) | {"model.json": ""}
    text = json.dumps(description | {"sha256": others}, sort_keys=True)
    return {"model.json": hashlib.sha256(text.encode()).hexdigest()} | found


def _digest(file: Path) -> str:
    if file.suffix == ".json":  # git may change how its one line ends.
        return hashlib.sha256(file.read_bytes().strip()).hexdigest()
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()

"""The files that a request may refer to. It knows each by a key, and never by a path."""

import secrets
from collections.abc import AsyncIterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from rbflow.errors import RBFlowError

MAX_UPLOAD = 50_000_000
MAX_KEPT = 2_000_000_000  # Beyond this, the oldest uploads go.
TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet")


class Upload(NamedTuple):
    """`name` is only ever shown."""

    path: Path
    name: str

    def renamed(self, message: str) -> str:
        """A message about the file, with the name that the user knows."""
        return message.replace(str(self.path), self.name).replace(self.path.name, self.name)


class Uploads:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._known: dict[str, Upload] = {}
        self._sizes: dict[Path, int] = {}
        self.downloads: dict[str, Upload] = {}

    def offer(self, path: Path, name: str) -> str:
        """The key of a file that the model, or the command's FILE, names."""
        self._known[key := secrets.token_hex(12)] = Upload(path, name)
        return key

    def offer_download(self, path: Path, name: str) -> str:
        self.downloads[key := secrets.token_hex(12)] = Upload(path, name)
        return key

    def new_path(self, suffix: str) -> Path:
        return self.folder / f"{secrets.token_hex(12)}{suffix}"

    async def receive(self, content: AsyncIterable[bytes], name: str) -> str:
        """A table's suffix says how to read it. An image's content does."""
        suffix = next((one for one in TABLES if one == PurePosixPath(name).suffix.lower()), "")
        with (path := self.new_path(suffix)).open("wb") as file:
            async for piece in content:
                file.write(piece)
        self._sizes[path] = path.stat().st_size
        while sum(self._sizes.values()) > MAX_KEPT:
            del self._sizes[oldest := next(iter(self._sizes))]
            oldest.unlink()
        return self.offer(path, name)

    def __getitem__(self, key: str) -> Upload:
        if key not in self._known or not self._known[key].path.is_file():
            raise RBFlowError("That file is no longer here. Choose it again.")
        return self._known[key]


def too_large(limit: int) -> str:
    return f"That is over the limit of {limit // 1_000_000} MB. Use `rbflow predict` for it."

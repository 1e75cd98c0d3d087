"""Finding, checking and decoding images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple


class Images(NamedTuple):
    """Images, the digests by which all that derives from them is cached, and that cache."""

    sources: Sequence[Any]
    digests: Sequence[str]
    cache: Path

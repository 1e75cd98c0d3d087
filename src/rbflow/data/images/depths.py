"""Sensors store 10, 12 or 14 bits in 16-bit files. A model reads all such images on one scale."""

import os
from collections.abc import Sequence
from typing import Any

from rbflow.data.images import Images
from rbflow.data.images.decoding import bit_depth
from rbflow.data.images.memo import remembered
from rbflow.findings import report

DEPTHS = "image-depths.sqlite"
_FAINT = 4  # Bits below the scale of training, which leave a sixteenth of its grays.
_CRUSHED = 12  # On the full scale, an image of this depth has only the 16 darkest grays.


def image_depths(images: Images) -> list[int]:
    """Each image's `bit_depth`, through the cache."""

    def read(positions: list[int]) -> list[bytes]:
        return [bytes([bit_depth(images.sources[at])]) for at in positions]

    return list(map(int.from_bytes, remembered(images.cache / DEPTHS, images.digests, read)))


def check_depths(sources: Sequence[Any], depths: Sequence[int], bits: int | None) -> None:
    """Report the images that do not fit the scale of training, which had `bits` or only bytes."""
    if bits and 0 < max(depths, default=0) <= bits - _FAINT:
        odd = [at for at, depth in enumerate(depths) if depth]
        fault = (
            f"no value above {2 ** max(depths) - 1:,}, and this model reads {2**bits - 1:,} as "
            "white, so that looks nearly black. Check that it is from the same kind of sensor."
        )
    elif bits:
        odd = [at for at, depth in enumerate(depths) if depth > bits]
        fault = (
            f"values above {2**bits - 1:,}, the top of the training images' {bits}-bit scale. "
            "Those are read as white. Train again with such images among the others."
        )
    else:
        odd = [at for at, depth in enumerate(depths) if 0 < depth <= _CRUSHED]
        fault = (
            f"16-bit values that are all below {2**_CRUSHED:,}. This model reads 65,535 as white, "
            "so they look nearly black. Scale them to 8 bits, or train again with such images."
        )
    if odd:
        first = sources[odd[0]]
        name = os.fspath(first) if isinstance(first, str | os.PathLike) else f"Image {odd[0] + 1}"
        report(f"{name} {f'and {len(odd) - 1:,} more have' if odd[1:] else 'has'} {fault}")

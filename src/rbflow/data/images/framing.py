"""From images of any shape to the squares of bytes that a CNN sees."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rbflow.atomic import atomic_file
from rbflow.data.images.decoding import decode
from rbflow.progress import progress


@dataclass(frozen=True)
class View:
    """An image that is framed already, and its `Decoded.depth`. It stands in for its source."""

    image: Image.Image
    depth: int


@dataclass(frozen=True)
class Framing:
    """Scale an image to size / crop_fraction, then keep the middle size x size, as timm does.

    `crop_mode` says what gets that length: the shorter side ("center"), the longer ("border") or
    both ("squash"). What the image does not cover has the color `fill`. 16-bit images are white at
    2^bits - 1.
    """

    size: int
    crop_fraction: float = 1.0
    interpolation: str = "bilinear"
    crop_mode: str = "center"
    fill: tuple[int, ...] = (0, 0, 0)
    bits: int | None = None

    @property
    def scaled(self) -> int:
        return int(self.size / self.crop_fraction)

    @property
    def facts(self) -> dict[str, Any]:
        """What a program needs to frame images alike. A length that is not set is None."""
        return {
            "shorter_side": None if self.crop_mode == "border" else self.scaled,
            "longer_side": None if self.crop_mode == "center" else self.scaled,
            "size": self.size,
            "interpolation": self.interpolation,
            "crop_mode": self.crop_mode,
            "fill": list(self.fill),
            "bits": self.bits or 16,
        }

    @property
    def instructions(self) -> str:
        """`facts`, for a person."""
        sides = {"center": "shorter side", "border": "longer side", "squash": "width and height"}
        pads = self.crop_mode == "border" or self.scaled < self.size
        text = (
            f"Scale an image's {sides[self.crop_mode]} to {self.scaled} ({self.interpolation}), "
            + (f"pad it evenly with the color {self.fill}, " if pads else "")
            + f"and keep the middle {self.size} x {self.size}."
        )
        if self.bits:
            divisor = 2 ** (self.bits - 8)
            text += f" First divide 16-bit values by {divisor}, rounding down, to at most 255."
        return text

    def view(self, source: Any) -> Image.Image:
        return self.frame(source).image

    def frame(self, source: Any) -> View:
        if isinstance(source, View):
            return source
        decoded = decode(source, at_least=2 * self.scaled)
        image = decoded.seen(self.bits or 16)
        across, down = (self._span(side, image.size) for side in image.size)
        (left, top), (right, bottom), shape, corner = zip(across, down, strict=True)
        resampling = Image.Resampling[self.interpolation.upper()]
        framed = Image.new("RGB", (self.size, self.size), self.fill)
        framed.paste(image.resize(shape, resampling, (left, top, right, bottom)), corner)
        return View(framed, decoded.depth)

    def _span(self, side: int, sides: tuple[int, int]) -> tuple[Any, ...]:
        """Along one side: where the kept part starts and ends, its new length, and its margin."""
        length = {
            "center": int(self.scaled * side / min(sides)),
            "border": max(round(side / (max(sides) / self.scaled)), 1),
            "squash": self.scaled,
        }[self.crop_mode]
        kept = min(length, self.size)
        start = round((length - kept) / 2)
        return start * side / length, (start + kept) * side / length, kept, (self.size - kept) // 2

    def batches(
        self, images: Sequence[Any], batch_size: int, threads: int = 1
    ) -> Iterator[tuple[NDArray[np.uint8], list[int]]]:
        """Arrays of (batch, size, size, 3) and their depths, decoded a few batches ahead."""

        def framed(start: int) -> tuple[NDArray[np.uint8], list[int]]:
            views = [self.frame(image) for image in images[start : start + batch_size]]
            return np.stack([np.asarray(v.image) for v in views]), [v.depth for v in views]

        with ThreadPoolExecutor(threads) as pool:
            ahead: deque[Future[tuple[NDArray[np.uint8], list[int]]]] = deque()
            for start in range(0, len(images), batch_size):
                ahead.append(pool.submit(framed, start))
                if len(ahead) > threads:
                    yield ahead.popleft().result()
            for batch in ahead:
                yield batch.result()


@dataclass(frozen=True)
class PixelFile:
    """Framed images in one file, so that training decodes each once and holds none in memory."""

    path: Path
    size: int

    @classmethod
    def of(cls, images: Sequence[Any], framing: Framing, path: Path, threads: int) -> "PixelFile":
        """Decode `images` into `path`, unless it is there. Its name must depend on them."""
        if not path.exists():
            batches = framing.batches(images, 64, threads)
            with atomic_file(path) as scratch, scratch.open("wb") as file:
                for batch, _ in progress(batches, "Decoding images", -(-len(images) // 64)):
                    file.write(batch.tobytes())
        return cls(path, framing.size)

    def read(self, rows: Sequence[int]) -> NDArray[np.uint8]:
        """The images at `rows`, as (len(rows), size, size, 3)."""
        pixels = np.empty((len(rows), self.size, self.size, 3), np.uint8)
        with self.path.open("rb") as file:
            for row, image in zip(rows, pixels, strict=True):
                file.seek(row * image.nbytes)
                file.readinto(image.data)
        return pixels

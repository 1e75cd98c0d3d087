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
from rbflow.data.images.decoding import open_image
from rbflow.progress import progress


@dataclass(frozen=True)
class Framing:
    """Scale the shorter side to size / crop_fraction, then keep the middle size x size."""

    size: int
    crop_fraction: float = 1.0
    interpolation: str = "bilinear"

    def view(self, source: Any) -> Image.Image:
        scaled = int(self.size / self.crop_fraction)
        image = open_image(source, at_least=2 * scaled)
        edges = []
        for side in image.size:
            length = int(scaled * side / min(image.size))
            start = round((length - self.size) / 2)
            edges.append((start * side / length, (start + self.size) * side / length))
        (left, right), (top, bottom) = edges
        resampling = Image.Resampling[self.interpolation.upper()]
        return image.resize((self.size, self.size), resampling, (left, top, right, bottom))

    def batches(
        self, images: Sequence[Any], batch_size: int, threads: int = 1
    ) -> Iterator[NDArray[np.uint8]]:
        """Arrays of (batch, size, size, 3), in order, decoded a few batches ahead of their use."""

        def decode(start: int) -> NDArray[np.uint8]:
            batch = images[start : start + batch_size]
            return np.stack([np.asarray(self.view(image)) for image in batch])

        with ThreadPoolExecutor(threads) as pool:
            ahead: deque[Future[NDArray[np.uint8]]] = deque()
            for start in range(0, len(images), batch_size):
                ahead.append(pool.submit(decode, start))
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
                for batch in progress(batches, "Decoding images", -(-len(images) // 64)):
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

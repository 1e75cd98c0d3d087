"""Images as a person sees them: upright, in sRGB, with transparency on white."""

import hashlib
import io
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms, ImageFile, ImageOps, UnidentifiedImageError

from rbflow.errors import RBFlowError

MAX_PIXELS = 250_000_000  # Phones take images of 200 million.

_FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png",),
    "WEBP": (".webp",),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "TIFF": (".tif", ".tiff"),
    "PPM": (".ppm", ".pgm", ".pbm"),
    "AVIF": (".avif",),
    "HEIF": (".heic", ".heif"),
}
_SUFFIXES = tuple(suffix for suffixes in _FORMATS.values() for suffix in suffixes)
_SAMPLE_BITS, _PLANAR = 258, 284  # TIFF's tags
_ENCODED = (str, os.PathLike, bytes, io.IOBase)
_DEEP_COLORS = re.compile(r"RGB[AX]?;16[BLN]")  # Pillow's names for their layouts in a file.


def is_image(path: str | os.PathLike[str]) -> bool:
    """Whether the name is an image's. The content decides how it is decoded."""
    return os.fspath(path).lower().endswith(_SUFFIXES)


def located(cell: object, folder: str | Path) -> Path:
    """Tables written on Windows separate folders with backslashes."""
    return Path(folder, str(cell).strip().replace("\\", "/"))


def is_hidden(name: str) -> bool:
    """Whether a file or folder is one that tools leave among people's images."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir")


def find_images(folder: str | os.PathLike[str]) -> list[Path]:
    """Every image under `folder`, at any depth, sorted."""
    return sorted(_walk(Path(folder), frozenset()), key=Path.as_posix)


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in ancestors:  # A link that leads back up.
        return
    with os.scandir(folder) as entries:
        visible = [entry for entry in entries if not is_hidden(entry.name)]
    for entry in visible:
        if entry.is_dir():
            yield from _walk(Path(entry), ancestors | {real})
        elif is_image(entry.name):
            yield Path(entry)


def as_images(images: Any) -> Sequence[Any]:
    """One image, a folder, a stack of arrays or any collection, as a list of images."""
    if isinstance(images, str | os.PathLike):
        return find_images(images) if Path(images).is_dir() else [images]
    if isinstance(images, Image.Image | Decoded | bytes | io.IOBase):
        return [images]
    if hasattr(images, "columns"):
        if len(images.columns) != 1:
            raise RBFlowError(
                f"This model takes images, and was given a table of {len(images.columns)} "
                "columns. Pass paths, PIL images or arrays of pixels."
            )
        return list(images[images.columns[0]])
    if hasattr(images, "__array__"):
        tensor, images = hasattr(images, "permute"), np.asarray(images)
        # Three gray images look like one channels-first image. Only torch lays colors out so.
        colors = images.ndim == 3 and (
            images.shape[-1] in (1, 3, 4) or (tensor and len(images) == 3)
        )
        one = images.ndim == 2 or colors
        if one and images.dtype.kind in "buif":
            return [images]
    return list(images)


def open_image(source: Any, at_least: int | None = None, bits: int | None = None) -> Image.Image:
    """A path, encoded bytes, a binary file, a PIL image or an array, as an RGB image.

    With `at_least`, a large JPEG may be decoded at a fraction of its size, which is several times
    faster, but with no side shorter than that. In a 16-bit image, 2^bits - 1 and above are white.
    `bits` defaults to the image's own depth.
    """
    return decode(source, at_least).seen(bits)


@dataclass(frozen=True)
class Decoded:
    """An upright image whose 16-bit values, if it has any, are not scaled yet."""

    pixels: Image.Image | NDArray[np.uint16]
    profile: bytes | None = None
    opacity: NDArray[np.uint8] | None = None  # of 16-bit values

    @property
    def depth(self) -> int:
        """The bits that the 16-bit values need, of a sensor's 8, 10, 12, 14 or 16. Otherwise 0."""
        if isinstance(self.pixels, Image.Image):
            return 0
        shown = self.pixels if self.opacity is None else self.pixels[self.opacity > 0]
        needed = int(shown.max(initial=0)).bit_length()
        return max(needed + needed % 2, 8)

    def seen(self, bits: int | None = None) -> Image.Image:
        if isinstance(self.pixels, Image.Image):
            return _as_seen(self.pixels, self.profile)
        scaled = (self.pixels >> ((bits or self.depth) - 8)).clip(max=255)
        image = Image.fromarray(scaled.astype(np.uint8))
        if self.opacity is not None:
            image.putalpha(Image.fromarray(self.opacity))
        return _as_seen(image, self.profile)


def decode(source: Any, at_least: int | None = None) -> Decoded:
    """The first half of `open_image`, which finds every fault. Its result is a source too."""
    if isinstance(source, Decoded):
        return source
    if isinstance(source, Image.Image):
        return _from_image(source)
    if not isinstance(source, _ENCODED):
        return _from_array(np.asarray(source))
    with _opened(source) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        tags = getattr(image, "tag_v2", {})
        if tags.get(_PLANAR) == 2 and tags.get(_SAMPLE_BITS, ())[:3] == (16,) * 3:
            # Pillow gives the high bytes of compressed planes, and nothing true of others.
            if not _has_deep_colors(image) or np.asarray(image).max() < 64:
                raise ValueError("its 16-bit colors are in separate planes. Save it as a PNG.")
            return _from_image(image)
        if not _has_deep_colors(image):
            return _from_image(image)
        high = ImageOps.exif_transpose(image)
    with _opened(source) as image:
        image.tile = [tile._replace(args=_other_byte(tile.args)) for tile in image.tile]
        low = ImageOps.exif_transpose(image)
    values = np.asarray(high, np.uint16) << 8 | np.asarray(low)
    return _deep(values, high.info)


def bit_depth(source: Any) -> int:
    """`Decoded.depth`. Of an 8-bit file, only the header is read."""
    if isinstance(source, _ENCODED):
        with _opened(source) as image:
            if not (_is_deep_gray(image) or _has_deep_colors(image)):
                return 0
    return decode(source).depth


@contextmanager
def _opened(source: Any) -> Iterator[ImageFile.ImageFile]:
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else "The input"
    file: Any = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        with Image.open(file, formats=_formats()) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except FileNotFoundError:
        raise RBFlowError(f"{name} does not exist.") from None
    except UnidentifiedImageError:
        raise RBFlowError(f"{name} is not an image in a format that rbflow reads.") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise RBFlowError(f"{name} has more than {MAX_PIXELS:,} pixels. Scale it down.") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise RBFlowError(f"{name} cannot be decoded: {' '.join(str(error).split())}") from error


def thumbnail(image: Any, size: int = 96, bits: int | None = None) -> bytes:
    """A JPEG of the image, with no side longer than `size` and no metadata."""
    small = open_image(image, 2 * size, bits)
    small = small.copy()  # A decoded source keeps its own.
    small.thumbnail((size, size))
    small.info.clear()
    encoded = io.BytesIO()
    small.save(encoded, "JPEG", quality=80, optimize=True)
    return encoded.getvalue()


def pixel_digest(source: Any, at_least: int | None = None) -> bytes:
    """A hash of what the image shows, whatever its file's name, format or metadata."""
    decoded = decode(source, at_least)
    image = decoded.seen()
    unscaled = decoded.pixels.tobytes() if 0 < decoded.depth < 16 else b""
    return hashlib.sha256(repr(image.size).encode() + image.tobytes() + unscaled).digest()[:16]


@cache
def _formats() -> tuple[str, ...]:
    """Register HEIC and raise the pixel limit. EPS, which runs a program, stays out."""
    from pillow_heif import register_heif_opener

    register_heif_opener()
    Image.init()
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)
    return tuple(name for name in _FORMATS if name in Image.OPEN)


def _is_deep_gray(image: Image.Image) -> bool:
    return image.mode == "I" or image.mode.startswith("I;16")


def _has_deep_colors(image: ImageFile.ImageFile) -> bool:
    """Of 16-bit colors, Pillow keeps only the high bytes."""
    return any(_DEEP_COLORS.search(str(tile.args)) for tile in image.tile)


def _other_byte(arguments: Any) -> Any:
    """A decoder's arguments with the byte order reversed, under which it keeps the low bytes."""
    if not isinstance(arguments, str):
        return _other_byte(arguments[0]), *arguments[1:]
    order = sys.byteorder[0].upper() if arguments[-1] == "N" else arguments[-1]
    return arguments[:-1] + ("L" if order == "B" else "B")


def _from_image(image: Image.Image) -> Decoded:
    image = ImageOps.exif_transpose(image)  # A decoded copy, so the file can be closed.
    if _is_deep_gray(image):
        return _deep(np.asarray(image).clip(0, 65535), image.info)
    pixels = _from_array(np.asarray(image)).pixels if image.mode == "F" else image
    return Decoded(pixels, image.info.get("icc_profile"))


def _deep(values: np.ndarray, info: Mapping[Any, Any]) -> Decoded:
    opacity = None
    if np.atleast_3d(values).shape[2] == 4:
        values, alpha = values[..., :3], values[..., 3]
        opacity = (alpha >> 8).astype(np.uint8)
    elif "transparency" in info:
        opacity = (np.atleast_3d(values) != info["transparency"]).any(2) * np.uint8(255)
    return Decoded(values.astype(np.uint16), info.get("icc_profile"), opacity)


def _as_seen(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    if image.mode not in ("RGB", "CMYK"):
        image = image.convert("RGB")
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    image.info.pop("icc_profile", None)
    return image if image.mode == "RGB" else image.convert("RGB")


@lru_cache(maxsize=16)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """The conversion from an embedded color profile, such as a phone's Display P3."""
    try:
        source = ImageCms.getOpenProfile(io.BytesIO(profile))
        if ImageCms.getProfileDescription(source).startswith("sRGB"):
            return None
        target = ImageCms.createProfile("sRGB")
        shareable = ImageCms.Flags.NOCACHE  # Threads decode at once.
        return ImageCms.buildTransform(source, target, mode, "RGB", flags=shareable)
    except ImageCms.PyCMSError:
        return None  # Viewers, too, ignore a profile that is damaged or for other channels.


def _from_array(pixels: np.ndarray) -> Decoded:
    if pixels.ndim == 3 and pixels.shape[-1] > 4 and pixels.shape[0] in (1, 3, 4):
        pixels = np.moveaxis(pixels, 0, -1)
    if pixels.ndim == 3 and pixels.shape[-1] == 1:
        pixels = pixels[..., 0]
    shaped = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[-1] in (3, 4))
    if not shaped or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise RBFlowError(
            "An image must be a path, a PIL image or an array of height x width, with 1, 3 or 4 "
            f"channels; got {pixels.dtype} values of shape {pixels.shape}."
        )
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        return _deep(pixels, {})
    if pixels.dtype.kind in "bf" and pixels.max() <= 1:
        pixels = pixels * 255.0
    if not (pixels.min() >= 0 and pixels.max() <= 255):
        raise RBFlowError(
            "Pixels must run from 0 to 255, from 0.0 to 1.0, or be uint16. Pass images as they "
            "are: the backbone normalises them itself."
        )
    return Decoded(Image.fromarray(pixels.round().astype(np.uint8)))

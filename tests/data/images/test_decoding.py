import io
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image, ImageCms, TiffImagePlugin
from pillow_heif import register_heif_opener

from rbflow.data.images import decoding as images
from rbflow.data.images.decoding import (
    as_images,
    bit_depth,
    find_images,
    open_image,
    pixel_digest,
    thumbnail,
)
from rbflow.data.images.framing import Framing, PixelFile
from rbflow.errors import RBFlowError

# Four colors, so that every rotation and mirror image differs.
QUARTERS = np.array([[(250, 10, 10), (10, 250, 10)], [(10, 10, 250), (128, 128, 128)]], np.uint8)
UPRIGHT = QUARTERS.repeat(32, 0).repeat(48, 1)
# How a camera stores an upright picture under each EXIF orientation.
STORED = {
    1: UPRIGHT,
    2: UPRIGHT[:, ::-1],
    3: UPRIGHT[::-1, ::-1],
    4: UPRIGHT[::-1],
    5: UPRIGHT.transpose(1, 0, 2),
    6: np.rot90(UPRIGHT),
    7: UPRIGHT[::-1, ::-1].transpose(1, 0, 2),
    8: np.rot90(UPRIGHT, -1),
}


def difference(image, expected):
    assert np.shape(image) == np.shape(expected)
    return np.abs(np.asarray(image, float) - np.asarray(expected, float)).mean()


def encoded(image, kind, **options):
    register_heif_opener()
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_a_image_is_upright_whichever_way_the_camera_was_held(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    file = encoded(Image.fromarray(STORED[orientation]), kind, exif=exif.tobytes(), quality=95)
    assert difference(open_image(file), UPRIGHT) < 6


@pytest.mark.parametrize(
    ("kind", "mode"), [("JPEG", "CMYK"), ("PNG", "P"), ("GIF", "P"), ("BMP", "RGB"), ("PPM", "RGB")]
)
def test_colors_survive_every_mode(kind, mode):
    image = Image.fromarray(UPRIGHT).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert difference(open_image(encoded(image, kind)), UPRIGHT) < 3


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_sixteen_bits_are_scaled_and_not_clipped_to_white(kind):
    ramp = np.arange(256, dtype=np.uint16).reshape(16, 16)
    seen = open_image(encoded(Image.fromarray(ramp * 257), kind))
    assert difference(seen, np.dstack([ramp] * 3)) == 0


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparent_pixels_are_white(mode):
    image = Image.new("RGBA", (2, 1), (0, 0, 0, 255))
    image.putpixel((1, 0), (0, 0, 0, 0))
    seen = open_image(encoded(image.convert(mode), "PNG"))
    assert np.asarray(seen).tolist() == [[[0, 0, 0], [255, 255, 255]]]


def test_a_sixteen_bit_gray_marked_transparent_is_white():
    image = Image.fromarray(np.array([[0, 1000]], np.uint16))
    seen = open_image(encoded(image, "PNG", transparency=1000))
    assert np.asarray(seen)[0, :, 0].tolist() == [0, 255]


def test_an_animation_is_its_first_frame():
    first, second = Image.fromarray(UPRIGHT), Image.fromarray(255 - UPRIGHT)
    file = encoded(first, "GIF", save_all=True, append_images=[second])
    assert difference(open_image(file), UPRIGHT) < 1


def test_an_embedded_color_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    # The same profile under another name, with its red and green primaries exchanged.
    for old, new in (b"rXYZ", b"?XYZ"), (b"gXYZ", b"rXYZ"), (b"?XYZ", b"gXYZ"):
        profile = profile.replace(old, new)
    profile = profile.replace("sRGB".encode("utf-16-be"), "swap".encode("utf-16-be"))
    seen = open_image(encoded(Image.fromarray(UPRIGHT), "PNG", icc_profile=profile))
    assert difference(seen, UPRIGHT[..., [1, 0, 2]]) < 2


def test_real_images_agree_in_every_orientation(real_data):
    first, *others = map(open_image, sorted(real_data.glob("image-formats/Landscape_*")))
    assert len(others) == 8
    assert max(difference(image, first) for image in others) < 6  # each shows its own number


def test_every_sample_is_a_picture_and_not_a_blank(real_data):
    samples = real_data / "image-formats"
    assert find_images(samples) == sorted(samples.iterdir(), key=Path.as_posix)
    for path in samples.iterdir():
        seen = open_image(path)
        assert seen.mode == "RGB"
        assert np.asarray(seen).std() > 10, path.name


@pytest.mark.parametrize(
    "form",
    [
        UPRIGHT / 255,
        UPRIGHT.astype(np.int64),
        UPRIGHT.transpose(2, 0, 1)[None],
        torch.tensor(UPRIGHT).permute(2, 0, 1) / 255,
        UPRIGHT.astype(np.uint16) * 257,
        Image.fromarray(UPRIGHT),
    ],
)
def test_pixels_in_memory_take_the_usual_forms(form):
    [image] = as_images(form)
    assert difference(open_image(image), UPRIGHT) == 0


def test_the_content_and_not_the_name_decides_the_format(tmp_path):
    Image.fromarray(UPRIGHT).save(tmp_path / "image.JPG", "PNG")
    [path] = as_images(tmp_path)
    assert difference(open_image(path), UPRIGHT) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF"])
def test_a_cut_off_file_is_named_in_an_error(tmp_path, kind):
    noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
    whole = encoded(Image.fromarray(noise), kind)
    (tmp_path / "half.jpg").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(RBFlowError, match=r"half\.jpg"):
        open_image(tmp_path / "half.jpg")


def test_normalised_pixels_and_tables_are_refused():
    with pytest.raises(RBFlowError, match="normalises them itself"):
        open_image(UPRIGHT / 128 - 1)
    with pytest.raises(RBFlowError, match="takes images"):
        as_images(pd.DataFrame({"a": [1], "b": [2]}))


def test_an_image_past_the_pixel_limit_is_refused(monkeypatch):
    file = encoded(Image.fromarray(UPRIGHT), "PNG")
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(RBFlowError, match="more than 1,000 pixels"):
        open_image(file)


def test_a_thumbnail_is_small_and_carries_no_metadata():
    exif = Image.Exif()
    exif[0x013B] = "the imagegrapher"
    small = thumbnail(encoded(Image.fromarray(UPRIGHT), "JPEG", exif=exif), size=48)
    assert Image.open(io.BytesIO(small)).size == (48, 32)
    assert b"imagegrapher" not in small


@pytest.mark.parametrize("shape", [(299, 299), (300, 451), (640, 257), (40, 30)])
def test_framing_matches_torchvision(shape):
    from torchvision.transforms import functional as T

    noise = np.random.default_rng(0).integers(256, size=(12, 12, 3), dtype=np.uint8)
    image = Image.fromarray(noise).resize(shape, Image.Resampling.BICUBIC)
    expected = T.center_crop(T.resize(image, 235, T.InterpolationMode.BICUBIC), 224)
    assert difference(Framing(224, 0.95, "bicubic").view(image), expected) < 0.5


def test_a_pixel_file_gives_back_any_rows(tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(150, 8, 8, 3), dtype=np.uint8)
    file = PixelFile.of(list(pixels), Framing(8), tmp_path / "pixels.bin", threads=2)
    assert np.array_equal(file.read([149, 0, 70]), pixels[[149, 0, 70]])


RAMP = np.arange(1024, dtype=np.uint16).reshape(32, 32)


def deep_png(values):
    """Pillow cannot write 16-bit colors."""

    def chunk(data):
        return struct.pack(">I", len(data) - 4) + data + struct.pack(">I", zlib.crc32(data))

    height, width, channels = values.shape
    header = struct.pack(">IIBBBBB", width, height, 16, {3: 2, 4: 6}[channels], 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    parts = b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize(
    "form",
    [
        np.asarray,
        Image.fromarray,
        lambda values: encoded(Image.fromarray(values), "PNG"),
        lambda values: encoded(Image.fromarray(values), "TIFF"),
        lambda values: deep_png(np.dstack([values] * 3)),
        lambda values: deep_png(np.dstack([values] * 3 + [np.full_like(values, 65535)])),
    ],
)
def test_a_sensors_bits_run_from_black_to_white(form, bits):
    source = form(RAMP << (bits - 10))
    assert bit_depth(source) == bits
    assert difference(open_image(source), np.dstack([RAMP // 4] * 3)) == 0
    assert difference(Image.open(io.BytesIO(thumbnail(source))), open_image(source)) < 2


def test_images_that_differ_only_in_scale_are_not_the_same():
    assert len({pixel_digest(RAMP << shift) for shift in (0, 2, 6)}) == 3


@pytest.mark.parametrize(
    ("framing", "sides", "words"),
    [
        (Framing(8, 0.8), (10, None), "shorter side to 10 (bilinear), and keep the middle 8 x 8."),
        (Framing(8, crop_mode="squash", bits=10), (8, 8), "divide 16-bit values by 4,"),
        (Framing(8, crop_mode="border", fill=(1, 2, 3)), (None, 8), "with the color (1, 2, 3)"),
    ],
)
def test_a_framing_describes_itself(framing, sides, words):
    assert (framing.facts["shorter_side"], framing.facts["longer_side"]) == sides
    assert words in framing.instructions


@pytest.mark.parametrize("planar", [False, True])
def test_a_tiff_of_deep_colors_is_read_whole_or_refused(planar):
    values = np.dstack([RAMP, RAMP.T, RAMP[::-1]])
    strips = list(np.moveaxis(values, 2, 0)) if planar else [values]
    tags = TiffImagePlugin.ImageFileDirectory_v2()
    tags.update({256: 32, 257: 32, 258: (16,) * 3, 262: 2, 277: 3, 278: 32, 284: 1 + planar})
    tags[279] = tuple(strip.nbytes for strip in strips)
    tags[273] = (0,) * len(strips)  # Pillow adds the length of the tags to these offsets.
    file = io.BytesIO()
    tags.save(file)
    file.write(b"".join(strip.astype("<u2").tobytes() for strip in strips))
    if planar:
        with pytest.raises(RBFlowError, match="separate planes"):
            open_image(file)
    else:
        assert difference(open_image(file), values // 4) == 0

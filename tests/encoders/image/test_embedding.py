import numpy as np
import pytest
from PIL import Image

from rbflow.data.images import Images
from rbflow.data.images.manifests import list_images
from rbflow.encoders.image import embedding
from rbflow.encoders.image.embedding import encode_images, fit_encoder
from rbflow.encoders.image.encoder import ImageEncoder
from rbflow.settings import EmbedSettings

SMALL = EmbedSettings("small", precision="float32")


def embed_images(train, test, settings, cache, seed=0):
    train, test = (
        Images(list(part["path"]), list(part["digest"]), cache) for part in (train, test)
    )
    encoder, features = fit_encoder(train, settings, seed=seed)
    return encoder, features, encode_images(encoder, test)


def add_images(folder, numbers, shape=(16, 16, 3)):
    (folder / "images/a").mkdir(parents=True, exist_ok=True)
    for number in numbers:
        pixels = np.random.default_rng(number).integers(256, size=shape, dtype=np.uint8)
        Image.fromarray(pixels).save(folder / f"images/a/{number:03}.png")
    return list_images(folder / "images", folder)


@pytest.fixture
def embedded(monkeypatch):
    """The images that have gone through a CNN."""
    seen, embed = [], ImageEncoder.embed
    monkeypatch.setattr(
        ImageEncoder, "embed", lambda self, images: seen.extend(images) or embed(self, images)
    )
    return seen


def test_adding_ten_images_embeds_only_those_ten(tmp_path, embedded):
    manifest = add_images(tmp_path, range(30))
    embed_images(manifest[:20], manifest[20:], SMALL, tmp_path)
    assert len(embedded) == 30
    manifest = add_images(tmp_path, range(30, 40))
    encoder, X, _ = embed_images(manifest[5:], manifest[:5], SMALL, tmp_path)
    assert embedded[30:] == list(manifest["path"][30:])
    np.testing.assert_allclose(X, encoder.transform(manifest["path"][5:]), atol=1e-4)


def test_other_weights_do_not_share_a_cache(tmp_path, embedded):
    manifest = add_images(tmp_path, range(6))
    for seed in 0, 1, 0:
        embed_images(manifest[:4], manifest[4:], SMALL, tmp_path, seed=seed)
    assert len(embedded) == 12


def test_features_have_unit_length_and_are_centered_on_training_images_alone(tmp_path):
    manifest = add_images(tmp_path, range(12))
    encoder, X, X_test = embed_images(manifest[:8], manifest[8:], SMALL, tmp_path)
    raw = encoder.embed(list(manifest["path"]))
    centered = raw - raw[:8].mean(0)
    expected = centered / np.linalg.norm(centered, axis=1, keepdims=True)
    np.testing.assert_allclose(np.vstack([X, X_test]), expected, atol=1e-4)


def test_a_saved_encoder_gives_the_same_features(tmp_path):
    manifest = add_images(tmp_path, range(6))
    encoder, _, X_test = embed_images(manifest[:4], manifest[4:], EmbedSettings("small"), tmp_path)
    encoder.save(tmp_path)
    loaded = ImageEncoder.load(tmp_path)
    assert loaded.fingerprint == encoder.fingerprint
    np.testing.assert_array_equal(loaded.transform(manifest["path"][4:]), X_test)


@pytest.mark.parametrize(
    ("shape", "name"),
    [((28, 28), "small"), ((28, 28, 3), "test_resnet"), ((99, 99), "test_resnet")],
)
def test_only_tiny_gray_images_get_the_small_cnn_by_default(shape, name, tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "DEFAULT_BACKBONE", "test_resnet")
    manifest = add_images(tmp_path, range(3), shape)
    encoder, *_ = embed_images(
        manifest[:2], manifest[2:], EmbedSettings(weights="random"), tmp_path
    )
    assert encoder.blueprint.name.startswith(name)

import io

import numpy as np
import pytest
import timm
from PIL import Image
from safetensors.torch import save_file

from rbflow.data.images import Images, embedding
from rbflow.data.images.embedding import encode_images, fit_encoder
from rbflow.data.images.encoder import ImageEncoder
from rbflow.data.images.manifests import image_digests, list_images
from rbflow.errors import RBFlowWarning
from rbflow.settings import EmbedSettings, FineTuneSettings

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


def test_the_default_gives_way_to_a_size_or_a_file_that_it_cannot_take(tmp_path, monkeypatch):
    monkeypatch.setattr(embedding, "DEFAULT_BACKBONE", "test_vit")
    monkeypatch.setattr(embedding, "_FALLBACK", "test_resnet")
    manifest = add_images(tmp_path, range(3))

    def chosen(weights, size="auto"):
        settings = EmbedSettings(weights=str(weights), image_size=size)
        plan = embed_images(manifest[:2], manifest[2:], settings, tmp_path)[0].blueprint
        return plan.name.split(".")[0], plan.size

    assert chosen("random", 112) == ("test_vit", 112)
    for rate, name in (3e-4, "test_resnet"), (2e-5, "test_vit"):
        high_rate = FineTuneSettings(True, learning_rate=rate).high_rate
        images = flat(9, 99, cache=tmp_path, dtype=np.uint8)._replace(
            sources=list(manifest["path"][:2])
        )
        encoder, _ = fit_encoder(
            images, EmbedSettings(weights="random", image_size=112), high_rate=high_rate
        )
        assert encoder.blueprint.name.startswith(name)
    assert chosen("random", 64) == ("test_resnet", 64)
    for name, size in ("test_vit", 224), ("test_resnet", 160):
        save_file(timm.create_model(name).state_dict(), tmp_path / "w.safetensors")
        assert chosen(tmp_path / "w.safetensors") == (name, size)


def flat(*levels, cache, dtype=np.uint16):
    sources = [np.full((16, 16), level, dtype) for level in levels]
    return Images(sources, image_digests(sources, cache), cache)


@pytest.mark.filterwarnings("error::rbflow.errors.RBFlowWarning")
def test_the_training_images_set_one_scale_which_is_saved(tmp_path):
    encoder, X = fit_encoder(flat(200, 1000, cache=tmp_path), SMALL)
    _, expected = fit_encoder(flat(50, 250, cache=tmp_path, dtype=np.uint8), SMALL)
    np.testing.assert_array_equal(X, expected)
    encoder.save(tmp_path)
    loaded, [dim] = ImageEncoder.load(tmp_path), flat(200, cache=tmp_path).sources
    np.testing.assert_allclose(loaded.transform([dim]), X[:1], atol=1e-4)
    shown = loaded.views([dim])[0], Image.open(io.BytesIO(loaded.thumbnail(dim)))
    assert [np.unique(image).tolist() for image in shown] == [[50], [50]]


@pytest.mark.parametrize(
    ("training", "dtype", "later", "message"),
    [
        ((200, 1000), np.uint16, 1024, "above 1,023"),
        ((9, 99), np.uint8, 1000, "nearly black"),
        ((200, 60_000), np.uint16, 1000, "nearly black"),
    ],
)
def test_an_image_off_the_scale_is_a_finding_even_if_cached(
    training, dtype, later, message, tmp_path
):
    encoder, _ = fit_encoder(flat(*training, cache=tmp_path, dtype=dtype), SMALL)
    images = flat(later, cache=tmp_path)
    with pytest.warns(RBFlowWarning, match=f"Image 1 has .*{message}") as found:
        encode_images(encoder, images)
        encode_images(encoder, images)
        encoder.transform(images.sources)
    assert len(found) == 3

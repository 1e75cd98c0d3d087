"""A program may have turned gradients off, or set another default type, for work of its own."""

from contextlib import contextmanager

import numpy as np
import pytest
import torch

from rbflow import CNNRBFClassifier, load
from rbflow.data.images import Images
from rbflow.data.images.embedding import fit_encoder
from rbflow.data.images.encoder import ImageEncoder
from rbflow.settings import EmbedSettings

X = np.random.default_rng(0).integers(256, size=(12, 16, 16, 3), dtype=np.uint8)


@contextmanager
def float64():
    torch.set_default_dtype(torch.float64)
    try:
        yield
    finally:
        torch.set_default_dtype(torch.float32)


MODES = pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode, float64])


@MODES
def test_an_encoder_gives_the_same_features_and_heat_maps(tmp_path, mode):
    def results(folder):
        images = Images(list(X), list(map(str, range(len(X)))), folder)
        fitted, features = fit_encoder(images, EmbedSettings("small", precision="float32"))
        fitted.save(folder)
        found = [features]
        for encoder in fitted, ImageEncoder.load(folder):
            found += [encoder.transform(X), *encoder.heat_maps(X[:1], [lambda x: x[:, 0]])]
        return found

    with mode():
        found = results(tmp_path / "other")
    for ours, usual in zip(found, results(tmp_path / "usual"), strict=True):
        np.testing.assert_array_equal(ours, usual, strict=True)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    model = CNNRBFClassifier("small", epochs=1, n_folds=0).fit(X, [0, 1] * 6)
    model.save(folder := tmp_path_factory.mktemp("modes") / "model")
    return folder, model.explain(X[0])[0].heat_map


@MODES
def test_a_model_that_is_loaded_and_asked_in_that_mode_explains_alike(saved, mode):
    folder, usual = saved
    with mode():
        heat = load(folder).explain(X[0])[0].heat_map
    assert usual.max() == 1
    np.testing.assert_allclose(heat, usual, atol=1e-5)

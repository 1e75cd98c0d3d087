"""The CUDA path. These are skipped without a GPU."""

from itertools import product

import numpy as np
import pytest
import torch
from sklearn.datasets import load_digits, make_classification, make_friedman1

from rbflow import CNNRBFClassifier, CNNRBFRegressor, RBFClassifier, RBFRegressor, load

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="No CUDA device")

TABLES = {
    RBFClassifier: make_classification(4000, 12, n_informative=5, n_classes=3, random_state=0),
    RBFRegressor: make_friedman1(4000, noise=1, random_state=0),
}


@pytest.mark.parametrize(
    ("estimator", "recipe"),
    [*product(TABLES, ["auto", "exemplar", "refined", "solved"]), (RBFClassifier, "voting")],
)
def test_a_table_is_fitted_as_well_as_on_a_cpu_and_a_seed_repeats(estimator, recipe, tmp_path):
    X, y = TABLES[estimator]
    on_gpu, again, on_cpu = (
        estimator(recipe=recipe, device=device).fit(
            X[:3000], y[:3000], sample_weight=1 + (X[:3000, 0] > 0.5)
        )
        for device in ("cuda", "cuda", "cpu")
    )
    X, y = X[3000:], y[3000:]
    assert on_gpu.model_.network.log_scale.is_cuda
    assert on_gpu.score(X, y) == pytest.approx(on_cpu.score(X, y), abs=0.03)
    np.testing.assert_array_equal(on_gpu.predict(X), again.predict(X))
    on_gpu.save(tmp_path)
    moved = load(tmp_path, device="cpu")
    np.testing.assert_allclose(moved.predict(X), on_gpu.predict(X), atol=1e-6)
    assert moved.explain(X[:1])[0].lead == pytest.approx(on_gpu.explain(X[:1])[0].lead)
    assert (moved.similar(X[:5])[1] == on_gpu.similar(X[:5])[1]).all()
    assert len(on_gpu.decide(X, coverage=0.9)) == len(X) and len(on_gpu.suspects(3)) == 3


def test_a_projection_of_many_features_does_not_draw_on_the_programs_generator():
    (X, y), found = make_classification(300, 200, random_state=0), []
    for seed in 1, 2:
        torch.cuda.manual_seed(seed)
        found.append(RBFClassifier(recipe="refined", device="cuda").fit(X, y).predict_proba(X))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize("estimator", [CNNRBFClassifier, CNNRBFRegressor])
def test_a_cnn_is_trained_and_explained(estimator):
    digits = load_digits()
    images, y = digits.images / 16, digits.target
    model = estimator("small", epochs=10, device="cuda").fit(images[:1400], y[:1400])
    assert model.score(images[1400:], y[1400:]) > 0.75
    assert max(why.heat_map.max() for why in model.explain(images[:8])) == 1

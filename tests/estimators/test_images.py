import pickle
import socket

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils import estimator_checks
from torch import nn

from rbflow import CNNRBFClassifier, CNNRBFRegressor, RBFlowError, load
from rbflow.data.images.encoder import ImageEncoder
from rbflow.data.images.manifests import list_images
from rbflow.data.images.splits import split_images
from rbflow.errors import RBFlowWarning

COLORS = np.array(["red", "green", "blue"])


def squares(n, seed):
    """Gray noise with a colored square in the top left corner."""
    images = np.random.default_rng(seed).integers(80, 160, size=(n, 32, 32, 3), dtype=np.uint8)
    codes = np.arange(n) % 3
    images[np.arange(n), :12, :12, codes] = 255
    return images, COLORS[codes]


X, Y = squares(30, 0)
X_TEST, Y_TEST = squares(9, 1)


def own_cnn():
    return nn.Sequential(nn.Conv2d(3, 16, 4, stride=4), nn.ReLU())


def frozen(**parameters):
    torch.manual_seed(0)
    return CNNRBFClassifier(own_cnn(), **{"image_size": 32, "n_folds": 1, **parameters})


@pytest.fixture(scope="module")
def model():
    return frozen().fit(X, Y)


@pytest.fixture
def folder(tmp_path):
    for number, (image, label) in enumerate(zip(X, Y, strict=True)):
        (tmp_path / "images" / label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "images" / label / f"{number:02}.png")
    return tmp_path / "images"


def test_paths_pil_images_and_arrays_give_the_same_answer(model, folder):
    expected = model.predict_proba(X[:1])
    for form in folder / "red/00.png", [str(folder / "red/00.png")], Image.fromarray(X[0]), X[0]:
        np.testing.assert_array_equal(model.predict_proba(form), expected)
    assert list(model.predict(X_TEST)) == list(Y_TEST)
    assert set(model.predict(folder / "blue")) == {"blue"}


def test_a_folder_of_classes_needs_no_labels(folder):
    model = frozen().fit(folder)
    nearest = model.examples(model.similar(X[4], k=1)[1])
    assert nearest["name"][0].endswith("green/04.png")


@pytest.mark.parametrize("parts", [("train", "val"), ("train", "val", "test")])
def test_a_folder_is_split_as_the_pipeline_splits_it(parts, folder, tmp_path):
    for number, file in enumerate(sorted(folder.glob("*/*.png"))):
        moved = tmp_path / "split" / parts[number % len(parts)] / file.parent.name
        moved.mkdir(parents=True, exist_ok=True)
        file.rename(moved / file.name)
    examples = frozen().fit(tmp_path / "split").model_.examples
    split = split_images(list_images(tmp_path / "split", tmp_path), tmp_path)
    assert examples.names.tolist() == split.train["path"].tolist()
    assert not any(f"/{parts[-1]}/" in name for name in examples.names)
    assert split.folds is None or (np.isfinite(examples.label_scores) == (split.folds == 0)).all()


@pytest.mark.parametrize(("projection", "angular"), [("auto", True), (2, False)])
def test_images_are_compared_by_direction_unless_the_projection_is_narrow(projection, angular):
    model = frozen(projection=projection).fit(X, Y).model_
    lengths = np.linalg.norm(model.shared(model.examples.features), axis=1)
    assert np.allclose(lengths, 1) == angular


def test_an_explanation_points_at_the_square(model):
    [explanation] = model.explain(X_TEST[0])
    assert explanation.reasons[0].prototype.label == "red"
    heat = explanation.heat_map
    assert heat[:12, :12].mean() > 5 * heat[16:, 16:].mean()


def test_a_black_image_is_more_novel_than_any_ordinary_image(model):
    assert model.novelty(np.zeros((32, 32, 3)))[0] > model.novelty(X_TEST).max()


def test_a_model_with_its_own_module_loads_with_that_module(model, tmp_path):
    model.save(tmp_path / "model")
    with pytest.raises(RBFlowError, match="backbone=module"):
        load(tmp_path / "model")
    for copy in load(tmp_path / "model", backbone=own_cnn()), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.predict_proba(X_TEST), model.predict_proba(X_TEST))


def test_fine_tuning_changes_a_copy_and_not_the_users_module():
    model = frozen(fine_tune=True, epochs=2)
    before = model.backbone[0].weight.clone()
    model.fit(X, Y)
    assert len(model.history_) == 2
    assert torch.equal(model.backbone[0].weight, before)
    assert not torch.equal(model.model_.encoder.weights["0.weight"], before)


def test_a_saved_model_predicts_with_no_network_and_no_weights_file(tmp_path, monkeypatch):
    import timm

    file = tmp_path / "test_resnet.pt"
    torch.save(timm.create_model("test_resnet").state_dict(), file)
    model = CNNRBFClassifier(file, image_size=32, n_folds=1).fit(X, Y)
    model.save(tmp_path / "model")
    file.unlink()
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X_TEST), model.predict_proba(X_TEST))


def test_a_seed_repeats_training_from_scratch():
    model = CNNRBFClassifier("small", image_size=16, epochs=2)
    first, again, other = (
        clone(model).set_params(random_state=seed).fit(X, Y).predict_proba(X_TEST)
        for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_grid_search_with_a_cache_embeds_training_images_once(tmp_path, monkeypatch):
    model = frozen(cache=tmp_path, epochs=2).fit(X, Y)
    counts, embed = [], ImageEncoder.embed
    monkeypatch.setattr(
        ImageEncoder,
        "embed",
        lambda self, images: counts.append(len(images)) or embed(self, images),
    )
    search = GridSearchCV(model, {"kernel": ["gaussian", "quadratic"]}, cv=2).fit(X, Y)
    assert search.best_score_ == 1
    assert counts == [15] * 4  # the four scorings, and no fit


def test_broken_files_are_all_listed_before_training(folder):
    (folder / "red/00.png").write_text("no image")
    paths = [*sorted(folder.glob("*/*.png")), folder / "gone.png"]
    with pytest.raises(RBFlowError, match=r"(?s)2 of 31.*00\.png.*gone\.png"):
        frozen().fit(paths, [path.parent.name for path in paths])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"augment": "corp"}, "Did you mean 'crop'"), ({"epochs": 0}, "epochs must be")],
)
def test_bad_parameters_are_named(parameters, message):
    with pytest.raises(RBFlowError, match=message):
        frozen(**parameters).fit(X, Y)


@pytest.mark.parametrize("estimator", [CNNRBFClassifier, CNNRBFRegressor])
@pytest.mark.parametrize(
    "check",
    [
        "estimator_cloneable",
        "estimator_repr",
        "valid_tag_types",
        "no_attributes_set_in_init",
        "mixin_order",
        "parameters_default_constructible",
        "get_params_invariance",
        "set_params",
    ],
)
def test_scikit_learns_checks_that_need_no_table(estimator, check):
    getattr(estimator_checks, f"check_{check}")(estimator.__name__, estimator())


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_number_is_learned_from_images(fine_tune, tmp_path):
    rng = np.random.default_rng(0)
    brightness = rng.uniform(40, 200, 160)
    pixels = rng.normal(brightness[:, None, None, None], 10, (160, 8, 8, 3)).astype(np.uint8)
    options = {"fine_tune": fine_tune, "mixed_precision": False}
    model = CNNRBFRegressor("small", epochs=12 if fine_tune else "auto", **options)
    model.fit(pixels[:120], brightness[:120]).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert model.score(pixels[120:], brightness[120:]) > 0.8
    low, high = model.predict_interval(pixels[120:], 0.8).T
    assert np.mean((low <= brightness[120:]) & (brightness[120:] <= high)) > 0.6
    [why] = model.explain(pixels[:1])
    assert why.lead == pytest.approx(model.predict(pixels[:1])[0])
    assert why.heat_map.shape == (16, 16)


def test_a_stored_model_keeps_its_backbone_when_the_default_changes(tmp_path, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("rbflow.data.images.embedding.DEFAULT_BACKBONE", "test_resnet")
        model = CNNRBFClassifier(weights="random", fine_tune=False, image_size=28, n_folds=1)
        model.fit(X, Y).save(tmp_path / "model")
    assert model.backbone == "auto"
    refitted = clone(load(tmp_path / "model")).fit(X, Y)
    assert refitted.model_.encoder.blueprint.name.startswith("test_resnet")


@pytest.mark.filterwarnings("error::rbflow.errors.RBFlowWarning")
def test_repeated_images_are_findings_and_clean_ones_are_not(folder, tmp_path):
    model = frozen(false_alarm_rate=0.2)  # Six held-out images cannot measure the default.
    model.fit(folder)
    with pytest.warns(RBFlowWarning, match="different labels: image 1, image 31"):
        model.fit([*X, X[0]], [*Y, "blue"])
    with pytest.warns(RBFlowWarning, match="1 image identical to an earlier one.*image 31"):
        model.fit([*X, X[0]], [*Y, Y[0]])
    (tmp_path / "split/test/red").mkdir(parents=True)
    folder.rename(tmp_path / "split/train")
    Image.fromarray(X[0]).save(tmp_path / "split/test/red/copy.bmp")
    with pytest.warns(RBFlowWarning, match=r"test set has 1 image identical.*red/copy\.bmp"):
        model.fit(tmp_path / "split")

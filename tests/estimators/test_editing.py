import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import NotFittedError
from torch import nn

from rbflow import (
    CNNRBFClassifier,
    CNNRBFRegressor,
    RBFClassifier,
    RBFlowError,
    RBFlowWarning,
    RBFRegressor,
    load,
)

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

X, CODES = load_iris(return_X_y=True)
Y = np.array(["a", "b", "c"])[CODES]
RELEASED = Path(__file__).parents[1] / "released"
EXEMPLAR = {"recipe": "exemplar", "epochs": 3}


def quick(**options):
    return RBFClassifier(**{"recipe": "discriminant", "n_folds": 3} | options)


def reloaded(model, folder, **options):
    model.save(folder)
    return load(folder, **options)


def indices(model):
    return sorted(model.typical(k=10_000).tolist())


def people(count, seed=0):
    """Each of the first six has a town that is rare, and person 1 a job of their own."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "age": rng.normal(40, 9, count),
            "town": rng.choice(["Leeds", "York"], count).astype(object),
            "job": rng.choice(["cook", "clerk"], count).astype(object),
        },
        [f"person-{number:03}" for number in range(count)],
    )
    table.iloc[:6, 1] = ["Aberfan", "Bala", "Corwen", "Denbigh", "Ewloe", "Ewloe"]
    table.iloc[1, [0, 2]] = 123.456, "astronaut"
    return table, np.where(table["age"] > 40, "old", "young")


def squares(count, seed, colors=3):
    images = np.random.default_rng(seed).integers(80, 160, (count, 16, 16, 3), np.uint8)
    images[np.arange(count), :8, :8, np.arange(count) % colors] = 255
    return images, np.array(["red", "green", "blue"])[np.arange(count) % colors]


def cnn():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(3, 16, 4, stride=4), nn.ReLU())


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced", "costs": {"b": 3}}, EXEMPLAR])
def test_edits_give_the_model_of_a_fit_on_the_edited_rows(options, tmp_path):
    weights, wrong = np.linspace(1, 2, 150), np.where(np.arange(150) % 30, Y, "b")
    model = quick(**options).fit(X[:100], wrong[:100], sample_weight=weights[:100])
    model = reloaded(model, tmp_path)
    assert model.add(X[100:], wrong[100:], sample_weight=weights[100:]) is model
    model.relabel([0, 30, 120], ["a", "a", "c"]).remove([3, 149])
    kept = np.setdiff1d(range(150), [3, 149])
    fresh = quick(**options).fit(X[kept], Y[kept], sample_weight=weights[kept])
    for edited in model, reloaded(model, tmp_path):
        answers = (m.decide(X + 0.2, probabilities=True, coverage=0.9) for m in (edited, fresh))
        pd.testing.assert_frame_equal(*answers)
        pd.testing.assert_frame_equal(edited.drift(X[:70]), fresh.drift(X[:70]))
        np.testing.assert_allclose(edited.feature_importances_, fresh.feature_importances_)
        assert edited.novelty_threshold_ == fresh.novelty_threshold_
        assert edited.suspects()["index"].tolist() == kept[fresh.suspects()["index"]].tolist()


def test_an_edited_regressor_is_a_fit_on_the_edited_rows():
    y, model = X @ [1.0, 2, 3, 4], RBFRegressor(8, recipe="solved", n_folds=2)
    model.fit(X[:100], np.r_[1e4, y[1:100]]).relabel(0, y[0]).add(X[100:], y[100:]).remove([149])
    fresh = clone(model).fit(X[:149], y[:149])
    np.testing.assert_allclose(model.predict_interval(X), fresh.predict_interval(X))


def test_sets_and_false_alarms_keep_their_rates_after_a_new_class():
    rows, y = make_blobs(6000, 4, centers=4, cluster_std=4, random_state=0)
    old, new = (np.flatnonzero((y[:2400] == 3) == is_new) for is_new in (False, True))
    model = quick().fit(rows[old], y[old]).add(rows[new], y[new])
    covered = model.predict_set(rows[2400:], 0.9, per_class=True)[range(3600), y[2400:]]
    assert covered[y[2400:] == 3].mean() == pytest.approx(0.9, abs=0.05)
    assert model.decide(rows[2400:])["is_novel"].mean() == pytest.approx(0.05, abs=0.025)


def test_an_index_is_never_used_again(tmp_path):
    model = quick().fit(X[:100], Y[:100], sample_weight=np.arange(100) != 7).remove([5, 98, 99])
    model = reloaded(model, tmp_path).add(X[100:102], ["a", "b"])
    assert indices(model) == sorted({*range(102)} - {5, 7, 98, 99})
    assert model.similar(X[[60, 101]], 1)[1].ravel().tolist() == [60, 101]
    for use in model.examples, model.remove, lambda at: model.relabel(at, "a"):
        with pytest.raises(RBFlowError, match=r"no example 99\. It was removed"):
            use([99])


@pytest.mark.parametrize("options", [EXEMPLAR, {"recipe": "solved", "metric": "euclidean"}])
def test_a_removed_row_is_nowhere_in_the_files(options, tmp_path):
    table, y = people(120)
    model = reloaded(RBFClassifier(n_folds=2, **options).fit(table, y), tmp_path)
    age, center = model.model_.examples.features[1, 0], model.prototypes()[-1].row

    def traces():
        text = "".join(file.read_text() for file in tmp_path.glob("*.json"))
        arrays = [a for file in tmp_path.glob("*.safetensors") for a in load_file(file).values()]
        found = [word in text for word in ("person-001", "Bala", "astronaut")]
        return [*found, any((abs(a - age) < 1e-6).any() for a in arrays if a.dtype.kind == "f")]

    assert all(traces())
    model = reloaded(model.remove([1, 4, center]), tmp_path)
    assert not any(traces())
    rare = model.model_.encoder.encode(table[:2].assign(town=["Ewloe", "Corwen"]))
    assert "town" not in rare.unseen
    assert not {1, center} & {i for one in model.prototypes() for i in [one.row, *one.examples]}
    np.testing.assert_array_equal(
        model.model_.examples.features, model.model_.encoder.transform(table.iloc[indices(model)])
    )


@pytest.mark.parametrize("estimator", [RBFClassifier, RBFRegressor])
def test_nothing_in_a_saved_model_is_computed_from_a_removed_row(estimator, tmp_path):
    table, y = people(60)
    y = y if estimator is RBFClassifier else table["age"].to_numpy() ** 2
    other, other_y = table.copy(), y.copy()
    other.iloc[1], other_y[1] = [np.nan, "York", "diver"], y[y != y[1]][0]
    for name, data in {"one": (table, y), "other": (other, other_y)}.items():
        model = estimator(epochs=3, n_folds=2).fit(*data)
        reloaded(model, tmp_path / name).remove([1]).save(tmp_path / name)
    for file in (tmp_path / "one").iterdir():
        assert file.read_bytes() == (tmp_path / "other" / file.name).read_bytes(), file.name


def test_the_recipe_is_chosen_again_without_a_removed_row():
    model = RBFClassifier(kernel="inverse_quadratic", n_folds=2).fit(X[::3], Y[::3])
    assert len(model.relabel([0], "b").model_.provenance.trials) == 1
    assert len(model.remove([0]).model_.provenance.trials) >= 3


@pytest.mark.parametrize(("first", "second"), [(2023, 2024), ("north", "south")])
def test_a_constant_column_is_used_once_it_has_a_second_value(first, second, tmp_path):
    table, _ = people(120)
    y = np.r_[["a", "b"] * 30, ["c"] * 60]
    table["site"] = [first] * 60 + [second] * 60
    model = reloaded(quick().fit(table[:60], y[:60]), tmp_path)
    model = reloaded(model.add(table[60:], y[60:]), tmp_path)
    assert ((model.predict(table) == "c") == (y == "c")).all()
    assert model.examples([0, 60])["site"].tolist() == [first, second]


@pytest.mark.parametrize("repeats", [1, 3])
def test_added_copies_stay_in_their_originals_fold(repeats, tmp_path):
    """Were they apart, the solved network would recall each, and its intervals cover too few."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2150, 6))
    y = rows[:, 0] + rng.normal(size=2150)
    model = reloaded(RBFRegressor(recipe="solved").fit(rows[:150], y[:150]), tmp_path)
    model.add(np.tile(rows[:150], (repeats, 1)), np.tile(y[:150], repeats))
    low, high = model.predict_interval(rows[150:], 0.9).T
    assert ((low <= y[150:]) & (y[150:] <= high)).mean() == pytest.approx(0.9, abs=0.06)
    suggested = model.model_.examples.suggested.reshape(-1, 150)
    np.testing.assert_allclose(suggested[1:], suggested[:-1], atol=1e-4)


def test_examples_show_their_rare_categories(tmp_path):
    table, y = people(120)
    shown = reloaded(quick().fit(table, y), tmp_path).examples([0, 1, 9])
    assert shown["town"].tolist() == ["Aberfan", "Bala", table["town"].iloc[9]]


def test_new_categories_and_missing_values_are_learned():
    table, y = people(120)
    more = table[6:46].assign(town="Hull").reset_index(drop=True)
    more.loc[0, "town"], more.loc[1, "age"], more.loc[2, "job"] = "Flint", np.nan, None
    model = quick().fit(table, y).add(more, ["sailor"] * 40)
    assert (model.predict(table[50:].assign(town="Hull")) == "sailor").mean() > 0.9
    assert model.examples([121])[["age", "town"]].fillna(0).to_numpy().tolist() == [[0, "Hull"]]
    features = model.model_.encoder.transform(pd.concat([table, more]))
    np.testing.assert_array_equal(model.model_.examples.features, features)
    assert "town" not in model.model_.encoder.encode(more).unseen
    assert model.remove([120]).model_.encoder.encode(more).unseen["town"].sum() == 1


@pytest.mark.parametrize(
    ("old", "given", "classes"),
    [
        (["a", "b"], ["a", "much longer"], ["a", "b", "much longer"]),
        (["1", "2"], [1, 10], ["1", "10", "2"]),
        (np.int8([1, 2]), ["1", "300"], [1, 2, 300]),
        ([1, 2], [1.0, 0.0], [0, 1, 2]),
    ],
)
def test_labels_take_the_type_of_the_classes(old, given, classes, tmp_path):
    model = quick().fit(X[:100], np.repeat(old, 50))
    model = reloaded(model.add(X[[0, *range(100, 150)]], np.repeat(given, [1, 50])), tmp_path)
    assert repr(model.classes_.tolist()) == repr(classes)
    assert model.examples([0, 100])["label"].nunique() == 1
    assert model.predict(X[[120]])[0] == model.examples([120])["label"][0]


def test_emptied_small_and_misspelled_classes_are_named():
    model = quick(n_centers=3, costs={"a": {"c": 4}, "b": 2, "c": 9}).fit(X, Y)
    with pytest.warns(RBFlowWarning, match="No example of 'c' is left"):
        model.remove(range(100, 150))
    assert model.classes_.tolist() == ["a", "b"] and model.model_.costs.missed.tolist() == [1, 2]
    with pytest.warns(RBFlowWarning) as notes:
        model.add(X[100:103], ["rare", "Rare", "Rare"])
    text = " ".join(str(note.message) for note in notes)
    assert "held-out examples: 'Rare', 'rare'." in text and "differ only in case" in text
    assert {one.label for one in model.prototypes()} == set(model.classes_)
    with pytest.warns(RBFlowWarning, match="9 of the 9 added examples repeat"):
        model.add(X[:9], Y[:9])


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda m: m.remove(range(50, 150)), "only the class 0"),
        (lambda m: m.remove(range(150)), "fewer than two"),
        (lambda m: m.remove([150]), "end at 149"),
        (lambda m: m.remove([-1]), "count from 0"),
        (lambda m: m.remove(CODES == 1), "whole numbers"),
        (lambda m: m.remove([]), "at least one"),
        (lambda m: m.relabel([1, 2, 3], [0, 1]), "2 labels for 3"),
        (lambda m: m.relabel([1, 1], [0, 1]), "two labels"),
        (lambda m: m.relabel([1], [None]), "use remove"),
        (lambda m: m.relabel([1], "other"), "cannot join"),
        (lambda m: m.add(X[:2, :3], [0, 1]), "expecting 4"),
        (lambda m: m.add(X[:2], [0]), "2 rows"),
        (lambda m: m.add(X[:2]), "its target"),
    ],
)
def test_a_failed_edit_leaves_the_model_as_it_was(edit, message):
    model = quick(n_folds=0).fit(X, CODES)
    before = model.model_
    with pytest.raises(RBFlowError, match=message):
        edit(model)
    assert model.model_ is before and (before.examples.labels == CODES).all()


def test_an_edit_needs_a_fitted_model_with_examples(tmp_path):
    with pytest.raises(NotFittedError):
        quick().remove([0])
    quick(**EXEMPLAR).fit(X, Y).save(tmp_path, examples=False)
    with pytest.raises(RBFlowError, match="without its training examples"):
        load(tmp_path).add(X[:1], ["a"])


def test_groups_stay_apart_after_an_edit():
    """Each run of ten rows has its own place and a random label, which only a leak can know."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 6)).repeat(10, 0) + rng.normal(0, 0.01, (400, 6))
    y, groups = rng.integers(2, size=40).repeat(10), np.arange(200) // 10
    model = RBFClassifier(30, metric="euclidean", recipe="solved", width=1.0, n_folds=3)
    model.fit(rows[:200], y[:200], groups=groups).add(rows[200:], y[200:], groups=groups + 20)
    assert len(np.unique(model.model_.examples.groups)) == 40
    found = model.suspects()
    assert (found["label"] == found["suggested"]).mean() < 0.7


def test_an_added_row_joins_the_group_of_its_name(tmp_path):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 6)).repeat(2, 0) + rng.normal(0, 0.01, (80, 6))
    y, groups = rng.integers(2, size=40), [f"patient {n}" for n in range(40)]
    model = RBFClassifier(40, metric="euclidean", recipe="solved", width=1.0)
    model.fit(rows[::2], y, groups=groups).save(tmp_path)
    model = load(tmp_path).remove([0]).add(rows[1::2], y, groups=groups)
    assert len(np.unique(model.model_.examples.groups)) == 40
    found = model.suspects()
    assert (found["label"] == found["suggested"]).mean() < 0.7


def test_images_are_added_after_the_old_ones_are_gone(tmp_path):
    for number, (image, label) in enumerate(zip(*squares(24, 0), strict=True)):
        folder = tmp_path / ("new" if label == "blue" else "old") / label
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number:02}.png")
    model = CNNRBFClassifier(cnn(), image_size=16, n_folds=2).fit(tmp_path / "old")
    shutil.rmtree(tmp_path / "old")
    gone = model.prototypes()[0].examples[0]
    jpeg, name = model.model_.examples.pictures[gone], model.examples([gone])["name"][0]
    model = reloaded(model, tmp_path / "model", backbone=cnn()).add(tmp_path / "new").remove([gone])
    shutil.rmtree(tmp_path / "new")
    model = reloaded(model, tmp_path / "model", backbone=cnn())
    assert model.score(*squares(9, 1)) == 1 and model.model_.examples.by_ensemble
    for one in model.prototypes():
        colors = [np.asarray(Image.open(io.BytesIO(p)))[:6, :6].mean((0, 1)) for p in one.pictures]
        assert {("red", "green", "blue")[color.argmax()] for color in colors} == {one.label}
    stored = b"".join(file.read_bytes() for file in (tmp_path / "model").iterdir())
    assert jpeg not in stored and name.encode() not in stored


def test_a_fine_tuned_model_validates_only_on_images_that_its_cnn_never_saw(tmp_path):
    options = {"image_size": 16, "fine_tune": True, "epochs": 1, "mixed_precision": False}
    model = CNNRBFClassifier(cnn(), **options).fit(*squares(40, 0, colors=2))
    unseen = model.model_.examples.held_out
    model = reloaded(model.add(*squares(30, 1)), tmp_path, backbone=cnn()).relabel([41], "green")
    held = model.model_.examples.held_out
    assert (held[:40] == unseen).all() and held[40:].mean() == unseen.mean() == 0.2
    assert model.score(*squares(9, 2)) == 1
    held = np.isfinite(model.add(*squares(40, 0, colors=2)).model_.examples.label_scores)
    assert not (held[70:] & ~unseen).any()  # No copy of an image that the CNN saw.


def test_an_image_regressor_is_edited():
    images, colors = squares(30, 0)
    y = (colors == "blue") * 10.0
    model = CNNRBFRegressor(cnn(), image_size=16, n_folds=2).fit(images[y == 0], y[y == 0])
    model.add(images[y > 0], y[y > 0] - 5).relabel(range(20, 30), 10).remove([0])
    np.testing.assert_allclose(model.predict(squares(3, 1)[0]), [0, 0, 10], atol=1.5)


@pytest.mark.parametrize(
    "folder", sorted(RELEASED.glob("format-*/*/model")), ids=lambda f: "-".join(f.parts[-3:-1])
)
def test_released_models_are_edited(folder, tmp_path):
    model = load(folder)
    before = model.examples(indices(model))
    other = before["label"][before["label"] != before["label"][1]].iloc[0]
    model = reloaded(model.remove(before["index"][:1]).relabel(before["index"][1], other), tmp_path)
    after = model.examples(indices(model))
    before.loc[1, "label"] = other
    pd.testing.assert_frame_equal(after, before[1:].reset_index(drop=True))
    assert model.model_.provenance.fine_tuned == (folder.parts[-3:-1] == ("format-1", "image"))

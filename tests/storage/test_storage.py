import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.datasets import load_iris

from rbflow import RBFClassifier, RBFlowError, load
from rbflow.storage import FILES, FORMAT

X, Y = load_iris(return_X_y=True, as_frame=True)
RELEASED = Path(__file__).parents[1] / "released"


@pytest.fixture(scope="module")
def original():
    return RBFClassifier(6, recipe="refined", epochs=5, class_weight={0: 2}).fit(X, Y)


@pytest.fixture
def folder(original, tmp_path):
    original.save(tmp_path / "modèle 1")
    return tmp_path / "modèle 1"


def test_a_loaded_model_answers_identically(original, folder):
    loaded = load(folder)
    pd.testing.assert_frame_equal(
        *(m.decide(X + 0.1, probabilities=True) for m in (loaded, original)), check_exact=True
    )
    assert loaded.explain(X[:5]) == original.explain(X[:5])
    pd.testing.assert_frame_equal(loaded.suspects(), original.suspects())
    assert loaded.choice_ == original.choice_
    assert (clone(loaded).fit(X, Y).predict_proba(X) == original.predict_proba(X)).all()


@pytest.mark.parametrize("labels", [["1", "01", "NA"], [False, True, True], [1.0, 2.0, 5.0]])
def test_labels_keep_their_values_and_types(labels, tmp_path):
    model = RBFClassifier(np.int64(6), refine=False).fit(X, np.array(labels)[Y])
    model.save(tmp_path)
    np.testing.assert_array_equal(load(tmp_path).predict(X), model.predict(X), strict=True)


def test_examples_can_be_left_out(original, folder):
    original.save(folder, examples=False)
    assert sorted(file.name for file in folder.iterdir()) == ["model.json", "weights.safetensors"]
    loaded = load(folder)
    assert (loaded.predict_proba(X) == original.predict_proba(X)).all()
    assert loaded.explain(X[:1])[0].reasons[0].prototype.examples == []


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("kept", [0, 0.6])
def test_a_cut_off_file_is_reported(folder, name, kept):
    data = (folder / name).read_bytes()
    (folder / name).write_bytes(data[: int(kept * len(data))])
    with pytest.raises(RBFlowError, match="cut off or damaged"):
        load(folder)


@pytest.mark.parametrize("name", FILES)
def test_any_changed_value_is_reported(folder, name):
    data = (folder / name).read_bytes()
    at = data.index(b"1", len(data) // 2) if name.endswith(".json") else len(data) - 200
    (folder / name).write_bytes(data[:at] + bytes([data[at] ^ 2]) + data[at + 1 :])
    with pytest.raises(RBFlowError, match=f"damaged .{name} does not match its checksum"):
        load(folder)


def test_line_ends_and_layout_are_no_damage(original, folder):
    for name in "model.json", "examples.json":
        (folder / name).write_bytes((folder / name).read_bytes().replace(b"\n", b"\r\n"))
    assert (load(folder).predict(X) == original.predict(X)).all()


@pytest.mark.parametrize("part", [["classes"], ["encoder", "columns"]])
def test_an_older_description_must_agree_with_its_tensors(part, tmp_path):
    folder = shutil.copytree(RELEASED / "format-2" / "table" / "model", tmp_path / "copy")
    items = stored = json.loads((folder / "model.json").read_text())
    for key in part:
        items = items[key]
    items.append(next(item for item in items if "scale" in item or len(part) == 1))
    (folder / "model.json").write_text(json.dumps(stored))
    with pytest.raises(RBFlowError, match="disagree on the number of"):
        load(folder)


def test_a_kill_between_the_two_renames_leaves_the_old_model(original, folder):
    folder.rename(folder.with_name(f".partial-previous-{folder.name}"))
    assert (load(folder).predict(X) == original.predict(X)).all()
    original.save(folder)
    assert list(folder.parent.iterdir()) == [folder]


def test_a_newer_format_asks_for_an_upgrade(folder):
    (folder / "model.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(RBFlowError, match="Upgrade rbflow"):
        load(folder)


def test_saving_never_replaces_other_files(original, tmp_path):
    (tmp_path / "thesis.txt").write_text("years of work")
    for path in tmp_path, tmp_path / "thesis.txt":
        with pytest.raises(RBFlowError, match="Choose"):
            original.save(path)
    assert (tmp_path / "thesis.txt").read_text() == "years of work"


def test_a_failed_save_leaves_the_last_model(original, folder, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("rbflow.storage.save.save_file", full_disk)
    with pytest.raises(OSError, match="No space"):
        original.save(folder)
    assert (load(folder).predict(X) == original.predict(X)).all()
    assert list(folder.parent.iterdir()) == [folder]


@pytest.mark.parametrize("kind", ["table", "image"])
@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_models_of_every_released_format_open_whole(version, kind, tmp_path):
    """Never rewrite these fixtures. A new format adds its own, beside them."""
    stored = RELEASED / f"format-{version}" / kind
    expected = json.loads((stored / "expected.json").read_text())
    inputs = expected["inputs"]
    inputs = pd.DataFrame(inputs) if kind == "table" else np.array(inputs, np.uint8)
    load(shutil.copytree(stored / "model", tmp_path / "copy")).save(tmp_path / "again")
    for model in load(tmp_path / "copy"), load(tmp_path / "again"):
        assert model.predict(inputs).tolist() == expected["labels"]
        np.testing.assert_allclose(
            model.predict_proba(inputs), expected["probabilities"], atol=1e-3
        )
        np.testing.assert_allclose(model.novelty(inputs), expected["novelty"], atol=1e-3)
        assert model.similar(inputs, 1)[1].tolist() == expected["nearest"]
        prototypes = [why.reasons[0].prototype for why in model.explain(inputs)]
        assert [one.examples for one in prototypes] == expected["examples"]
        assert kind == "table" or model.model_.examples.pictures[prototypes[0].examples[0]]
        if version >= 4 and kind == "table":
            np.testing.assert_allclose(model.feature_importances_, expected["importances"])


@pytest.mark.parametrize("version", range(3, FORMAT + 1))
def test_a_released_regressor_opens_whole(version):
    stored = RELEASED / f"format-{version}" / "regression"
    expected = json.loads((stored / "expected.json").read_text())
    model, inputs = load(stored / "model"), pd.DataFrame(expected["inputs"])
    np.testing.assert_allclose(model.predict(inputs), expected["predictions"], atol=1e-3)
    np.testing.assert_allclose(model.predict_interval(inputs), expected["intervals"], atol=1e-3)
    np.testing.assert_allclose(model.novelty(inputs), expected["novelty"], atol=1e-3)
    assert [one.row for one in model.prototypes()] == expected["rows"]


def test_a_released_table_with_images_opens_whole():
    expected = json.loads((RELEASED / "format-6" / "photos" / "expected.json").read_text())
    photos = [Image.fromarray(pixels) for pixels in np.array(expected["pixels"], np.uint8)]
    X = pd.DataFrame({"photo": pd.Series(photos, dtype=object), "size": expected["sizes"]})
    model = load(RELEASED / "format-6" / "photos" / "model")
    np.testing.assert_allclose(model.predict(X), expected["predictions"], atol=1e-2)
    assert len(model.remove([0]).model_.examples.labels) == 59


def test_an_older_model_gives_prediction_sets_from_its_stored_doubts():
    model = load(RELEASED / "format-2" / "table" / "model")
    rows = model.examples(range(len(model.model_.examples.labels)))
    sets = model.predict_set(rows, 0.8)
    assert (sets & (model.classes_ == rows["label"].to_numpy()[:, None])).any(1).mean() > 0.7
    assert not sets.all()


def test_of_two_edits_of_one_folder_the_second_is_refused(folder):
    first, second = load(folder), load(folder)
    first.remove([1]).save(folder)
    first.remove([2]).save(folder)
    with pytest.raises(RBFlowError, match="has changed since it was loaded"):
        second.remove([3]).save(folder)
    assert len(load(folder).model_.examples.labels) == len(X) - 2
    assert list(folder.parent.iterdir()) == [folder]

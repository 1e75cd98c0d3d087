import shutil
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from rbflow.data.images.manifests import list_images, list_table_images
from rbflow.data.images.splits import broken_images, split_images
from rbflow.errors import RBFlowError


@pytest.fixture
def images(tmp_path):
    """Writes a different picture under each name, and gives their folder."""

    def write(*names):
        for name in names:
            path = tmp_path / "images" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            rng = np.random.default_rng(zlib.crc32(name.encode()))
            Image.fromarray(rng.integers(256, size=(32, 32, 3), dtype=np.uint8)).save(path, "JPEG")
        return tmp_path / "images"

    return write


def both_classes(prefix="", count=2):
    return [f"{prefix}{label}/{n}.jpg" for label in ("cat", "dog") for n in range(count)]


def test_class_folders_are_read_past_the_litter_of_tools(images, tmp_path):
    litter = "cat/._a.jpg", "__MACOSX/cat/a.jpg", ".ipynb_checkpoints/a.jpg", "cat/Thumbs.db"
    folder = images("cat/a.JPG", "cat/2024/b.jpeg", "01/é c.png", "NA/d.jpg", *litter)
    manifest = list_images(folder, tmp_path)
    assert list(manifest["label"]) == ["01", "NA", "cat", "cat"]
    assert set(manifest["split"]) == {""}
    assert manifest["digest"].nunique() == 4


def test_given_splits_are_obeyed_and_a_class_may_be_missing_from_test(images, tmp_path):
    folder = images(*both_classes("Train/"), *both_classes("valid/", 1), "test/cat/0.jpg")
    split = split_images(list_images(folder, tmp_path), tmp_path)
    assert list(split.test["label"]) == ["cat"]
    assert list(split.folds) == [-1, -1, -1, -1, 0, 0]


def test_validation_images_test_the_model_when_test_has_no_labels(images, tmp_path):
    folder = images(*both_classes("train/"), *both_classes("val/", 1), "test/0.jpg")
    split = split_images(list_images(folder, tmp_path), tmp_path)
    assert set(split.test["split"]) == {"val"}
    assert split.folds is None
    assert "validation images are the test set" in split.notes[0]


def test_without_splits_each_class_gives_its_share(images, tmp_path):
    split = split_images(list_images(images(*both_classes(count=10)), tmp_path), tmp_path)
    assert split.test["label"].value_counts().to_dict() == {"cat": 3, "dog": 3}
    assert not set(split.test["path"]) & set(split.train["path"])


def test_a_folder_without_classes_says_how_to_lay_it_out(images, tmp_path):
    with pytest.raises(RBFlowError, match=r"CLASS/image\.jpg"):
        list_images(images("a.jpg"), tmp_path)


def test_every_broken_image_is_listed_or_else_skipped_and_counted(images, tmp_path):
    folder = images(*both_classes(count=5))
    (folder / "cat/0.jpg").write_bytes((folder / "cat/0.jpg").read_bytes()[:-300])
    (folder / "cat/1.jpg").write_bytes(b"")
    (folder / "dog/2.jpg").write_text("<html>Not found</html>")
    manifest = list_images(folder, tmp_path)
    with pytest.raises(RBFlowError, match=r"(?s)3 of 10.*cat/0\.jpg.*cat/1\.jpg.*dog/2\.jpg"):
        split_images(manifest, tmp_path)
    split = split_images(manifest, tmp_path, skip_broken=True)
    assert "Skipped 3 images" in split.notes[0] and len(split.train) + len(split.test) == 7
    assert "Skipped 3 images" in split.notes[0]


def test_a_training_image_with_a_test_images_pixels_is_left_out(images, tmp_path):
    folder = images(*both_classes("train/"), *both_classes("test/"))
    assert split_images(list_images(folder, tmp_path), tmp_path).notes == []
    Image.open(folder / "train/cat/0.jpg").save(folder / "test/cat/copy.png")
    with pytest.warns(UserWarning, match=r"Left out 1 training image.*cat/0\.jpg"):
        split = split_images(list_images(folder, tmp_path), tmp_path)
    assert not split.train["path"].str.endswith("cat/0.jpg").any()
    assert split.test["path"].str.endswith("cat/copy.png").any()


def test_an_edited_image_gets_a_new_digest(images, tmp_path):
    folder = images(*both_classes())
    before = list_images(folder, tmp_path)["digest"]
    shutil.copy(folder / "dog/1.jpg", folder / "cat/0.jpg")
    assert list(list_images(folder, tmp_path)["digest"] == before) == [False, True, True, True]


def test_a_table_of_paths_gives_labels_and_splits(images, tmp_path):
    folder = images("a.jpg", "sub/b.jpg", "c.jpg")
    table = pd.DataFrame(
        {
            "file": ["a.jpg", "sub\\b.jpg", "c.jpg"],
            "Split": ["train", "Test", "train"],
            "kind": ["x", "y", None],
        }
    )
    manifest = list_table_images(table, "kind", folder, tmp_path)
    assert manifest[["label", "split"]].to_numpy().tolist() == [["x", "train"], ["y", "test"]]
    assert all(manifest["digest"])


def test_a_table_that_only_mentions_images_is_an_ordinary_table(tmp_path):
    table = pd.DataFrame({"file": ["a.jpg", "b.jpg"], "size": [1, 2], "kind": ["x", "y"]})
    assert list_table_images(table, "kind", tmp_path, tmp_path) is None
    with pytest.raises(RBFlowError, match="does not exist"):
        list_table_images(table[["file", "kind"]], "kind", tmp_path, tmp_path)


@pytest.mark.parametrize("progressive", [False, True])
def test_the_quick_check_finds_a_jpeg_that_lacks_only_its_end(tmp_path, progressive):
    whole, cut = tmp_path / "whole.jpg", tmp_path / "cut.jpg"
    pixels = np.random.default_rng(0).integers(256, size=(600, 600, 3), dtype=np.uint8)
    Image.fromarray(pixels).save(whole, progressive=progressive)
    cut.write_bytes(whole.read_bytes()[:-200])
    assert broken_images([str(whole), str(cut)]) == [str(cut)]


def test_copies_of_an_image_are_on_one_side_of_a_drawn_split(images, tmp_path):
    folder = images(*both_classes(count=10))
    for path in list(folder.glob("*/*.jpg")):
        Image.open(path).save(path.with_suffix(".png"))
    split = split_images(list_images(folder, tmp_path), tmp_path)
    train, test = ({path[:-4] for path in part["path"]} for part in (split.train, split.test))
    assert (len(train), len(test), len(train & test)) == (14, 6, 0)


@pytest.mark.parametrize("stray", ["tset", None])
def test_a_stray_split_is_an_error_and_does_not_void_the_others(images, tmp_path, stray):
    folder = images(*(files := ["a.jpg", "b.jpg", "c.jpg"]))
    table = pd.DataFrame({"file": files, "split": ["Train.", " TEST", stray], "kind": list("xyx")})
    assert list(list_table_images(table[:2], "kind", folder, tmp_path)["split"]) == [
        "train",
        "test",
    ]
    with pytest.raises(RBFlowError, match=r"Row 2, column 'split': .* is no split"):
        list_table_images(table, "kind", folder, tmp_path)
    other = list_table_images(
        table.assign(split=["left", "right", stray]), "kind", folder, tmp_path
    )
    assert set(other["split"]) == {""}

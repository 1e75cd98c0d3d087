import gzip
import hashlib
import pickle
import struct
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat
from torchvision import datasets

from rbflow.data.images.decoding import open_image
from rbflow.data.images.manifests import list_images
from rbflow.errors import RBFlowError

PIXELS = np.random.default_rng(0).integers(256, size=(3, 32, 32, 3), dtype=np.uint8)


@pytest.fixture(autouse=True)
def served(tmp_path, monkeypatch):
    """A folder on a loopback server, to which every set's download is pointed."""
    folder = tmp_path / "served"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        for kind, name, value in [
            (datasets.MNIST, "mirrors", [url]),
            (datasets.FashionMNIST, "mirrors", [url]),
            (datasets.CIFAR10, "url", f"{url}cifar.tar.gz"),
            (datasets.CIFAR100, "url", f"{url}cifar.tar.gz"),
            (datasets.OxfordIIITPet, "_RESOURCES", [(f"{url}pets.tar.gz", None)]),
            (datasets.Flowers102, "_download_url_prefix", url),
            (datasets.FGVCAircraft, "_URL", f"{url}aircraft.tar.gz"),
        ]:
            monkeypatch.setattr(kind, name, value)
        yield folder
        server.shutdown()


def put(path, content):
    """Writes bytes, text or an image, and gives the file's MD5."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        Image.fromarray(content).save(path)
    else:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return hashlib.md5(path.read_bytes()).hexdigest()


def listed(name, cache):
    manifest = list_images(f"torchvision:{name}", cache)
    assert all(manifest["digest"])
    return manifest, list(zip(manifest["label"], manifest["split"], strict=True))


@pytest.mark.parametrize(("name", "label"), [("MNIST", "1 - one"), ("FashionMNIST", "Trouser")])
def test_idx_sets_are_downloaded_once(name, label, served, tmp_path, monkeypatch):
    gray, resources = PIXELS[:2, :28, :28, 0], []
    for part in "train", "t10k":
        for file, content in [
            (f"{part}-images-idx3-ubyte.gz", struct.pack(">4i", 2051, 2, 28, 28) + gray.tobytes()),
            (f"{part}-labels-idx1-ubyte.gz", struct.pack(">2i", 2049, 2) + bytes([1, 1])),
        ]:
            resources.append((file, put(served / file, gzip.compress(content))))
    monkeypatch.setattr(getattr(datasets, name), "resources", resources)
    manifest, rows = listed(name, tmp_path)
    assert rows == [(label, "train")] * 2 + [(label, "test")] * 2
    assert np.array_equal(np.asarray(open_image(manifest["path"][1]))[..., 0], gray[1])
    monkeypatch.delattr(datasets, name)
    assert listed(name, tmp_path)[0].equals(manifest)


@pytest.mark.parametrize(("name", "key"), [("CIFAR10", "labels"), ("CIFAR100", "fine_labels")])
def test_cifar_keeps_its_pixels_and_class_names(name, key, served, tmp_path, monkeypatch):
    kind = getattr(datasets, name)
    folder = tmp_path / kind.base_folder
    batch = pickle.dumps({"data": PIXELS.transpose(0, 3, 1, 2).reshape(3, -1), key: [1, 0, 1]})
    for files in "train_list", "test_list":
        file = getattr(kind, files)[0][0]
        monkeypatch.setattr(kind, files, [(file, put(folder / file, batch))])
    names = pickle.dumps({kind.meta["key"]: ["ant", "bee"]})
    monkeypatch.setitem(kind.meta, "md5", put(folder / kind.meta["filename"], names))
    monkeypatch.setattr(kind, "tgz_md5", None)
    with tarfile.open(served / "cifar.tar.gz", "w:gz") as archive:
        archive.add(folder, folder.name)
    manifest, rows = listed(name, tmp_path)
    assert rows[2:4] == [("bee", "train"), ("bee", "test")]
    assert np.array_equal(open_image(manifest["path"][2]), PIXELS[2])


def test_pets_are_read_from_their_own_layout(tmp_path):
    root = tmp_path / "images/OxfordIIITPet/download/oxford-iiit-pet"
    for number, split in enumerate(["trainval", "test"]):
        put(root / f"annotations/{split}.txt", f"Bengal_{number} 1 1 1\nshiba_inu_{number} 2 2 1\n")
        for breed in "Bengal", "shiba_inu":
            put(root / f"images/{breed}_{number}.jpg", PIXELS[0])
    expected = [(breed, split) for split in ("train", "test") for breed in ("Bengal", "Shiba Inu")]
    assert listed("OxfordIIITPet", tmp_path)[1] == expected


def test_flowers_keep_their_three_splits(tmp_path, monkeypatch):
    root = tmp_path / "images/Flowers102/download/flowers-102"
    for number in 1, 2, 3:
        put(root / f"jpg/image_{number:05}.jpg", PIXELS[0])
    savemat(root / "imagelabels.mat", {"labels": [1, 1, 2, 2, 1, 1]})
    savemat(root / "setid.mat", {"trnid": [1, 3], "valid": [2, 2], "tstid": [3, 3]})
    for part, file in ("label", "imagelabels.mat"), ("setid", "setid.mat"):
        monkeypatch.setitem(datasets.Flowers102._file_dict, part, (file, None))
    first, second = datasets.Flowers102.classes[:2]
    rows = listed("Flowers102", tmp_path)[1]
    assert rows[:5] == [
        (first, "train"),
        (second, "train"),
        *[(first, "val")] * 2,
        (second, "test"),
    ]


def test_aircraft_variants_may_hold_spaces_and_slashes(tmp_path):
    root = tmp_path / "images/FGVCAircraft/download/fgvc-aircraft-2013b/data"
    put(root / "variants.txt", "Cessna 172\nF/A-18\n")
    for split, variant in ("train", "Cessna 172"), ("val", "F/A-18"), ("test", "F/A-18"):
        put(root / f"images_variant_{split}.txt", f"{split} {variant}\n")
        put(root / f"images/{split}.jpg", PIXELS[0])
    rows = listed("FGVCAircraft", tmp_path)[1]
    assert rows == [("Cessna 172", "train"), ("F/A-18", "val"), ("F/A-18", "test")]


@pytest.mark.parametrize("name", ["MNIST", "CIFAR10", "FGVCAircraft"])
def test_a_failed_download_is_an_error_and_leaves_nothing_to_be_mistaken(name, tmp_path):
    with pytest.raises(RBFlowError, match=f"torchvision:{name} could not be fetched"):
        list_images(f"torchvision:{name}", tmp_path)
    assert not (tmp_path / "images" / name / "download").exists()


def test_a_mistyped_set_gets_a_suggestion(tmp_path):
    with pytest.raises(RBFlowError, match="Did you mean 'CIFAR10'"):
        list_images("torchvision:cifar-10", tmp_path)


def test_the_digits_need_no_download(tmp_path):
    manifest = list_images("builtin:digit-images", tmp_path)
    assert len(manifest) == 1797
    assert list(manifest["label"][:10]) == list("0123456789")

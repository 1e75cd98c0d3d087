import json
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
import torch
from PIL import Image

from rbflow import CNNRBFClassifier, RBFClassifier, RBFRegressor
from rbflow.data.columns.scaling import Scale
from rbflow.data.encoder import TableEncoder
from rbflow.export import export_onnx
from rbflow.nn.kernels import KERNELS
from rbflow.nn.metrics import METRICS


def run(model, file, frame):
    """Feed the file as docs/reference/models.md says to."""
    export_onnx(model, file)
    onnx.checker.check_model(file, full_check=True)
    session = onnxruntime.InferenceSession(file)
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    assert model.task.n_outputs == 1 or facts["classes"] == list(map(str, model.classes))
    inputs = {
        "numbers": frame[facts["numbers"]].to_numpy(float),
        "categories": frame[facts["categories"]].fillna("").to_numpy(object),
    }
    return session.run(None, {name: cells for name, cells in inputs.items() if facts[name]})


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 150
    frame = pd.DataFrame(
        {
            "town": rng.choice(["Åre", "Oslo", "NA"], n),
            "income": np.where(rng.random(n) < 0.1, np.nan, rng.lognormal(10, 1, n)),
            "label": rng.choice(["yes", "no", None], n),
            "age": rng.normal(40, 10, n),
        }
    )
    frame.loc[:1, "town"] = ["Hell", "Å"]
    return frame, np.where(frame["town"] == "Oslo", "é", np.where(frame["age"] > 40, "b", "c"))


@pytest.mark.parametrize(("number", "kernel"), list(enumerate(KERNELS)))
def test_every_kernel_and_metric_gives_the_same_probabilities(number, kernel, table, tmp_path):
    frame, y = table
    frame = frame[["income", "age"]]
    metric = list(METRICS)[-1 - number % len(METRICS)]
    shape = [{"rank": 2}, {"projection": 2}, {"shared_width": True}, {}, {"n_layers": 2}][number]
    classifier = RBFClassifier(6, kernel, metric, refine=True, epochs=3, n_folds=2, **shape)
    model = classifier.fit(frame, y).model_

    labels, probabilities = run(model, tmp_path / "m.onnx", frame)

    np.testing.assert_allclose(probabilities, model.predict_proba(frame), atol=1e-6)
    assert labels.tolist() == model.predict(frame).tolist()


def test_raw_rows_with_gaps_and_rare_or_unseen_categories_are_encoded_alike(table, tmp_path):
    frame, y = table
    model = RBFClassifier(9, refine=False, n_folds=2).fit(frame, y).model_
    columns = list(model.encoder.columns)
    columns[1] = replace(columns[1], scale=Scale(0.2, 1.5, origin=22_000, knee=9000))
    model = replace(model, encoder=TableEncoder(columns, model.encoder.spelling))
    frame.loc[2:4, "town"] = ["Paris", None, "n/a"]
    frame.loc[5:6, "age"] = [np.nan, 1e30]

    labels, probabilities = run(model, tmp_path / "m.onnx", frame)

    np.testing.assert_allclose(probabilities, model.predict_proba(frame), atol=1e-6)
    assert labels.tolist() == model.predict(frame).tolist()
    assert b"site-packages" not in (tmp_path / "m.onnx").read_bytes()


def test_a_table_of_categories_alone_takes_no_numbers_and_any_number_of_rows(table, tmp_path):
    frame, y = table
    model = RBFClassifier(3, epochs=5, n_folds=2).fit(frame[["town"]], y).model_

    _, probabilities = run(model, tmp_path / "m.onnx", frame[:1])

    np.testing.assert_allclose(probabilities, model.predict_proba(frame[:1]), atol=1e-6)


def test_images_framed_as_the_file_says_give_the_same_probabilities(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(24) % 3
    images = (rng.integers(0, 200, (24, 18, 18, 3)) + 50 * np.eye(3)[y, None, None]).astype("uint8")
    torch.manual_seed(0)
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU())
    classifier = CNNRBFClassifier(backbone, image_size=14, precision="float32", n_centers=3)
    model = classifier.set_params(n_folds=1).fit(images, y).model_
    assert model.network.first.angular

    usage = export_onnx(model, tmp_path / "m.onnx")

    assert "shorter side to 16 (bilinear), and keep the middle 14 x 14" in usage
    scaled = [Image.fromarray(p).resize((16, 16), Image.Resampling.BILINEAR) for p in images]
    pixels = np.stack(scaled)[:, 1:15, 1:15]
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    labels, probabilities = session.run(None, {"pixels": pixels})
    np.testing.assert_allclose(probabilities, model.predict_proba(images), atol=1e-3)
    assert labels.tolist() == [str(label) for label in model.predict(images)]


@pytest.mark.parametrize("estimator", [RBFClassifier, RBFRegressor])
def test_an_exemplar_network_answers_alike_and_holds_no_row(estimator, table, tmp_path):
    frame, y = table
    frame["rooms"] = np.arange(len(frame)) % 4
    y = y if estimator is RBFClassifier else 1e9 + frame["age"] * frame["rooms"]
    model = estimator(recipe="exemplar", epochs=4).fit(frame, y).model_
    frame.loc[5:6, "age"] = [np.nan, 1e30]
    frame.loc[7:9, "town"] = ["Oslo ", " Oslo", " Åre "]

    answers = run(model, tmp_path / "m.onnx", frame)

    if estimator is RBFClassifier:
        np.testing.assert_allclose(answers[1], model.predict_proba(frame), atol=1e-6)
    else:
        np.testing.assert_allclose(answers[0] - 1e9, model.predict(frame) - 1e9, atol=1e-3)
    stored = [tuple(tensor.dims) for tensor in onnx.load(tmp_path / "m.onnx").graph.initializer]
    assert model.centers.shape not in stored


def test_rare_categories_are_found_without_their_names(table, tmp_path):
    frame, y = table
    rare = ["ann@a.org", "Émile Zola", "00417", "2.50", *["Bo Peep"] * 4, *["Cy Young"] * 3]
    frame.loc[10:20, "town"], frame.loc[30:45, "age"] = rare, -9999
    model = RBFClassifier(epochs=3, n_folds=2).fit(frame, y).model_
    spelled = ["ANN@A.ORG ", "ÉMILE ZOLA", "417", "2.5", " bo  peep", "Peep Bo", "OSLO", "", "Zed"]
    frame.loc[50:58, "town"], frame.loc[60:62, "age"] = spelled, [-20_000, -300, 500]
    assert np.flatnonzero(model.encoder.encode(frame).unseen["town"]).tolist() == [55, 58]

    _, probabilities = run(model, tmp_path / "m.onnx", frame)

    np.testing.assert_allclose(probabilities, model.predict_proba(frame), atol=1e-6)
    stored = (tmp_path / "m.onnx").read_bytes().lower()
    assert b"oslo" in stored
    assert not [word for word in (b"a.org", b"zola", b"peep", b"young") if word in stored]


def test_an_infinite_number_fails_by_its_shape_which_every_device_checks(table, tmp_path):
    frame, y = table
    model = RBFClassifier(epochs=1, n_folds=2).fit(frame, y).model_
    frame.loc[3, "age"] = -np.inf
    with pytest.raises(Exception, match=r"Reshape node.*A number is infinite or too large"):
        run(model, tmp_path / "m.onnx", frame)

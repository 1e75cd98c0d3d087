import base64
import io
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server
from PIL import Image

from rbflow import CNNRBFClassifier, RBFClassifier, RBFRegressor
from rbflow.pipeline.pyfunc import log_model

HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    """A function that logs a fitted classifier, and returns the MLflow model's folder."""
    root = tmp_path_factory.mktemp("mlflow")
    mlflow.set_tracking_uri(f"sqlite:///{(root / 'mlflow.db').as_posix()}")
    experiment = mlflow.create_experiment("served", (root / "artifacts").as_uri())

    def log(classifier):
        classifier.save(root / "model")
        with mlflow.start_run(experiment_id=experiment):
            return mlflow.artifacts.download_artifacts(log_model(root / "model"))

    yield log
    mlflow.set_tracking_uri(None)  # Any other value stays in the environment, for later tests.


@pytest.fixture(scope="module")
def table(logged):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"age": rng.integers(20, 70, 80), "plan": rng.choice(["a", "b"], 80)})
    y = np.where((rows["age"] > 45) == (rows["plan"] == "a"), "stay", "go")
    classifier = RBFClassifier(8, refine=False, n_folds=2).fit(rows, y)
    return classifier, rows, logged(classifier)


@pytest.fixture(scope="module")
def images(logged):
    rng, y = np.random.default_rng(0), np.arange(20) % 2
    pixels = (rng.integers(0, 100, (20, 16, 16, 3)) + 150 * np.eye(3)[y, None, None]).astype(
        "uint8"
    )
    classifier = CNNRBFClassifier("small", 4, fine_tune=False, refine=False, n_folds=2)
    classifier.fit(pixels, np.array(["red", "green"])[y])
    return classifier, pixels, logged(classifier)


def encoded(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


@contextmanager
def served(folder, scratch):
    """A function that posts JSON to a real `mlflow models serve`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address, log = f"http://127.0.0.1:{port}", scratch / "server.log"
    command = ["-m", "mlflow", "models", "serve", "-m", folder, "--env-manager", "local"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, *command, "--port", str(port)],
            cwd=scratch,
            env=os.environ | {"PATH": path, "MLFLOW_TRACKING_URI": "sqlite:///unused.db"},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def post(body):
        kind = {"Content-Type": "application/json"}
        request = urllib.request.Request(f"{address}/invocations", json.dumps(body).encode(), kind)
        with HTTP.open(request, timeout=60) as reply:
            return pd.DataFrame(json.load(reply)["predictions"])

    try:
        deadline = time.monotonic() + 180
        while True:
            with suppress(OSError), HTTP.open(f"{address}/ping", timeout=5):
                break
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.2)
        yield post
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_the_logged_model_predicts_from_raw_rows_in_every_usual_shape(table):
    classifier, rows, folder = table
    rows = rows[:4].assign(age=[30, None, 60, 41], plan=["a", "b", "new", None], extra=1)
    expected = classifier.predict_proba(rows).max(axis=1)
    model = mlflow.pyfunc.load_model(folder)

    for shape in (rows, rows[["plan", "age"]], rows.to_dict("records"), rows.to_dict("list")):
        answers = model.predict(shape)
        assert answers["label"].tolist() == classifier.predict(rows).tolist()
        np.testing.assert_allclose(answers["confidence"], expected)


def test_parameters_set_a_threshold_and_add_probabilities(table):
    _, rows, folder = table
    rules = {"threshold": 0.0, "positive": "go", "probabilities": True}

    answers = mlflow.pyfunc.load_model(folder).predict(rows, params=rules)

    assert set(answers["label"]) == {"go"}
    np.testing.assert_allclose(answers["confidence"], answers["p_go"])


def test_a_request_may_ask_for_reasons(table):
    classifier, rows, folder = table
    model, rows = mlflow.pyfunc.load_model(folder), rows[:6]

    def post(**params):
        body = json.dumps({"dataframe_records": rows.to_dict("records"), "params": params})
        reply = scoring_server.invocations(body, "application/json", model, None)
        return json.loads(reply.response, parse_constant=pytest.fail)["predictions"]

    for label in {}, {"label": "go"}, {"label": "stay"}:
        found, expected = post(reasons=3, **label), classifier.reasons(rows, top=3, **label)
        assert [row["label"] for row in found] == classifier.predict(rows).tolist()
        for name in "reason_1", "value_1", "reason_3":
            assert [row[name] for row in found] == expected[name].tolist()
        np.testing.assert_allclose(pd.DataFrame(found)["amount_1"], expected["amount_1"])
    for params, message in ({"label": "go"}, "Give reasons too"), ({"reasons": -1}, "above 0"):
        with pytest.raises(MlflowException, match=message):
            post(**params)


def test_a_model_logged_before_a_parameter_existed_still_answers(table, tmp_path):
    classifier, rows, folder = table
    logged = mlflow.models.Model.load(shutil.copytree(folder, tmp_path / "old"))
    earlier = [one for one in logged.signature.params if one.name not in ("reasons", "label")]
    outputs, params = logged.signature.outputs, mlflow.types.ParamSchema(earlier)
    logged.signature = mlflow.models.ModelSignature(outputs=outputs, params=params)
    logged.save(tmp_path / "old" / "MLmodel")

    answers = mlflow.pyfunc.load_model(tmp_path / "old").predict(rows)

    assert answers["label"].tolist() == classifier.predict(rows).tolist()


def test_an_image_may_be_sent_as_a_data_url(images):
    _, pixels, folder = images
    text = encoded(pixels[0])
    answers = mlflow.pyfunc.load_model(folder).predict([text, f"data:image/png;base64,{text}"])
    assert answers["confidence"][1] == pytest.approx(answers["confidence"][0])


def test_text_sent_to_a_image_model_is_never_opened_as_a_path(images, tmp_path):
    _, pixels, folder = images
    Image.fromarray(pixels[0]).save(tmp_path / "image.png")

    with pytest.raises(MlflowException, match="Input 1 is not an image"):
        mlflow.pyfunc.load_model(folder).predict([str(tmp_path / "image.png")])


@pytest.mark.skipif(os.name != "posix", reason="stops the server through its process group")
def test_a_served_table_model_answers_abstains_and_names_a_missing_column(table, tmp_path):
    classifier, rows, folder = table
    records = [*rows[:3].to_dict("records"), {"age": None, "plan": "a"}, {"age": 900, "plan": "a"}]

    with served(folder, tmp_path) as post:
        answers = post({"dataframe_records": records, "params": {"abstain_on_novel": True}})
        single = post({"inputs": records[0]})
        with pytest.raises(urllib.error.HTTPError) as refusal:
            post({"dataframe_records": [{"age": 30}]})
        message = refusal.value.read().decode()

    expected = classifier.predict_proba(pd.DataFrame(records)).max(axis=1)
    np.testing.assert_allclose(answers["confidence"], expected)
    assert answers["label"][0] == single["label"][0] == classifier.predict(rows[:1])[0]
    assert pd.isna(answers["label"][4])
    assert refusal.value.code == 400
    assert "no column 'plan'" in message


@pytest.mark.skipif(os.name != "posix", reason="stops the server through its process group")
def test_a_served_image_model_answers_base64(images, tmp_path):
    classifier, pixels, folder = images
    texts = [encoded(one) for one in pixels[:2]]

    with served(folder, tmp_path) as post:
        bodies = {"inputs": texts}, {"dataframe_records": [{"image": text} for text in texts]}
        replies = [post(body) for body in bodies]

    for answers in replies:
        assert answers["label"].tolist() == ["red", "green"]
        expected = classifier.predict_proba(pixels[:2]).max(axis=1)
        np.testing.assert_allclose(answers["confidence"], expected, atol=1e-3)


def test_a_logged_regressor_gives_intervals_and_a_classifier_sets(logged, table):
    classifier, rows, folder = table
    sets = mlflow.pyfunc.load_model(folder).predict(rows, {"coverage": 0.8})["set"]
    assert list(sets) == [list(classifier.classes_[s]) for s in classifier.predict_set(rows, 0.8)]
    regressor = RBFRegressor(8, refine=False).fit(rows, rows["age"] * 1.5)
    served = mlflow.pyfunc.load_model(logged(regressor))
    found = served.predict(rows, {"coverage": 0.8})
    np.testing.assert_allclose(found[["low", "high"]], regressor.predict_interval(rows, 0.8))
    far = served.predict(rows[:1].assign(age=900), {"abstain_on_novel": True})
    assert far["prediction"].tolist() == [None]


@pytest.mark.parametrize(
    ("classes", "kind"),
    [([3, 7], "long"), ([False, True], "boolean"), ([1.0, 2.0], "double"), (["01", "1"], "string")],
)
def test_the_answers_have_the_types_of_the_signature(logged, table, classes, kind):
    _, rows, _ = table
    y = np.array(classes)[(rows["age"] > 45).astype(int)]
    classifier = RBFClassifier(8, refine=False, n_folds=2).fit(rows, y)
    model = mlflow.pyfunc.load_model(logged(classifier))
    answers, declared = model.predict(rows), model.metadata.get_output_schema()
    assert declared.input_dict()["label"].type.name == kind
    assert mlflow.models.infer_signature(None, answers).outputs == declared
    assert answers["label"].tolist() == classifier.predict(rows).tolist()


def test_a_csv_request_keeps_categories_that_pandas_would_merge(logged):
    rows = pd.DataFrame({"plan": ["None", "NA", "01", "1"] * 15, "size": np.arange(60) % 7})
    y = rows["plan"].map({"None": "a", "NA": "b", "01": "c", "1": "d"})
    model = mlflow.pyfunc.load_model(logged(RBFClassifier(8, refine=False, n_folds=2).fit(rows, y)))
    reply = scoring_server.invocations(rows[:4].to_csv(index=False), "text/csv", model, None)
    assert [row["label"] for row in json.loads(reply.response)["predictions"]] == list("abcd")

"""The same rows get the same answers through every way in and out."""

import io
import json
import logging
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from mlflow.pyfunc import scoring_server
from typer.testing import CliRunner

from rbflow import CNNRBFClassifier, RBFClassifier, RBFlowWarning, RBFRegressor, load
from rbflow.cli import app
from rbflow.data.tables import ReadOptions, read_labelled
from rbflow.export import export_onnx
from rbflow.pipeline.pyfunc import _load_pyfunc

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

TRAINED = {
    "job": ["State-gov", "Café (a+b)", "None", "", "NA", "x", "New York"],
    "member": ["True", "False"],
    "grade": ["1", "2", "2.5", "3+", "none of them"],
    "zip": ["01", "1", "007"],
}
SENT = {
    "job": [
        "  State-gov",
        "STATE-GOV. ",
        "Cafe\u0301 (a+b)",
        "n/a",
        "new",
        "unknown",
        "X",
        "New\xa0York",
    ],
    "member": ["1", "0", "1.0", "TRUE", "false", "", "maybe"],
    "grade": ["1.0", "2.00", "2.50", "+2.5", "02", "None", "4", "-1", "-1.0"],
    "zip": ["+7", "7", "7.0", "1.0"],
}


def rows(seed, count, spellings):
    rng = np.random.default_rng(seed)
    cells = {
        name: rng.choice(texts + spellings.get(name, []), count) for name, texts in TRAINED.items()
    }
    dose = np.where(rng.random(count) < 0.1, -9999, rng.uniform(1, 4, count).round(3))
    size = np.where(rng.random(count) < 0.1, np.nan, rng.normal(0, 1, count).round(2))
    return pd.DataFrame({"dose": dose, **cells, "size": size})


@pytest.fixture(scope="module", params=[RBFClassifier, RBFRegressor])
def shipped(request, tmp_path_factory):
    """A model of a file with decimal commas, in a folder, as ONNX, and served."""
    folder, table = tmp_path_factory.mktemp("shipped"), rows(0, 300, {})
    y = table["dose"].clip(0) + sum(pd.factorize(table[name])[0] % 2 for name in TRAINED)
    classes = request.param is RBFClassifier
    table.assign(y=np.where(y > 4, "high", "low") if classes else y).to_csv(
        folder / "train.csv", sep=";", decimal=",", index=False
    )
    table, _ = read_labelled(folder / "train.csv", "y", ReadOptions(missing=("unknown", "-1")))
    costs = {"high": {"low": 4}} if classes else None
    model = request.param(12, refine=False, n_folds=2, costs=costs, categorical=["grade"])
    model.fit(table.drop(columns="y"), table["y"]).save(folder / "model", examples=False)
    model = load(folder / "model")
    export_onnx(model.model_, folder / "model.onnx", novelty=True)
    served = SimpleNamespace(predict=_load_pyfunc(folder / "model").predict, metadata=None)
    return model, folder, onnxruntime.InferenceSession(folder / "model.onnx"), served


def through_onnx(session, table):
    facts = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    inputs = {"numbers": table[facts["numbers"]].to_numpy(float)}
    *answer, novelty = session.run(
        None, inputs | {"categories": table[facts["categories"]].to_numpy()}
    )
    found = {"novelty": novelty, "is_novel": novelty > facts["novelty_threshold"]}
    if len(answer) == 1:
        return pd.DataFrame({"prediction": answer[0]} | found)
    chosen = pd.Index(facts["classes"]).get_indexer(answer[0])
    return pd.DataFrame(
        {"label": answer[0], "confidence": answer[1][range(len(table)), chosen]} | found
    )


def through_server(served, body):
    kind = "text/csv" if isinstance(body, str) else "application/json"
    reply = scoring_server.invocations(
        body if isinstance(body, str) else json.dumps(body), kind, served, None
    )
    return pd.DataFrame(json.loads(reply.response)["predictions"])


@pytest.mark.parametrize("seed", range(3))
def test_every_way_gives_the_same_answers(shipped, seed):
    model, folder, session, served = shipped
    table = rows(seed + 1, 150, SENT)
    table.iloc[0] = [np.nan, "", "", "", "", np.nan]
    table.to_csv(folder / "new.csv", index=False)
    printed = CliRunner().invoke(app, f"predict '{folder}/model' '{folder}/new.csv' --flag-novel")
    nulls = table.astype(object).where(table.notna() & (table != ""), None)
    full = table["size"].notna() & table["dose"].notna()
    found = {
        "command": pd.read_csv(io.StringIO(printed.stdout)),
        "ONNX": through_onnx(session, table),
        "Polars": model.decide(pl.from_pandas(table[table.columns[::-1]])),
        "Arrow": model.decide(pa.table(table[table.columns[::-1]])),
        "objects": model.decide(table.to_numpy(object)),
        "CSV": through_server(served, table.to_csv(index=False)),
        "records": through_server(served, {"dataframe_records": nulls.to_dict("records")}),
        "instances": through_server(served, {"instances": nulls.to_dict("records")}),
        "columns": through_server(served, {"inputs": nulls.to_dict("list")}),
        "lists with null": through_server(served, {"inputs": nulls.to_numpy().tolist()}),
    }
    expected = model.decide(table)
    assert expected["is_novel"][0] and 0 < expected["is_novel"].mean() < 1
    for way, answers in found.items():
        pd.testing.assert_frame_equal(answers, expected, check_dtype=False, atol=1e-5, obj=way)
    lists = through_server(served, {"inputs": table[full].to_numpy().tolist()})
    pd.testing.assert_frame_equal(lists, expected[full].reset_index(drop=True), check_dtype=False)


def test_a_spelling_means_what_it_meant_in_training(shipped):
    plain = rows(0, 4, {}).assign(job="State-gov", member=[True, False] * 2, grade="2")
    other = plain.assign(job=" state-gov.", member=[1, 0] * 2, grade=2.0)
    pd.testing.assert_frame_equal(shipped[0].decide(other), shipped[0].decide(plain))


def test_onnx_refuses_infinity_as_python_does(shipped):
    with pytest.raises(Exception, match="A number is infinite"):
        through_onnx(shipped[2], rows(0, 3, {}).assign(size=[0, -np.inf, 1]))


def test_a_served_model_logs_its_findings_for_every_request(shipped, caplog):
    body = {"dataframe_records": rows(0, 2, {}).assign(job="Pilot", size=1).to_dict("records")}
    with caplog.at_level(logging.WARNING, "rbflow"), pytest.warns(RBFlowWarning):
        for _ in range(2):
            assert through_server(shipped[3], body)["is_novel"].all()
    assert caplog.text.count("column 'job' holds a category that training did not have") == 2


def test_onnx_measures_an_images_novelty_as_a_model_without_examples_does(tmp_path):
    rng, y = np.random.default_rng(0), np.arange(30) % 3
    images = (rng.integers(0, 200, (30, 14, 14, 3)) + 50 * np.eye(3)[y, None, None]).astype("uint8")
    torch.manual_seed(0)
    backbone = torch.nn.Sequential(torch.nn.Conv2d(3, 16, 3), torch.nn.ReLU())
    options = {"image_size": 14, "precision": "float32", "recipe": "discriminant", "n_folds": 2}
    fitted = CNNRBFClassifier(backbone, **options).fit(images[6:], y[6:])
    fitted.save(tmp_path / "model", examples=False)
    model = load(tmp_path / "model", backbone)
    assert model.model_.detector.fisher is not None
    export_onnx(fitted.model_, tmp_path / "model.onnx", novelty=True)
    pixels = np.stack(model.model_.encoder.views(images[:6]))
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    found = session.run(["novelty"], {"pixels": pixels})[0]
    np.testing.assert_allclose(found, model.novelty(images[:6]), atol=1e-3)

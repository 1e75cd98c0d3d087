"""What a copy without examples, and an ONNX file, may hold."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file

from rbflow import RBFClassifier, RBFlowError, RBFRegressor, load
from rbflow.data.encoder import TableEncoder
from rbflow.export import export_onnx
from rbflow.settings import TrainSettings, ValidationSettings
from rbflow.training.data import Plan, Targets, TrainingSet
from rbflow.training.fit import fit_model

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 5)), columns=list("abcde"))
X.iloc[0] = 9.0  # The highest in every column, a cluster of its own, and a class of its own.
Y = np.r_[2, X["a"][1:] > 0]


def rows_among(arrays, model):
    rows, found = model.model_.examples.features, 0
    for array in arrays:
        for points in (array, array.T) if array.ndim == 2 and array.dtype.kind == "f" else ():
            if points.shape[1] == rows.shape[1]:
                found += (np.abs(points[:, None] - rows).max(2) < 1e-3).any(0).sum()
    return found


@pytest.mark.parametrize(
    "model",
    [
        RBFClassifier(epochs=3),
        RBFRegressor(epochs=3),
        RBFClassifier(recipe="refined", center_init="sample", n_folds=2),
    ],
    ids=str,
)
def test_a_copy_holds_no_rows_features_and_predicts_exactly_the_same(model, tmp_path):
    model.fit(X, Y).save(tmp_path / "whole")
    model.save(tmp_path / "copy", examples=False)
    whole, copy = (load_file(tmp_path / name / "weights.safetensors") for name in ("whole", "copy"))
    # A column's knots and quantiles run from its lowest value to its highest, as the manual says.
    copy = {key: part for key, part in copy.items() if not key.endswith(("knots", "edges"))}
    assert rows_among((whole[key] for key in copy), model) > 0 == rows_among(copy.values(), model)
    answers = (one.decide(X + 0.1, coverage=0.8) for one in (model, load(tmp_path / "copy")))
    first, second = (table.drop(columns=["novelty", "is_novel"]) for table in answers)
    pd.testing.assert_frame_equal(first, second, check_exact=True)


def test_a_copy_keeps_the_false_alarm_rate():
    rows = np.random.default_rng(1).standard_t(3, size=(4400, 6))
    model = RBFClassifier(epochs=1).fit(rows[:400], rows[:400, 0] > 0).model_.without_examples()
    assert 0.02 < (model.novelty(rows[400:]) > model.detector.threshold).mean() < 0.07


def test_a_copy_names_no_category_of_fewer_than_five_rows(tmp_path):
    names = np.repeat(["ann@a.org", "bob@b.org", "cy@c.org", "desk", "shop"], [1, 3, 4, 5, 137])
    table = X.assign(contact=names)
    model = RBFClassifier(epochs=3).fit(table, Y)
    model.save(tmp_path, examples=False)
    stored = b"".join(file.read_bytes() for file in tmp_path.iterdir())
    assert b".org" not in stored and b"desk" in stored
    assert (load(tmp_path).predict_proba(table) == model.predict_proba(table)).all()


@pytest.mark.parametrize(
    "options",
    [{"recipe": "solved"}, {"recipe": "discriminant"}, {"refine": False, "center_init": "sample"}],
    ids=str,
)
def test_centers_that_are_rows_are_not_shared(options, tmp_path):
    model = RBFClassifier(**options, n_folds=0).fit(X, Y)
    with pytest.raises(RBFlowError, match=r"features of training rows.*recipe to 'exemplar'"):
        model.save(tmp_path / "copy", examples=False)
    with pytest.raises(RBFlowError, match="include_rows=True"):
        export_onnx(model.model_, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_an_onnx_file_holds_rows_only_on_request(tmp_path):
    for options, asked in ({"epochs": 2}, False), ({"recipe": "solved", "n_folds": 0}, True):
        model = RBFClassifier(**options).fit(X, Y)
        export_onnx(model.model_, tmp_path / "model.onnx", novelty=True, include_rows=asked)
        graph = onnx.load(tmp_path / "model.onnx").graph
        found = rows_among(map(onnx.numpy_helper.to_array, graph.initializer), model)
        assert asked or not found


def test_centers_of_many_rows_are_shared(tmp_path):
    model = RBFClassifier(4, recipe="solved", n_folds=0).fit(X[1:], Y[1:])
    model.save(tmp_path, examples=False)
    assert (load(tmp_path).predict_proba(X) == model.predict_proba(X)).all()


def test_a_shareable_plan_chooses_only_among_networks_without_rows():
    encoder, targets = TableEncoder.fit(X), Targets.of(Y, ValidationSettings(2), 0)
    data = TrainingSet(encoder, encoder.transform(X), targets)
    model = fit_model(data, Plan(shareable=True))
    assert [trial["name"] for trial in model.provenance.trials] == ["exemplar"]
    assert not model.without_examples().has_examples
    with pytest.raises(RBFlowError, match=r"keep_examples is false.*'solved'"):
        fit_model(data, Plan(train=TrainSettings("solved"), shareable=True))


def test_an_old_copy_whose_centers_may_be_rows_is_not_exported(tmp_path):
    released = Path(__file__).parents[1] / "released" / "format-2" / "table" / "model"
    file = shutil.copytree(released, tmp_path / "old") / "model.json"
    text = file.read_text().replace('"has_examples": true', '"has_examples": false')
    file.write_text(text.replace('"refine": true', '"refine": false'))
    weights = load_file(file.with_name("weights.safetensors"))
    weights["head.support"][0] = 1
    save_file(weights, file.with_name("weights.safetensors"))
    with pytest.raises(RBFlowError, match="include_rows=True"):
        export_onnx(load(file.parent).model_, tmp_path / "model.onnx")

import re
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from rbflow.errors import RBFlowError
from rbflow.pipeline.workspace.params import Params, load_params, parse_params
from rbflow.pipeline.workspace.scaffold import template

CHECKOUT = Path(__file__).parents[3]


def keys(text):
    given = YAML(typ="safe").load(text)
    nested = {name: value for name, value in given.items() if isinstance(value, dict)}
    inner = {f"{name}.{key}" for name, section in nested.items() for key in section}
    return inner | (given.keys() - nested.keys())


def test_the_template_shows_every_key_at_its_default():
    assert keys(template("params.yaml")) == set(Params().flat())
    assert parse_params(YAML(typ="safe").load(template("params.yaml"))) == Params()


def test_the_checkout_has_the_keys_of_the_template():
    assert keys((CHECKOUT / "params.yaml").read_text("utf-8")) == keys(template("params.yaml"))


def test_the_docs_give_every_key_and_its_default():
    page = (CHECKOUT / "docs" / "reference" / "parameters.md").read_text("utf-8")
    documented = {}
    for section in page.split("\n## ")[1:]:
        prefix = "".join(f"{name}." for name in re.findall(r"^`(\w+)`", section)[:1])
        for key, default in re.findall(r"^\| `(\w+)` \| `([^`]*)` \|", section, re.MULTILINE):
            value = YAML(typ="safe").load(default)
            documented[prefix + key] = tuple(value) if isinstance(value, list) else value
    assert documented == Params().flat()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"train": {"kernal": "linear"}}, "no parameter 'train.kernal'. Did you mean 'kernel'?"),
        ({"trian": {}}, "no parameter 'trian'. Did you mean 'train'?"),
        ({"train": {"n_centers": 5}}, "It belongs under cluster:"),
        ({"train": {"seed": 5}}, "It belongs at the top level"),
        ({"train": {"kernel": "gausian"}}, "Did you mean 'gaussian'?"),
        ({"train": {"epochs": -1}}, "train.epochs must be 'auto' or a whole number above 0"),
        ({"data": {"decimal": ";"}}, "data.decimal must be"),
        ({"prepare": {"test_size": 1.5}}, "prepare.test_size must be a fraction"),
        ({"baselines": {"models": ["svn"]}}, "Did you mean 'svm'?"),
        ({"cross_validation": {"n_folds": 1}}, "cross_validation.n_folds must be at least 2"),
        ({"compute": {"device": "gpu"}}, "compute.device must be"),
        ({"seed": 2**32}, "seed must be below"),
        ({"train": "fast"}, "train must hold 'key: value' lines"),
        (["train"], "Expected sections"),
    ],
)
def test_a_fault_names_its_key_and_a_fix(given, message):
    with pytest.raises(RBFlowError, match=re.escape(message)):
        parse_params(given)


def test_all_faults_are_reported_together():
    with pytest.raises(RBFlowError, match=r"sead.*cluster\.n_centers.*train\.ridge"):
        parse_params({"sead": 1, "cluster": {"n_centers": 0}, "train": {"ridge": "much"}})


def test_values_are_read_as_dvc_and_people_write_them(tmp_path):
    file = tmp_path / "params.yaml"
    file.write_text("train: {ridge: 1e-06}\ndata: {target: 2024}\nprepare: {drop: no}\nembed:\n")
    params = load_params(file)
    assert (params.train.ridge, params.data.target, params.prepare.drop) == (1e-6, "2024", ("no",))


def test_broken_yaml_is_reported_with_its_line(tmp_path):
    (tmp_path / "params.yaml").write_text("train:\n  kernel: linear\n    metric: full\n")
    with pytest.raises(RBFlowError, match=r"params\.yaml is not valid YAML.*line 3"):
        load_params(tmp_path / "params.yaml")

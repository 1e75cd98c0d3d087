import io
import shlex
import sys

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFRegressor, load
from rbflow.cli import main


def loans(count, seed):
    rng = np.random.default_rng(seed)
    debt, job = rng.normal(50, 10, count).round(), rng.choice(["fixed", "=casual"], count)
    risk = debt + 8 * (job != "fixed") + rng.normal(0, 3, count)
    table = pd.DataFrame({"name": [f"n{n}" for n in range(count)], "debt": debt, "job": job})
    return table.assign(
        sex=rng.choice(["f", "m"], count), risk=risk, status=np.where(risk > 56, "bad", "good")
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, table = tmp_path_factory.mktemp("questions"), loans(400, 0)
    for estimator, target in (RBFClassifier, "status"), (RBFRegressor, "risk"):
        estimator(12, refine=False, n_folds=2).fit(table[["debt", "job"]], table[target]).save(
            folder / target
        )
    new = loans(300, 1)
    new.loc[0, ["debt", "job"]] = 60, "fixed"
    new.to_csv(folder / "new.csv", index=False)
    new.assign(debt=new["debt"] * 1.3).to_csv(folder / "later.csv", index=False)
    return folder


@pytest.fixture
def run(folder, monkeypatch, capsys):
    monkeypatch.chdir(folder)

    def run(command, status=0):
        monkeypatch.setattr(sys, "argv", ["rbflow", *shlex.split(command)])
        with pytest.raises(SystemExit) as end:
            main()
        assert end.value.code == status or status in str(end.value.code)
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize("model", ["status", "risk"])
def test_what_matters_and_which_way(run, model):
    assert run(f"importance {model} --out i.png").splitlines()[1].startswith("debt")
    run(f"effect {model} Debt --out e.csv" + " --label bad" * (model == "status"))
    curve = pd.read_csv("e.csv")[1:-1]  # Far from its centers, this network fades.
    assert curve["value"].corr(curve["effect"]) > 0.9
    assert "their median debt is" in run(f"prototypes {model}")


def test_contributions_add_up_to_the_prediction(run):
    parts = pd.read_csv(io.StringIO(run("contributions risk new.csv --id name")), index_col="name")
    np.testing.assert_allclose(parts.sum(axis=1), load("risk").predict(pd.read_csv("new.csv")))


def test_a_counterfactual_is_a_sentence_about_the_named_row(run):
    said = run("counterfactual status new.csv --id name=n0 --to good --vary debt")
    assert said.startswith("name n0 goes from bad to good if you change debt from 60.0 to 5")
    assert "debt from 60.0 to 4" in run("counterfactual risk new.csv --row 2 --to 40..48")
    run("counterfactual status new.csv --all --to good --vary debt,job --costs bad=9 --out all.csv")
    found = pd.read_csv("all.csv").replace("'=casual", "=casual")
    assert len(found) == 300 and (load("status").predict_proba(found.dropna())[:, 0] < 0.1).all()
    assert "no possible change" in run("counterfactual risk new.csv --row 2 --to 5 --vary job")
    run("counterfactual status new.csv --id name=nobody --to good", "has 'nobody' in 'name'")


def test_costs_decide_alike_in_predict_and_explain(run):
    table = pd.read_csv(
        io.StringIO(run("predict status new.csv --costs bad=9,good=1 --probabilities"))
    )
    assert ((table["label"] == "bad") == (table["p_bad"] > 0.1)).all()
    row = table.index[(table["label"] == "bad") & (table["p_bad"] < 0.5)][0]
    first = run(
        f"explain status new.csv --id name=n{row} --costs '{{bad: {{good: 9}}}}'"
    ).splitlines()[0]
    assert f"n{row}" in first and "bad" in first
    run("predict status new.csv --costs bad", "must be 0 or more")


@pytest.mark.parametrize(("model", "measure"), [("status", "accuracy"), ("risk", "mae")])
def test_groups_may_be_columns_left_out_of_training(run, model, measure):
    said = run(f"groups {model} new.csv --by sex --by job --out g.csv")
    assert said.startswith("sex") and measure in said
    assert set(pd.read_csv("g.csv")["value"]) == {"f", "m", "fixed", "'=casual"}


def test_drift_has_an_exit_status_and_a_page(run, folder):
    assert "shows no drift" in run("drift status new.csv")
    assert "debt: " in run("drift status later.csv --out drift.html", status=3)
    assert "debt" in (folder / "drift.html").read_text(encoding="utf-8")


def test_groups_give_the_adverse_impact_on_the_class_that_is_named(run):
    said = run("groups status new.csv --by job --selected bad --out impact.csv")
    assert "adverse impact ratio of “bad”" in said
    scores = pd.read_csv("impact.csv").set_index("metric")["score"]
    rates = scores["selection_rate"].to_numpy()
    assert scores["adverse_impact_ratio"].tolist() == pytest.approx(rates / rates.max())
    assert "selection rate of “good”" in run("groups status new.csv --by job")
    run("groups status new.csv --by job --selected hired", status="hired")

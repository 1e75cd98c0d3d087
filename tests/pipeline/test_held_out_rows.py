"""Labels that are corrected on the live page, among the test rows too."""

import numpy as np
import pandas as pd
import pytest

from rbflow.cli.live.review import Review
from rbflow.cli.live.session import Session
from rbflow.pipeline.held_out_rows import HeldOutRows
from rbflow.storage import load_model

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")


def labels(folder):
    model = load_model(folder)
    return dict(zip(model.examples.names, model.task.decode(model.examples.labels), strict=True))


def test_corrected_test_rows_reach_the_final_model_and_no_score(
    table_project, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr("typer.get_app_dir", lambda name: tmp_path / "settings")
    random, right = np.random.default_rng(0), pd.Series(["no", "yes"] * 50, range(2, 102))
    table = pd.DataFrame({"id": [f"A{row}" for row in right.index], "paid": right})
    table["size"] = (random.normal(size=100) + 8 * (right == "yes")).round(3)
    wrong, gone = [10, 21, 32, 85, 96], 90
    table.loc[wrong, "paid"] = right[wrong].map({"no": "yes", "yes": "no"})
    project = table_project(table, "paid").set(
        prepare={"ordered": False, "n_folds": 3}, train={"epochs": "auto", "refine": False}
    )
    table[:70].to_csv(project.params.data.source, index=False)
    table[70:].set_axis(range(30)).to_csv(test := project.path / "test.csv", index=False)
    project.set(data={"test_source": str(test)}, cluster={"n_centers": 4}).run_through("train")
    workspace, given, earlier = project.workspace, project.data.y("test"), project.files("models")
    review = Review(Session(workspace.model, None, tmp_path))

    first = (state := review.state())["queue"][:5]
    assert {one["name"]: one["tested"] for one in first} == {f"A{n}": n > 71 for n in wrong}
    for one in first:
        review.decide(state["version"], one["index"], "correct", one["entry"])
    review.decide(state["version"], review.state(f"A{gone}")["queue"][0]["index"], "remove", "")
    done = review.apply(state["version"], lambda step, share: None)
    assert "ignore your changes to 3 test rows" in done["sentence"] and not done["findings"]
    assert list(labels(workspace.final).values()) == right.drop(gone).tolist()
    assert labels(workspace.model) == right[:70].to_dict()
    assert not any("models/final" in notice for notice in review.session.notices())
    state = review.state("A85")
    assert (state["queue"][0]["tag"]["text"], state["tested"]) == (right[85], 0)

    capsys.readouterr()
    assert project.run("prepare").data.y("test").tolist() == given.tolist()
    assert "Edits of test rows (3) reach only the model on all rows" in capsys.readouterr().out

    review.restore(state["version"])
    assert project.files("models") == earlier and not workspace.edits_file.exists()
    assert review.state()["tested"] == 3

    # A row whose cells have changed since the split is not offered.
    table[70:].assign(size=table["size"].mask(table["id"] == "A85", 0)).to_csv(test, index=False)
    offered = HeldOutRows(workspace, load_model(workspace.model)).rows["id"]
    assert set(table["id"][70:]) - set(offered) == {"A85"}

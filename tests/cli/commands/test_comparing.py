import re
import shlex
import shutil
import sys
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from PIL import Image
from scipy import stats
from sklearn.metrics import log_loss, mean_pinball_loss, root_mean_squared_error

from rbflow import CNNRBFClassifier, RBFClassifier, RBFRegressor, load
from rbflow.cli import main
from rbflow.findings import collected

QUICK = {"refine": False, "n_folds": 2}


def loans(count, seed):
    rng = np.random.default_rng(seed)
    debt, job = rng.normal(50, 10, count).round(2), rng.choice(["fixed", "<b>casual"], count)
    risk = (debt + 14 * (job != "fixed") + rng.normal(0, 3, count)).round(2)
    table = pd.DataFrame({"debt": debt, "age": rng.uniform(20, 70, count).round(1), "job": job})
    return table.assign(risk=risk, bad=(risk > 58).astype(int))


ROWS = loans(700, 0)
NEW = ROWS[400:]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """The old ones lack a column. Each pair was trained on the first 400 rows between them."""
    folder = tmp_path_factory.mktemp("models")
    for estimator, target in (RBFClassifier, "bad"), (RBFRegressor, "risk"):
        for name, rows in ("old", ROWS[:250].drop(columns="job")), ("new", ROWS[150:400]):
            model = estimator(12, **QUICK).fit(rows.drop(columns=["risk", "bad"]), rows[target])
            model.save(folder / f"{name}-{target}")
    ROWS.to_csv(folder / "rows.csv", index=False)
    return folder


@pytest.fixture
def run(models, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(models, tmp_path / "here"))

    def run(arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["rbflow", "compare", *shlex.split(arguments)])
        with pytest.raises(SystemExit) as end:
            main()
        assert end.value.code == status or (
            isinstance(status, str) and status in str(end.value.code)
        )
        return "".join(capsys.readouterr())

    return run


def figures(said):
    """The new score, the old one, the rows, and the two ends of the gain's interval."""
    pattern = r"is (\S+) against (\S+) on (\S+) .* interval is (\S+) to (\S+) "
    return [float(figure) for figure in re.search(pattern, said).groups()]


def test_classes_are_judged_by_log_loss_on_the_rows_that_neither_saw(run):
    said = run("old-bad new-bad rows.csv")
    old, new = load("old-bad"), load("new-bad")
    losses = [-np.log(m.predict_proba(NEW)[range(300), NEW["bad"]]) for m in (old, new)]
    scores = [log_loss(NEW["bad"], model.predict_proba(NEW)) for model in (new, old)]
    ends = stats.ttest_rel(*losses).confidence_interval()
    assert figures(said) == pytest.approx([*scores, 300, *ends], rel=1e-3)
    assert "Left out 400 rows that a model was trained on." in said
    right = [model.predict(NEW) == NEW["bad"] for model in (old, new)]
    mended, broken = (right[1] > right[0]).sum(), (right[1] < right[0]).sum()
    assert f"{mended} from wrong to right, and {broken} from right to wrong" in said
    assert re.search(r"job: <b>casual .* better", said)

    page = Path("comparison.html").read_text("utf-8")
    assert "<b>casual" not in page
    assert figures(unescape(page)) == figures(said)
    assert "The new model is worse." in run("new-bad old-bad rows.csv", 3)
    assert "not clearly better" in run("new-bad new-bad rows.csv", 3)
    assert not Path("mlflow.db").exists()


def test_numbers_are_judged_by_rmse_with_the_coverage_beside_it(run):
    said = run("old-risk new-risk rows.csv --out page.html")
    both = load("new-risk"), load("old-risk")
    scores = [root_mean_squared_error(NEW["risk"], model.predict(NEW)) for model in both]
    assert figures(said)[:3] == pytest.approx([*scores, 300], rel=1e-3)
    assert figures(said)[3] < scores[1] - scores[0] < figures(said)[4]
    ends = [np.asarray(model.predict_interval(NEW, coverage=0.9)).T for model in both]
    new, old = (f"{NEW['risk'].between(*own).mean():.1%}" for own in ends)
    assert re.search(rf"coverage of 90% intervals +{old} +{new}", said)
    assert Path("page.html").is_file()


def test_a_quantile_is_judged_by_its_pinball_loss(run):
    model = RBFRegressor(12, loss="quantile", quantile=0.9, epochs=30, n_folds=2)
    model.fit(ROWS[["debt", "age"]][:400], ROWS["risk"][:400]).save("high")
    said, y = run("old-risk high rows.csv"), NEW["risk"]
    both = [one.predict(NEW) for one in (model, load("old-risk"))]
    scores = [mean_pinball_loss(y, predicted, alpha=0.9) for predicted in both]
    assert figures(said)[:2] == pytest.approx(scores, rel=1e-3)
    assert root_mean_squared_error(y, both[0]) > root_mean_squared_error(y, both[1])
    assert "Its pinball loss is" in said and "the same quantile" in said


def test_another_spelling_of_the_file_gives_the_same_result(run):
    rows = ROWS.assign(bad=ROWS["bad"].astype(float)).sample(frac=1, random_state=0)
    rows = pd.concat([rows, loans(3, 1).assign(bad=np.nan)])
    rows[rows.columns[::-1]].to_csv("other.csv", index=False, sep=";", decimal=",")
    said = run("old-bad new-bad other.csv")
    assert figures(said) == figures(run("old-bad new-bad rows.csv"))
    assert "3 rows with no target" in said


def test_costs_decide_and_classes_are_matched_by_name(run):
    names = np.select([ROWS["risk"] > 70, ROWS["risk"] > 58], ["awful", "poor"], "good")
    (rows := ROWS.assign(bad=names)).to_csv("named.csv", index=False)
    X, y, known = rows[["debt", "age", "job"]][:400], rows["bad"][:400], names[:400] != "awful"
    old = RBFClassifier(12, **QUICK).fit(X[known], y[known])
    new = RBFClassifier(12, costs={"awful": 5}, **QUICK).fit(X, y)
    old.save("two"), new.save("three")
    said, truth = run("two three named.csv"), names[400:]
    paid = [np.mean((m.predict(NEW) != truth) * (1 + 4 * (truth == "awful"))) for m in (new, old)]
    assert "Its cost is" in said
    assert figures(said)[:3] == pytest.approx([*paid, 300], rel=1e-3)


def test_a_model_without_examples_needs_the_users_word(run):
    rows = ROWS[:250]
    with collected():
        model = RBFRegressor(4, recipe="refined", epochs=1, n_folds=0)
        model.fit(rows[["age"]], rows["risk"]).save("bare", examples=False)
    run("bare new-risk rows.csv", "add --unseen")
    assert figures(run("bare new-risk rows.csv --unseen"))[2] == 450


def test_known_groups_are_left_out_and_the_interval_counts_groups(run):
    rows = loans(60, 2).reset_index(names="person").loc[np.arange(60).repeat(5)]
    rows = rows.assign(debt=rows["debt"] + np.tile(np.arange(5) / 10, 60)).reset_index(drop=True)
    train = rows[:150:2]
    for name, columns in ("a", ["debt", "age"]), ("b", ["debt", "age", "job"]):
        model = RBFRegressor(6, group="person", **QUICK)
        with collected():
            model.fit(train[["person", *columns]], train["risk"]).save(name)
    rows.to_csv("people.csv", index=False)
    said = run("a b people.csv")
    assert "75 rows in a group that a model was trained on" in said
    later = rows[150:]
    errors = [np.square(load(name).predict(later) - later["risk"]) for name in "ab"]
    means = [own.groupby(later["person"]).mean() for own in errors]
    ends = np.array(stats.ttest_rel(*means).confidence_interval()) / sum(figures(said)[:2])
    assert figures(said)[2:] == pytest.approx([150, *ends], rel=0.05)
    rows[:150].to_csv("known.csv", index=False)
    run("a b known.csv", "add --known-groups")
    assert figures(run("a b known.csv --known-groups"))[2] == 75


def test_images_that_a_model_was_trained_on_are_left_out_under_any_name(run):
    rng = np.random.default_rng(0)
    for label in "red", "blue":
        Path("first", label).mkdir(parents=True), Path("all", label).mkdir(parents=True)
        for number in range(12):
            color = rng.normal([170, 90, 90] if label == "red" else [90, 90, 170], 30)
            image = Image.fromarray(rng.normal(color, 25, (16, 16, 3)).clip(0, 255).astype("u1"))
            image.save(f"all/{label}/copy-{number}.png")
            if number < 8:
                image.save(f"first/{label}/{number}.png")
    with collected():
        CNNRBFClassifier("small", n_centers=4, fine_tune=False, **QUICK).fit("first").save("cnn")
    said = run("cnn cnn all", 3)
    assert "on 8 images" in said and "Left out 16 images" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("old-bad new-risk rows.csv", "the class 'bad' of rows, and the new one the number 'risk'"),
        ("old-bad new-bad seen.csv", "No rows are left to score after the 400 that a model was"),
        ("old-bad new-bad rows.csv --target risk", "Check --target"),
        ("old-bad new-bad rows.csv --by jbo", "Did you mean 'job'"),
        ("old-bad nowhere rows.csv", "nowhere does not exist"),
        ("old-bad new-bad rows.csv --register a/b", "takes a name"),
    ],
)
def test_bad_input_gets_one_error_and_leaves_nothing(run, arguments, message):
    ROWS[:400].to_csv("seen.csv", index=False)
    before = set(Path().iterdir())
    run(arguments, message)
    assert set(Path().iterdir()) == before


def test_the_alias_moves_only_to_a_model_that_beats_the_champion(run):
    def champion():
        versions = client.search_model_versions()
        return len(versions), int(client.get_registered_model("risk").aliases["champion"])

    assert "is now version 1: old-risk" in run("old-risk old-risk rows.csv --register risk", 3)
    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve().as_posix()}")
    run("models:/risk@champion new-risk rows.csv --register risk")
    assert champion() == (2, 2)
    run("old-risk new-risk rows.csv --register risk")  # It is the champion already.
    run("models:/risk@champion models:/risk/1 rows.csv --register risk", 3)
    RBFRegressor(4, **QUICK).fit(ROWS[["age"]][:50], ROWS["risk"][:50]).save("worst")
    assert "must also beat models:/risk/2" in run("worst old-risk rows.csv --register risk", 3)
    assert champion() == (2, 2)
    run("models:/rsik@champion new-risk rows.csv --register risk", "cannot give models:/rsik")

    runs = client.search_runs([client.get_experiment_by_name("rbflow").experiment_id])[::-1]
    assert [run.data.metrics["decision.new_wins"] for run in runs[:4]] == [0, 1, 1, 0]
    assert "comparison.html" in [file.path for file in client.list_artifacts(runs[1].info.run_id)]

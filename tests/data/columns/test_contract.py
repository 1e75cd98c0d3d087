"""Every kind of column, under every loss, does all that a model asks of it."""

import json
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import clone

from rbflow import RBFClassifier, RBFlowError, RBFRegressor, load
from rbflow.data.columns import registry
from rbflow.data.columns.base import UsedColumn
from rbflow.data.columns.registry import KINDS
from rbflow.data.encoder import TableEncoder
from rbflow.export import export_onnx
from rbflow.tasks.losses import LOSSES

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

N = 500
SHOPS = np.random.default_rng(0).permutation(50)
# A new kind adds its cells here, made from levels between 0 and 1. The target rises with those.
CELLS = {
    "number": lambda level: (100 * level).round(1),
    "date": lambda level: (np.datetime64("2020-01-01") + (900 * level).astype(int)).astype(str),
    "duration": lambda level: [f"{int(v * 9)}:{int(v * 540) % 60:02}:00" for v in level],
    "category": lambda level: np.array(["low", "mid", "top"])[(3 * level).astype(int)],
    "dropped": lambda level: level,
    "categories": lambda level: [f"shop {SHOPS[int(50 * v)]}" for v in level],
    "text": lambda level: [
        f"{'good ' * int(8 * v)}{'bad ' * int(8 - 8 * v)}{junk(v)}" for v in level
    ],
    "image": None,  # The fixture `shades`.
    "unused": lambda level: [f"a remark on case {junk(v)}" for v in level],
    "personal": lambda level: [f"Maria {junk(v).title()}" for v in level],
    "path": lambda level: [f"calls/{junk(v)}.wav" for v in level],
    "id": lambda level: [f"K-{v}" for v in level],
    "constant": lambda level: ["same"] * len(level),
}
USED = [role for role in CELLS if issubclass(KINDS[role], UsedColumn)]
BY_SETTING = {"exposure", "clock"}  # These kinds are tested with the settings that make them.
# A new loss adds an estimator and targets that get it.
TARGETS = {
    "cross_entropy": (RBFClassifier, lambda score: np.where(score > 0, "yes", "no")),
    "squared_error": (RBFRegressor, lambda score: score),
    "one_sided_squared_error": (RBFRegressor, lambda score: (score + 1).clip(min=0)),
    **dict.fromkeys(["poisson", "gamma", "tweedie"], (RBFRegressor, lambda s: 3 * np.exp(s / 3))),
    "quantile": (RBFRegressor, lambda score: score),
}


def junk(level):
    return "".join("bcdfghjklm"[int(digit)] for digit in f"{level:.12f}"[7:])


@dataclass(frozen=True)
class PointColumn(UsedColumn):
    """The least that a kind must define. It has two continuous features, and no order."""

    role, textual, width, detail = "point", True, 2, "two coordinates"

    @classmethod
    def take(cls, raw):
        return cls(raw.name) if all("|" in text for text in raw.counts) else None

    def encode(self, cells, out):
        out[:] = [[float(part) for part in (text or "0|0").split("|")] for text in cells]
        return cells == "", np.zeros(len(cells), bool)

    def decode(self, features):
        return np.array([f"{x:.2f}|{y:.2f}" for x, y in features], object)


def points(level):
    return [f"{3 * v - 1.5:.2f}|{np.sin(40 * v):.2f}" for v in level]


def draw(cells, seed, rows=N):
    levels = pd.DataFrame(np.random.default_rng(seed).random((rows, len(cells))), columns=[*cells])
    table = pd.DataFrame({role: make(levels[role].to_numpy()) for role, make in cells.items()})
    levels = levels.assign(**{role: 2 * levels[role] - 0.5 for role in {"categories"} & {*cells}})
    return table, (levels[levels.columns.intersection([*USED, "point"])] - 0.5).sum(axis=1)


@pytest.fixture(scope="module", params=[*(loss.name for loss in LOSSES), "a new kind"])
def case(request, shades):
    cells, loss = CELLS | {"image": shades}, request.param
    with pytest.MonkeyPatch.context() as patch:
        if loss not in [loss.name for loss in LOSSES]:
            patch.setattr(registry, "KINDS", {"dropped": None, "point": PointColumn, **KINDS})
            cells, loss = cells | {"point": points}, "squared_error"
        if loss in ("gamma", "tweedie"):  # They share Poisson's code, which meets the slow kinds.
            cells = {role: cells[role] for role in cells if role not in ("text", "image")}
        (X, score), (estimator, targets) = draw(cells, 0), TARGETS[loss]
        X.loc[:9, X.columns.intersection(USED)] = None
        y = targets(score.to_numpy())
        model = estimator(epochs=25, n_folds=2, drop=["dropped"], backbone="small")
        asked = {} if estimator is RBFClassifier else {"loss": loss.removeprefix("one_sided_")}
        model.set_params(**asked).fit(X, y)
        assert model.model_.task.loss.name == loss
        used = [role for role in cells if role in [*USED, "point"]]
        movable = [column.name for column in model.model_.encoder.used if column.movable]
        yield SimpleNamespace(model=model, X=X, y=y, cells=cells, used=used, movable=movable)


def answers(model, X):
    return model.predict_proba(X)[:, 1] if hasattr(model, "predict_proba") else model.predict(X)


def at_level(case, X, role, level):
    return X.assign(**{role: case.cells[role](np.full(len(X), level))})


def test_each_kind_takes_its_column_and_is_learned_from_or_set_aside(case):
    assert set(CELLS) | BY_SETTING == set(KINDS)
    assert [column.role for column in case.model.model_.encoder.columns] == list(case.X)
    for role in case.X:
        low, high = (answers(case.model, at_level(case, case.X, role, v)) for v in (0.1, 0.9))
        assert (high - low).mean() > 0.2 if role in case.used else (high == low).all()


@pytest.mark.parametrize("examples", [True, False])
def test_a_saved_model_answers_alike(case, examples, tmp_path):
    case.model.save(tmp_path, examples=examples)
    np.testing.assert_array_equal(answers(load(tmp_path), case.X), answers(case.model, case.X))


def test_onnx_answers_alike_or_names_the_column(case, tmp_path):
    model, dropped = case.model, ["dropped"]
    for role in [role for role in case.used if role in ("text", "image", "point")]:
        with pytest.raises(RBFlowError, match=f"Column '{role}' is read as {role}, which ONNX can"):
            export_onnx(model.model_, tmp_path / "m.onnx")
        model = clone(model).set_params(drop=(dropped := [*dropped, role]), epochs=3)
        model.fit(case.X, case.y)
    export_onnx(model.model_, tmp_path / "m.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    facts = session.get_modelmeta().custom_metadata_map
    cells = model.model_.encoder.cells(case.X)
    feed = {one.name: cells[json.loads(facts[one.name])].to_numpy() for one in session.get_inputs()}
    found = session.run(None, feed)[-1].reshape(N, -1)[:, -1]
    np.testing.assert_allclose(found, answers(model, case.X), atol=1e-5)


def test_contributions_and_effects_follow_each_column(case):
    for role in case.used:
        rows = pd.concat([at_level(case, case.X[20:21], role, level) for level in (0.1, 0.9)])
        low, high = case.model.contributions(rows, *["yes"] * (case.y.dtype.kind == "U"))[role]
        assert low < 0 < high
        if role == "image":
            with pytest.raises(RBFlowError, match="Use explain"):
                case.model.effect(role)
            continue
        curve = case.model.effect(role)
        assert np.ptp(curve["effect"]) > 0.3
        assert role == "text" or curve["share"].sum() == pytest.approx(1, abs=0.05)


def test_a_counterfactual_reaches_its_goal_through_each_column(case):
    X, model = draw(case.cells, 1, 60)[0], case.model
    for role in case.movable:
        low, high = (at_level(case, X, role, level) for level in (0.2, 0.8))
        before, after = answers(model, low), answers(model, high)
        goal = 0.5 if case.y.dtype.kind == "U" else np.median(before + after) / 2
        rows = low[(before < goal - 0.1) & (after > goal + 0.1)][:3]
        found = model.counterfactual(rows, "yes" if case.y.dtype.kind == "U" else goal, vary=role)
        assert len(rows) == 3 and (answers(model, found) >= goal).all()
        pd.testing.assert_frame_equal(found.drop(columns=role), rows.drop(columns=role))


def test_drift_names_the_column_that_moved(case):
    X = draw(case.cells, 2)[0]
    for role in case.X:
        table = case.model.drift(X.assign(**{role: case.cells[role](np.linspace(0.7, 0.99, N))}))
        assert list(table.index[table["drifted"]]) == [role] * (role in case.used)


def test_an_edit_fits_each_column_as_a_new_fit_would(case, tmp_path):
    case.model.save(tmp_path)
    more = draw(case.cells, 3, 40)[0]
    model = load(tmp_path).add(more, case.y[:40]).remove(range(20))
    rows = pd.concat([case.X[20:], more], ignore_index=True)
    y = np.r_[case.y[20:], case.y[:40]]
    fresh = (again := clone(model).set_params(epochs=1).fit(rows, y).model_).encoder
    states = ([column.to_dict() for column in one.used] for one in (model.model_.encoder, fresh))
    assert len(set(map(json.dumps, states))) == 1
    np.testing.assert_allclose(model.model_.examples.features, again.examples.features, atol=5e-3)
    assert list(model.model_.examples.cells) == [r for r in rows if r in [*case.used, "constant"]]
    assert len(model.explain(rows[:2])) == 2 and model.prototypes()


def test_an_unknown_kind_in_a_saved_model_is_an_error():
    stored = TableEncoder.fit(draw({"number": CELLS["number"]}, 0)[0]).to_dict()
    stored["columns"][0]["role"] = "sound"
    with pytest.raises(RBFlowError, match=r"column 'number' as 'sound'.*Upgrade rbflow"):
        TableEncoder.from_dict(stored)

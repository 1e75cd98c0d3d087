import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import logsumexp

from rbflow import RBFlowError, RBFRegressor
from rbflow.inspection import contributions as module
from rbflow.inspection.contributions import background, contributions, outputs_at_average
from rbflow.nn import METRICS, RBFNetwork

pytestmark = pytest.mark.filterwarnings("ignore:.*gives the target away")


def value(model, features, code):
    outputs = model.outputs(features)
    if model.task.n_outputs == 1:
        return model.task.predict(outputs)
    return outputs[:, code] - logsumexp(np.delete(outputs, code, 1), axis=1)


def by_definition(model, row, code):
    parts, rows, worth = list(model.encoder.groups.values()), background(model), {}
    for size in range(len(parts) + 1):
        for subset in combinations(range(len(parts)), size):
            mixed = rows.copy()
            for j in subset:
                mixed[:, parts[j]] = row[parts[j]]
            worth[frozenset(subset)] = value(model, mixed, code).mean()
    found = np.zeros(len(parts))
    for subset in worth:
        for j in set(range(len(parts))) - subset:
            ways = len(parts) * math.comb(len(parts) - 1, len(subset))
            found[j] += (worth[subset | {j}] - worth[subset]) / ways
    return found


def test_values_are_those_of_the_definition(known, any_model, monkeypatch):
    X, code = known.draw(1, 5), min(any_model.task.n_outputs - 1, 1)
    label = "mid" if code else None
    truth = by_definition(any_model, any_model.encoder.transform(X)[0], code)
    found = contributions(any_model, X, label).frame()
    assert found.attrs["exact"] and found.iloc[0, 1:-1].tolist() == pytest.approx(truth, abs=1e-4)
    monkeypatch.setattr(module, "NARROW", 0)
    monkeypatch.setattr(module, "TERMS", 2**13)
    found = contributions(any_model, X, label).frame()
    assert not found.attrs["exact"]
    assert found.iloc[0, 1:-1].tolist() == pytest.approx(truth, abs=0.03 * np.abs(truth).max())


@pytest.mark.parametrize("narrow", [0, 8])
def test_a_row_adds_up_whatever_rows_are_with_it(known, any_model, narrow, monkeypatch):
    monkeypatch.setattr(module, "NARROW", narrow)
    X = known.draw(4, 5).assign(twin=[20, 40, 1e15, 80])
    features = any_model.encoder.transform(X)
    codes = any_model.outputs(features).argmax(1) if any_model.task.n_outputs > 2 else [1] * 4
    whole = [
        value(any_model, row[None], code)[0] for row, code in zip(features, codes, strict=True)
    ]
    for model in any_model, any_model.without_examples(check=False):
        found = contributions(model, X).frame()
        assert list(found) == [*X, "base"] and found.index.equals(X.index)
        assert found.sum(axis=1).tolist() == pytest.approx(whole, rel=1e-9)
        assert (found["id"] == 0).all()
    pd.testing.assert_frame_equal(contributions(model, X[3:]).frame(), found[3:], rtol=1e-9)


def test_an_additive_rule_is_recovered(known):
    X, training = known.draw(20, 5), known.draw(800, 0)
    found = contributions(known.fit(), X).frame()
    for name, slope in ("income", 0.1), ("children", -0.5), ("twin", 0):
        truth = slope * (X[name] - training[name].mean())
        assert (found[name] - truth).abs().mean() < 0.15
    assert found["base"].iloc[0] == pytest.approx(known.rule(training).mean(), abs=0.05)


def test_the_base_stays_apart_from_a_column_of_that_name(shades):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 2)), columns=["base", "top"])
    model = RBFRegressor(recipe="solved").fit(X, X["base"]).model_
    found = contributions(model, X.to_numpy()[:3]).frame()
    assert list(found) == ["base", "top", "base_"]
    assert found["base"].tolist() == pytest.approx(X["base"][:3] - X["base"].mean(), abs=0.1)
    assert contributions(model, X[:0]).frame().shape == (0, 3)
    with pytest.raises(RBFlowError, match="takes images"):
        contributions(shades[0], X).frame()


def test_outputs_at_the_average_match_whole_passes(known, any_model):
    features = any_model.encoder.transform(known.draw(5, 5).assign(twin=[1, 2, 1e15, 4, 5]))
    found = outputs_at_average(any_model, features)
    for j, part in enumerate(any_model.encoder.groups.values()):
        changed = features.astype(float)
        changed[:, part] = any_model.summary.mean_features[part]
        np.testing.assert_allclose(found[:, j], any_model.outputs(changed), 1e-6, 1e-6)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize(
    "options", [{}, {"rank": 2}, {"projection": 3, "angular": True}, {"n_layers": 2}], ids=str
)
@pytest.mark.parametrize("centers", [4, 50])
def test_a_layered_network_is_its_head_of_summed_terms(metric, options, centers):
    torch.manual_seed(0)
    network = RBFNetwork(5, centers, 3, metric=metric, **options).double().requires_grad_(False)
    for tensor in network.state_dict().values():
        tensor += 0.2 * torch.randn_like(tensor)
    x, form = torch.randn(7, 5).double(), network.additive()
    assert form.terms(x).shape == (7, 5, form.size)
    torch.testing.assert_close(form.head(form.terms(x).sum(1)), network(x))

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact, ks_2samp

from rbflow import RBFlowError
from rbflow.inspection.drift import drift, shifts


def test_unchanged_batches_pass_however_large(known, any_model):
    sizes = [1, 10, 50, 200, 1000, 10_000]
    found = [drift(any_model, [known.draw(size, size)]).frame() for size in sizes]
    assert not any(table.attrs["drifted"] for table in found)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("income", lambda v: v * 1.3, "Higher"),
        ("income", lambda v: v.mask(v.index % 40 == 0, v * 1000), "outside the training range"),
        ("income", lambda v: v.mask(v.index % 20 == 0), "Missing in 10% of rows, against 0%"),
        ("children", lambda v: v.clip(1, 3), "Spread differently"),
        ("debt", lambda v: v.fillna(v.bfill()), "Missing in 0"),
        ("city", lambda v: v.replace("Bath", "York"), "The share of"),
        ("city", lambda v: v.mask(v.index % 40 == 0, "Hull"), "5.0% of rows hold a category"),
        ("city", lambda v: v.mask(v.index % 20 == 0), "Missing in 10%"),
        ("since", lambda v: v - pd.Timedelta(days=300), "Earlier"),
    ],
)
def test_the_changed_column_alone_is_named(known, name, change, words):
    model, X = known.fit(2), known.draw(1000, 5)
    found = drift(model.without_examples(), [X.assign(**{name: change(X[name])})]).frame()
    assert found.index.tolist() == list(X) and found["drifted"].dtype == bool
    assert found.index[found["drifted"]].tolist() == [name] and found.attrs["drifted"] is True
    assert words in found.loc[name, "change"]


def test_a_broken_link_between_columns_shows_as_novelty(known):
    model, X = known.fit(2), known.draw(1000, 5)
    found = drift(model, [X.assign(twin=100 - X["twin"])]).frame()
    assert not found["drifted"].any() and found.attrs["novel"]["drifted"] and found.attrs["drifted"]


def test_blocks_give_what_the_whole_does_and_pandas_can_handle_it(known):
    model, X = known.fit(), known.draw(300, 5)
    whole, parts = (drift(model, b).frame() for b in ([X], iter([X[:7], X[:0], X[7:]])))
    pd.testing.assert_frame_equal(whole, parts)
    assert pd.concat([whole, parts]).attrs == json.loads(json.dumps(whole.attrs))
    mix = pd.DataFrame(whole.attrs["prototypes"])
    assert mix[["before", "now"]].sum().tolist() == pytest.approx([1, 1])
    assert whole.loc["debt", "missing_now"] == X["debt"].isna().mean()
    with pytest.raises(RBFlowError, match="no row to compare"):
        drift(model, []).frame()


def test_for_images_the_prototypes_decide(shades):
    model, images = shades
    same, lighter = (
        drift(model, [images(np.arange(200) % every > 0, 1)]).frame() for every in (2, 5)
    )
    assert same.empty and not same.attrs["drifted"]
    assert lighter.attrs["drifted"] and lighter.attrs["prototypes"]["drifted"]


def test_the_tests_agree_with_scipy():
    exact = fisher_exact([[30, 70], [20, 180]], "greater").pvalue
    assert shifts.of_share(20, 200, 30, 100, rise=True).p_value == pytest.approx(exact)
    a, b = np.random.default_rng(0).binomial(20, [[0.5], [0.52]], (2, 900))
    found = shifts.of_histogram(*(np.bincount(v, minlength=21) for v in (a, b)))
    assert found[:2] == pytest.approx(tuple(ks_2samp(a, b)), rel=0.05)
    slight = shifts.of_mix(np.array([500_000, 500_000]), np.array([510_000, 490_000]))
    assert slight.p_value < 1e-9 and slight.size == pytest.approx(0.01) and not slight.large

import numpy as np
import pytest

from rbflow.data.splits import Split
from rbflow.errors import RBFlowError


def split_of(y, groups, ordered):
    return Split.of(y, groups, times=np.arange(len(y)) if ordered else None)


def split_rows(y, test_fraction=0.3, seed=0, groups=None, ordered=False):
    tested = split_of(y, groups, ordered).test_rows(test_fraction, seed)
    return np.flatnonzero(~tested), np.flatnonzero(tested)


def make_folds(y, n_folds="auto", groups=None, ordered=False):
    return split_of(y, groups, ordered).folds(n_folds)


@pytest.mark.parametrize("seed", range(20))
def test_a_split_is_stratified_and_leaves_every_class_in_training(seed):
    rng = np.random.default_rng(seed)
    sizes = [1, 2, *rng.integers(3, 200, 4)]
    y = rng.permutation(np.repeat(range(6), sizes))
    train, test = split_rows(y, test_fraction=0.3, seed=seed)
    assert sorted([*train, *test]) == list(range(len(y)))
    assert len(test) == round(0.3 * len(y))
    assert set(y[train]) == set(y)
    assert np.abs(np.bincount(y[test], minlength=6) - 0.3 * np.array(sizes)).max() < 1.5


def test_the_seed_and_not_the_labels_names_decides():
    y = np.arange(60) % 3
    test = list(split_rows(y, seed=1)[1])
    assert test == list(split_rows(np.array(["z", "a", "m"])[y], seed=1)[1])
    assert test != list(split_rows(y, seed=2)[1])


@pytest.mark.parametrize("ordered", [False, True])
def test_a_group_stays_on_one_side_and_in_one_fold(ordered):
    rng = np.random.default_rng(0)
    y, groups = rng.integers(0, 3, 400), rng.integers(0, 40, 400)
    train, test = split_rows(y, groups=groups, ordered=ordered)
    assert not set(groups[train]) & set(groups[test])
    assert 110 <= len(test) <= 130
    folds = make_folds(y, n_folds=4, groups=groups, ordered=ordered)
    assert len(set(zip(groups, folds, strict=True))) == 40
    assert set(folds) == {0, 1, 2, 3}


def test_in_file_order_the_last_rows_test_and_validate():
    y = np.arange(100) % 2
    assert list(split_rows(y, test_fraction=25, ordered=True)[1]) == list(range(75, 100))
    assert list(make_folds(y, ordered=True)) == [-1] * 80 + [0] * 20


def test_few_rows_get_five_folds_and_many_a_holdout():
    assert np.bincount(make_folds(np.arange(100) % 2)).tolist() == [20] * 5
    assert np.bincount(make_folds(np.arange(5000) % 2) + 1).tolist() == [4000, 1000]


def test_a_lone_row_is_never_held_out():
    assert make_folds([0] * 10 + [1] * 10 + [2])[-1] == -1


@pytest.mark.parametrize("size", [0, -0.1, 1.0, 2.5, 10])
def test_an_impossible_size_names_its_parameter(size):
    with pytest.raises(RBFlowError, match=r"prepare\.test_size"):
        split_rows([0, 1] * 5, test_fraction=size)


def test_a_split_that_would_take_a_class_away_is_refused():
    with pytest.raises(RBFlowError, match=r"two groups.*prepare\.group"):
        split_rows([0, 0, 1, 1], groups=list("aabb"))


def test_groups_and_copies_join_unless_most_rows_would_be_one_unit():
    groups, y = [0, 0, 1, 1, 2, 2, 3, 3, None, None], np.zeros(10)
    copies = [0, 1, 1, 2, 3, 4, 5, 6, 7, 8]
    assert Split.of(y, groups, copies).units.tolist() == [0, 0, 0, 0, 1, 1, 2, 2, 3, 4]
    chain = [0, 1, 1, 2, 2, 3, 3, 4, 5, 6]
    assert Split.of(y, groups, chain).units.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 5]


def test_the_test_rows_do_not_follow_data_that_was_made_with_the_same_seed():
    made = np.random.default_rng(0).random(1000)
    assert made[split_rows(np.zeros(1000), seed=0)[1]].mean() == pytest.approx(0.5, abs=0.05)

import numpy as np
import pytest
from sklearn import datasets

from rbflow.data.sources.builtin import TABLES, builtin_table
from rbflow.errors import RBFlowError


@pytest.mark.parametrize("name", sorted(TABLES.keys() - {"diabetes"}))
def test_a_builtin_table_is_scikit_learns(name):
    table, target = builtin_table(name)
    theirs = getattr(datasets, f"load_{name}")()
    assert list(table.pop(target)) == [str(label) for label in theirs.target_names[theirs.target]]
    assert list(table) == list(theirs.feature_names)
    np.testing.assert_array_equal(table, theirs.data)


def test_diabetes_is_in_its_own_units():
    table, target = builtin_table("diabetes")
    theirs = datasets.load_diabetes(scaled=False)
    np.testing.assert_array_equal(table.pop(target).astype(float), theirs.target)
    assert list(table) == theirs.feature_names
    np.testing.assert_array_equal(table, theirs.data)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(RBFlowError, match="Did you mean 'iris'"):
        builtin_table("irs")

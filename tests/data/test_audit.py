import numpy as np
import pandas as pd
import pytest

from rbflow.data import audit
from rbflow.data.codes import looks_like_measurements
from rbflow.data.encoder import TableEncoder
from rbflow.errors import RBFlowError

RNG = np.random.default_rng(0)
Y = RNG.integers(0, 3, 300)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 9, "only one class, 'a'"),
        ([f"{i},5" for i in range(40)], "measurements.*data.task to regression"),
        ([f"name {i}" for i in range(40)], "ids or free text"),
        ([f"c{i}" for i in range(10_001)] * 3, "the limit is 10,000"),
    ],
)
def test_a_target_that_is_not_classes_is_refused(labels, message):
    with pytest.raises(RBFlowError, match=message):
        audit.check_target(labels, "price")


@pytest.mark.parametrize(
    "labels",
    [
        RNG.normal(size=500).round(1),
        RNG.integers(100, 900, 1500) * 1000,
        [f"{i},5" for i in range(40)],
        [f"${i},200" for i in range(1, 40)],
        [f"{i} kg" for i in range(40)],
    ],
)
def test_measurements_are_recognised(labels):
    assert looks_like_measurements(labels)


@pytest.mark.parametrize(
    "labels", [["2", "2.1"], [0.5, 1, 1.5] * 5, np.arange(3000) % 1000, np.arange(50) % 10 + 1]
)
def test_numbers_can_be_classes(labels):
    assert not looks_like_measurements(labels)
    assert audit.check_target(labels) is None


def test_a_leak_is_told_from_a_good_feature():
    frame = pd.DataFrame(
        {
            "good": Y + RNG.normal(0, 0.4, 300),
            "refund": np.array([5, 0, 9])[Y] + RNG.random(300),
            "status": np.array(["open", "lost", "won"])[Y],
            "shop": [f"shop{i}" for i in RNG.integers(0, 80, 300)],
        }
    )
    (warning,) = audit.leak_warnings(TableEncoder.fit(frame), frame, Y)
    assert "columns 'refund', 'status' alone" in warning
    assert "`drop`" in warning


def test_a_column_filled_for_one_class_only_is_a_leak():
    frame = pd.DataFrame({"left_after": np.where(Y == 0, RNG.random(300), np.nan)})
    assert audit.leak_warnings(TableEncoder.fit(frame), frame, Y == 0)


@pytest.mark.parametrize(
    ("in_training", "in_test", "message"),
    [
        (["rare"], [], "Too rare to evaluate, with fewer than 5 test rows: class 'rare'"),
        ([], ["new"], "No training row has class 'new'"),
        (["?"], ["?"] * 5, "data.missing"),
        (["Yes."], ["Yes."] * 5, "'Yes.', 'yes' differ only"),
        (["1.0"], ["1.0"] * 5, "'1', '1.0' differ only"),
    ],
)
def test_a_doubtful_class_is_named(in_training, in_test, message):
    sound = ["yes", "1", "a", "A"] * 5
    assert audit.class_warnings(sound, sound) == []
    (warning,) = audit.class_warnings(sound + in_training, sound + in_test)
    assert message in warning

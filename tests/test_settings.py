import re
from types import MappingProxyType

import numpy as np
import pytest

from rbflow.errors import RBFlowError
from rbflow.settings import FineTuneSettings, TrainSettings


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"calibrate": "no"}, "calibrate must be true or false; got 'no'."),
        ({"calibrate": 1}, "calibrate must be true or false; got 1."),
        ({"solve": np.int64(0)}, "solve must be 'auto' or true or false; got 0."),
        ({"epochs": True}, "epochs must be 'auto' or a whole number above 0; got True."),
        ({"epochs": 2.0}, "epochs must be 'auto' or a whole number above 0; got 2.0."),
        ({"ridge": np.True_}, "ridge must be 'auto' or a number from 0; got True."),
        ({"ridge": "0.1"}, "ridge must be 'auto' or a number from 0; got '0.1'."),
        ({"width": np.inf}, "width must be 'auto' or a number above 0; got inf."),
        ({"false_alarm_rate": np.nan}, "must be a fraction above 0 and below 1; got nan."),
        ({"patience": 0}, "patience must be a whole number above 0 or null; got 0."),
        ({"kernel": np.array([1, 2])}, "kernel must be 'gaussian' or"),
        ({"class_weight": "balance"}, "a mapping or null; got 'balance'. Did you mean 'balanced'?"),
    ],
)
def test_a_fault_says_what_is_allowed(given, message):
    with pytest.raises(RBFlowError, match=re.escape(message)):
        TrainSettings(**given)


def test_all_faults_come_together_under_the_arguments_names():
    with pytest.raises(RBFlowError, match=r"^fine_tune must .* epochs must .* mean 'crop'\?$"):
        FineTuneSettings(enabled="yes", epochs=0, augment="corp")


def test_numpy_scalars_become_plain_values():
    given = {"epochs": np.int64(3), "width": np.float32(0.5), "solve": np.True_}
    settings = TrainSettings.among(given | {"kernel": np.str_("linear"), "other": 1})
    assert repr(settings) == repr(TrainSettings(epochs=3, width=0.5, solve=True, kernel="linear"))


def test_any_mapping_keeps_its_keys():
    settings = TrainSettings(class_weight=MappingProxyType({1: 2, "01": 3}), costs={True: {0: 5}})
    assert (settings.class_weight, settings.costs) == ({1: 2, "01": 3}, {True: {0: 5}})

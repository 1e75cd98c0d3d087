import re

import numpy as np
import pandas as pd
import pytest

from rbflow import CNNRBFClassifier, RBFClassifier, RBFlowError
from rbflow.errors import naming_keys

X = pd.DataFrame({"a": np.arange(20.0) % 7, "b": list("xy") * 10})
IMAGES, Y = np.random.default_rng(0).random((20, 8, 8)), np.arange(20) % 2


@pytest.mark.parametrize(
    ("estimator", "inputs", "argument", "key"),
    [
        (RBFClassifier(drop=["c"]), X, "drop", "prepare.drop"),
        (RBFClassifier(drop=["a", "b"]), X, "keep", "prepare.keep"),
        (RBFClassifier(99), X, "n_centers", "cluster.n_centers"),
        (RBFClassifier(n_folds=-1), X, "n_folds", "prepare.n_folds"),
        (RBFClassifier(class_weight={0: -1}), X, "class_weight", "train.class_weight"),
        (RBFClassifier(learning_rate=1e9), X, "learning_rate", "train.learning_rate"),
        (
            RBFClassifier(),
            X.assign(a=["01/02/2024", "03/02/2024"] * 10),
            "options.date_order",
            "data.date_order",
        ),
        (CNNRBFClassifier(fine_tune="yes"), IMAGES, "fine_tune", "finetune.enabled"),
        (CNNRBFClassifier("small", weights="gone.pt"), IMAGES, "weights", "embed.weights"),
    ],
)
def test_an_error_names_the_argument_in_python_and_the_key_in_the_pipeline(
    estimator, inputs, argument, key
):
    with pytest.raises(RBFlowError, match=rf"(?<![\w.]){re.escape(argument)}\b") as raised:
        estimator.fit(inputs, Y)
    assert key not in str(raised.value) and "params.yaml" not in str(raised.value)
    with pytest.raises(RBFlowError, match=re.escape(key)), naming_keys():
        estimator.fit(inputs, Y)

"""The price of a house from its columns, from its photograph, and from both."""

import numpy as np
import pandas as pd
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from benchmarks.pages import Table
from benchmarks.run import Run
from benchmarks.tables import sample
from rbflow import CNNRBFRegressor, RBFRegressor

SPLITS = 10


def houses(run: Run) -> Table:
    X = pd.read_csv(file := run.file("raw/houses.csv"))
    X["photo"], y = [str(file.parent / name) for name in X["photo"]], X.pop("price").to_numpy(float)
    inputs = {"the columns": X.drop(columns="photo"), "the images": X["photo"], "both": X}
    rows = []
    for name, own in inputs.items():
        kind, errors = CNNRBFRegressor if own.ndim == 1 else RBFRegressor, []
        for seed in range(SPLITS):
            test = sample(np.zeros(len(y)), round(0.3 * len(y)), seed)
            model = kind(random_state=seed, cache=run.cache).fit(own[~test], y[~test])
            found = y[test], model.predict(own[test])
            errors.append((root_mean_squared_error(*found), mean_absolute_error(*found)))
        rmse, mae = np.mean(errors, 0)
        rows.append(
            {"from": name, "RMSE, $": f"{rmse:,.0f}", "mean absolute error, $": f"{mae:,.0f}"}
        )
    return rows

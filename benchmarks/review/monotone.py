"""Loss under monotone constraints, and whether a sweep finds a break of one."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss, root_mean_squared_error

from benchmarks.peers import lightgbm
from benchmarks.run import Result, Run
from benchmarks.tables import NUMBERS, split
from rbflow import RBFClassifier, RBFRegressor

CONSTRAINTS = {
    "credit_data": dict.fromkeys(["Income", "Assets", "Seniority"], 1)
    | dict.fromkeys(["Amount", "Expenses", "Debt"], -1),
    "mlc_churn": dict.fromkeys(
        ["number_customer_service_calls", "total_intl_charge", "total_intl_minutes"], 1
    ),
    "concrete": {"cement": 1, "age": 1, "water": -1},
    "car_prices": {"Mileage": -1},
    "deliveries": {"distance": 1},
}


def measure(run: Run, model: str, table: str, seed: int) -> Result:
    s, signs, is_number = split(run, table, seed), CONSTRAINTS[table], table in NUMBERS
    if model.startswith("rbflow"):
        kind = RBFRegressor if is_number else RBFClassifier
        fitted = kind(monotonic_cst=signs, random_state=seed).fit(s.X, s.y)
        predict = fitted.predict if is_number else fitted.predict_proba
    else:
        predict = lightgbm(s.X, s.y, seed, monotone_constraints=[signs.get(c, 0) for c in s.X])
    breaks, rows = 0, s.X_test[:50]
    for name, sign in signs.items():
        values = np.linspace(s.X[name].min() - 1, 2 * s.X[name].quantile(0.99), 200)
        swept = rows.iloc[np.arange(50).repeat(200)].assign(**{name: np.tile(values, 50)})
        found = predict(swept).reshape(50, 200, -1)[:, :, -1]
        breaks += int((sign * np.diff(found) < -1e-12 * np.abs(found).max()).sum())
    loss = (root_mean_squared_error if is_number else log_loss)(s.y_test, predict(s.X_test))
    return {"loss": loss, "breaks": breaks}


def monotone(run: Run) -> pd.DataFrame:
    own, peer = (
        run.by_table(model, CONSTRAINTS, partial(measure, run, model))
        for model in ("rbflow, monotone", "LightGBM, monotone")
    )
    ratios = own["loss"].mean() / peer["loss"].mean()
    ratios["geometric mean"] = gmean(ratios)
    found = {
        "LightGBM's loss": peer["loss"].mean().map("{:,.5g}".format),
        "rbflow over LightGBM": ratios.map("{:.3f}".format),
        "steps the wrong way": own["breaks"].sum().astype(str),
    }
    return pd.DataFrame(found, ratios.index)

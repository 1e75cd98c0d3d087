"""Gradient boosting and the strongest neural networks for tables, each on one thread."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.run import Run

Predict = Callable[[pd.DataFrame], np.ndarray]  # Numbers, or probabilities of the sorted classes.
_CALENDAR = ("year", "month", "day", "hour", "weekday", "dayofyear")


def lightgbm(
    X: pd.DataFrame,
    y: np.ndarray,
    seed: int,
    ordered: bool = False,
    weights: np.ndarray | None = None,
    **settings: Any,
) -> Predict:
    """6 or 31 leaves and the number of trees are chosen on a fifth of the rows, or the last."""
    import lightgbm as lgb

    types = {name: pd.CategoricalDtype(X[name].dropna().unique()) for name in _text(X)}

    def coded(rows: pd.DataFrame) -> pd.DataFrame:
        known = {name: rows[name].where(rows[name].isin(t.categories)) for name, t in types.items()}
        return rows.assign(**known).astype(types).set_axis(range(X.shape[1]), axis=1)

    kind = lgb.LGBMRegressor if _is_number(y) else lgb.LGBMClassifier
    fixed = {"learning_rate": 0.04, "colsample_bytree": 0.7, "n_jobs": 1, "verbose": -1} | settings
    how = {"shuffle": False} if ordered else {"stratify": None if _is_number(y) else y}
    weights = np.ones(len(y)) if weights is None else weights
    a, b, ya, yb, wa, wb = train_test_split(
        coded(X), y, weights, test_size=0.2, random_state=seed, **how
    )
    tried = [
        kind(num_leaves=leaves, n_estimators=2000, random_state=seed, **fixed).fit(
            a,
            ya,
            wa,
            eval_set=[(b, yb)],
            eval_sample_weight=[wb],
            callbacks=[lgb.early_stopping(50, verbose=False)],
        )
        for leaves in (6, 31)
    ]
    best = min(tried, key=lambda model: min(model.best_score_["valid_0"].values()))
    best.set_params(n_estimators=best.best_iteration_)
    return _predictor(best.fit(coded(X), y, weights), coded)


def skrub(X: pd.DataFrame, y: np.ndarray, seed: int, ordered: bool = False) -> Predict:
    """LightGBM behind skrub's `TableVectorizer`."""
    import skrub

    vectorizer = skrub.TableVectorizer(
        low_cardinality=skrub.ToCategorical(),
        high_cardinality=skrub.StringEncoder(random_state=seed),
        datetime=skrub.DatetimeEncoder(add_weekday=True, add_day_of_year=True),
    )
    predict = lightgbm(vectorizer.fit_transform(X), y, seed, ordered)
    return lambda rows: predict(vectorizer.transform(rows))


def catboost(X: pd.DataFrame, y: np.ndarray, seed: int, text: Sequence[str] = ()) -> Predict:
    """It is slow with `text` columns, and then gets fewer and quicker trees."""
    import catboost as cb

    def coded(rows: pd.DataFrame) -> pd.DataFrame:
        for name in rows.select_dtypes("datetime"):
            parts = {f"{name} {part}": getattr(rows[name].dt, part) for part in _CALENDAR}
            rows = rows.assign(**parts, **{name: rows[name].astype("int64")})
        return rows.assign(**{name: rows[name].astype(object).fillna("") for name in _text(X)})

    kind = cb.CatBoostRegressor if _is_number(y) else cb.CatBoostClassifier
    model = kind(thread_count=1, random_seed=seed, verbose=0, allow_writing_files=False)
    if text:
        model.set_params(iterations=300, learning_rate=0.1, rsm=0.2)
    kinds = {"cat_features": [n for n in _text(X) if n not in text], "text_features": list(text)}
    return _predictor(model.fit(coded(X), y, **kinds), coded)


def ebm(X: pd.DataFrame, y: np.ndarray, seed: int) -> Predict:
    from interpret.glassbox import ExplainableBoostingClassifier

    def coded(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.astype(dict.fromkeys(_text(X), object))

    model = ExplainableBoostingClassifier(outer_bags=4, n_jobs=1, random_state=seed)
    return _predictor(model.fit(coded(X), y), coded)


def neural(name: str, X: pd.DataFrame, y: np.ndarray, seed: int, **settings: Any) -> Predict:
    """One of pytabkit's networks, as the mean of five that each stop on a fold of their own.

    They take no missing number, so it becomes the median, with a column that marks it.
    """
    import pytabkit

    medians = X.drop(columns=_text(X)).astype(float).median()
    gaps = [column for column in medians.index if X[column].isna().any()]

    def coded(rows: pd.DataFrame) -> pd.DataFrame:
        marks = rows[gaps].isna().astype(float).add_suffix(" is missing")
        levels = rows[_text(X)].astype(object).fillna("").astype("category")
        return pd.concat([rows[medians.index].astype(float).fillna(medians), marks, levels], axis=1)

    kind = getattr(pytabkit, name + ("_Regressor" if _is_number(y) else "_Classifier"))
    if not _is_number(y):  # They would stop by accuracy, and RealMLP would smooth the labels.
        settings["val_metric_name"] = "cross_entropy"
        settings |= {"use_ls": False} if name == "RealMLP_TD" else {}
    model = kind(device="cpu", n_threads=1, n_cv=5, random_state=seed, verbosity=0, **settings)
    return _predictor(model.fit(coded(X), y), coded)


def _text(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes(exclude=["number", "bool", "datetime"]))


def _is_number(y: np.ndarray) -> bool:
    return y.dtype.kind == "f"


def _predictor(model: Any, coded: Callable[[pd.DataFrame], pd.DataFrame]) -> Predict:
    return lambda rows: getattr(model, "predict_proba", model.predict)(coded(rows))


PEERS = {"LightGBM": lightgbm, "CatBoost": catboost, "EBM": ebm}
NEURAL = {
    "RealMLP": partial(neural, "RealMLP_TD"),
    # At its default width of 512 it takes hours on a CPU.
    "TabM": partial(neural, "TabM_D", num_emb_type="pwl", d_embedding=8, d_block=128, patience=10),
}
_PACKAGES = {"EBM": "interpret", "DiCE": "dice_ml"} | dict.fromkeys(NEURAL, "pytabkit")


def peers(run: Run, *names: str) -> list[str]:
    """Those of `names` that are installed, and that `--peers` allows."""
    wanted = names if run.peers is None else run.peers
    return [
        name for name in names if name in wanted and find_spec(_PACKAGES.get(name, name.lower()))
    ]

"""The words that only the report needs: for models, and for their scores and costs."""

from collections.abc import Iterable

from rbflow.inspection.display.wording import listed, percent

_MODELS = {
    "rbf": "RBF network",
    "svm": "SVM",
    "knn": "KNN",
    "mlp": "MLP",
    "boosting": "gradient boosting",
    "linear": "linear model",
    "softmax": "softmax head",
}
_MEANINGS = {
    "svm": "a support vector machine",
    "knn": "a look-up of the most similar examples",
    "mlp": "an ordinary neural network",
    "boosting": "many small decision trees",
}
_REGRESSORS = {"svm": "SVR", "linear": "ridge regression"}


def model_name(key: str, has_classes: bool = True) -> str:
    return (_MODELS if has_classes else _MODELS | _REGRESSORS).get(key, key)


def glossary(keys: Iterable[str], has_classes: bool) -> str:
    """A sentence on those of the models whose names say little."""
    said = [f"{model_name(k, has_classes)} is {_MEANINGS[k]}" for k in keys if k in _MEANINGS]
    return f"Here, {listed(said, ', and ')}." if said else ""


def size(n_bytes: float | None) -> str:
    if n_bytes is None:
        return ""
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if n_bytes >= scale:
            return f"{n_bytes / scale:.{int(n_bytes < 10 * scale)}f} {unit}"
    return f"{n_bytes:.0f} B"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    for unit, scale, start in (("h", 3600, 7200), ("min", 60, 120), ("s", 1, 1)):
        if seconds >= start:
            return f"{seconds / scale:.{int(seconds < 10 * scale)}f} {unit}"
    return f"{1000 * seconds:.{int(seconds < 0.01)}f} ms"


def score(number: float | None) -> str:
    return "" if number is None else f"{number:.3f}"


def than(cost: float, other: float) -> str:
    """Such as "20% less than"."""
    if other <= 0:
        return "the same as" if cost == other else "more than"
    gap = percent(abs(cost - other) / other, 0)
    return (
        "about the same as" if gap == "0%" else f"{gap} {'less' if cost < other else 'more'} than"
    )

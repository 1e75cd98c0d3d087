"""The chart of each answer that a model gives."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rbflow.inspection.explanations import Explanation, Prototype
from rbflow.views.charts import BLUE, GRAY, ORANGE, Axis, Bar, Bars, Chart, Series
from rbflow.views.report.segments import outcome_text
from rbflow.views.wording import cell, class_color, count, fact, percent

MAX_BARS = 15
_MAX_GROUPS = 40
_UNIT = "log-odds, or the target's units"  # For a frame whose attrs name no "unit".
_METRICS = {"mae": "mean absolute error", "rmse": "RMSE"}


def importances(shares: pd.Series) -> Bars:
    ranked = shares.sort_values(ascending=False, kind="stable")
    bars = [Bar(str(name), s, percent(s, 0)) for name, s in ranked[:MAX_BARS].items()]
    if len(rest := ranked[MAX_BARS:]):
        bars.append(Bar(count(len(rest), "other column"), rest.sum(), percent(rest.sum(), 0), GRAY))
    return Bars("Which columns matter", "share of the importance", bars)


def on_line(table: pd.DataFrame) -> np.ndarray:
    """The rows of an effect that make a curve: not categories, missing values or far codes."""
    apart = table["value"].isna() | table["value"].isin(table.attrs.get("outlying", []))
    ordered = "directions" in table.attrs or "role" not in table.attrs
    return ~apart.to_numpy() & ordered


def effect(table: pd.DataFrame) -> Chart | Bars:
    return effects({"": table}, f"effect ({table.attrs.get('unit', _UNIT)})")


def effects(tables: Mapping[str, pd.DataFrame], label: str, shares: bool = False) -> Chart | Bars:
    """One column's curve for each class. Of categories, the class that they move most is shown."""
    name, first = max(tables.items(), key=lambda item: np.ptp(item[1]["effect"]))
    column, known = str(first.attrs.get("column", "value")), on_line(first)

    def written(value: float) -> str:
        return percent(value, 0) if shares else fact(float(value))

    if known.sum() < 2:
        most = MAX_BARS if shares else _MAX_GROUPS
        sizes = (first["effect"] - first["effect"] @ first["share"]).abs() * first["share"] ** 0.5
        common = first.loc[sizes.nlargest(most).index].sort_values("effect", ascending=False)
        bars = [Bar(cell(r.value), r.effect, written(r.effect)) for r in common.itertuples()]
        note = f"The {len(common)} of {len(first):,} that matter most." * (len(common) < len(first))
        return Bars(
            column,
            f"{label} {name}".strip() + f". {note}" * (bool(note) and not shares),
            bars,
            note,
        )
    x, across = _positions(first["value"][known], column)
    series, notes = [], []
    for code, (name, table) in enumerate(tables.items()):
        key = name if len(tables) > 1 else ""
        series.append(Series(key, x, table["effect"][known].to_numpy(), class_color(code)))
        for row in table[~known].itertuples():
            notes.append(f"{cell(row.value)}: {written(row.effect)} {key}".strip())
            if not key:
                guide = "missing value" if pd.isna(row.value) else cell(row.value)
                series.append(Series(guide, x[[0, -1]], [row.effect] * 2, GRAY, "guide"))
    label = label if len(tables) > 1 else f"{label} {name}".strip()
    up = Axis.around(label, *(one.y for one in series), *[0] * shares, shares=shares)
    note = f"Where it is {', '.join(notes)}." if notes and len(tables) > 1 else ""
    return Chart(column, across, up, series, note)


def _positions(values: pd.Series, label: str) -> tuple[np.ndarray, Axis]:
    if values.dtype.kind in "fiu":
        return values.to_numpy(float), Axis.around(label, values, whole=not (values % 1).any())
    if values.dtype.kind == "M":
        x = (values - values.iloc[0]).dt.total_seconds().to_numpy()
    else:  # Durations, as a clock shows them.
        x = np.arange(len(values), dtype=float)
    plain, some = (
        Axis.around(label, x),
        np.unique(np.searchsorted(x, np.array([0.15, 0.8]) * x[-1])),
    )
    return x, Axis(label, plain.low, plain.high, [(x[i], cell(values.iloc[i])) for i in some])


def contributions(table: pd.DataFrame) -> Bars:
    """The last column is the base."""
    parts, unit = table.iloc[:, :-1], table.attrs.get("unit", _UNIT)
    if len(table) != 1:
        sizes = parts.abs().mean().nlargest(MAX_BARS)
        bars = [Bar(str(name), size, fact(size)) for name, size in sizes.items()]
        return Bars(f"What moves {count(len(table), 'prediction')}", f"mean size ({unit})", bars)
    row = parts.iloc[0].sort_values(key=np.abs, ascending=False)
    bars = [_signed(str(name), value) for name, value in row[:MAX_BARS].items()]
    if len(rest := row[MAX_BARS:]):
        bars.append(_signed(count(len(rest), "other column"), rest.sum()))
    base, total = fact(float(table.iloc[0, -1])), fact(float(table.iloc[0].sum()))
    return Bars(f"From a base of {base} to {total}", f"contribution ({unit})", bars)


def _signed(name: str, value: float) -> Bar:
    return Bar(
        name, value, "+" * bool(value > 0) + fact(float(value)), BLUE if value > 0 else ORANGE
    )


def explanation(why: Explanation) -> Bars:
    bars = []
    for reason in why.reasons + ([why.against] if why.against else []):
        bar = _signed(_named(reason.prototype), reason.share)
        bars.append(bar._replace(text=f"{bar.text}  {outcome_text(reason.prototype)}"))
    rest = why.remainder - (why.against.share if why.against else 0)
    bars.append(_signed("all other prototypes", rest)._replace(color=GRAY))
    if why.confidence is None:
        return Bars(f"Predicted {fact(why.label)}", f"shift from {fact(why.bias)}", bars)
    title = f"“{why.label}” is {percent(why.confidence)} likely"
    return Bars(title, f"log-odds of “{why.label}” over “{why.runner_up}”", bars)


def prototypes(found: Sequence[Prototype]) -> Bars:
    largest = sorted(found, key=lambda one: -one.support)[:MAX_BARS]
    bars = [Bar(_named(one), one.support, outcome_text(one)) for one in largest]
    some = f"The {len(bars)} largest of " * (len(bars) < len(found))
    return Bars(some + count(len(found), "prototype"), "training examples nearest to it", bars)


def _named(prototype: Prototype) -> str:
    trait = f": {prototype.traits[0].text.rpartition(' (')[0]}" if prototype.traits else ""
    return f"{'#' if trait else 'prototype '}{prototype.center}{trait}"


def counterfactual(table: pd.DataFrame) -> Bars:
    bars, empty = [], table.isna().all(axis="columns")
    for row, changes, none in zip(table.index, table.attrs["changes"], empty, strict=True):
        if not changes:
            bars.append(Bar(f"row {row}", 0, "none was found" if none else "no change is needed"))
        for column, (before, after) in (changes or {}).items():
            bar = _signed(f"row {row}: {column}", _relative(before, after))
            bars.append(bar._replace(text=f"{cell(before)} → {cell(after)}"))
    cut = f" (the first {_MAX_GROUPS} changes)" * (len(bars) > _MAX_GROUPS)
    label = "change of a number, as a share of the larger value"
    return Bars(f"What would change the answer{cut}", label, bars[:_MAX_GROUPS])


def _relative(before: Any, after: Any) -> float:
    if not all(isinstance(value, Real) and pd.notna(value) for value in (before, after)):
        return 0.0
    return (float(after) - float(before)) / (max(abs(before), abs(after)) or 1)


def drift(table: pd.DataFrame) -> Bars:
    parts = table.dropna(subset="size").sort_values(["drifted", "size"], ascending=False)
    found = [(str(name), row) for name, row in parts[:MAX_BARS].iterrows()]
    found += [("mix of prototypes", table.attrs["prototypes"]), ("novelty", table.attrs["novel"])]
    bars = [
        Bar(name, max(row["size"], 0), *(("changed", ORANGE) if row["drifted"] else ("", GRAY)))
        for name, row in found
    ]
    title = "The data has changed" if table.attrs["drifted"] else "The data has not changed"
    return Bars(title, "share of the inputs that moved", bars)


def group_scores(table: pd.DataFrame) -> Bars:
    """The table's first metric, so a filtered table shows another."""
    if table.empty:
        return Bars("Scores by group", "", [], "The table is empty.")
    metric, label = table.iloc[0][["metric", "label"]]
    own = table[(table["metric"] == metric) & (table["label"].map(str) == str(label))]
    name = _METRICS.get(metric, metric.replace("_", " ")) + f" of “{label}”" * pd.notna(label)
    bars = [_interval(f"{row.column}: {row.value}", row) for row in own[:_MAX_GROUPS].itertuples()]
    overall = f"{name}, with 95% intervals; {fact(float(own['overall'].iloc[0]))} overall"
    return Bars("Scores by group", overall, bars)


def weak_segments(table: pd.DataFrame) -> Bars:
    bars = [_interval(row.segment, row) for row in table.itertuples()]
    names = [_METRICS.get(metric, "error rate") for metric in table["metric"][:1]]
    label = "".join(f"{name}, with 95% intervals" for name in names)
    return Bars("Where the model is weakest", label, bars, "No segment is clearly worse.")


def _interval(name: str, row: Any) -> Bar:
    text = f"{fact(float(row.score))} on {count(row.rows, 'row')}"
    text += f", others {fact(float(row.rest))}" if hasattr(row, "rest") else ""
    return Bar(name, row.score, text, ends=(row.low, row.high))

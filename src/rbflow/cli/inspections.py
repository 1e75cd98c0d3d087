"""Importances, effects, drift and the like: on the terminal, and as a table, a plot or a page."""

from collections.abc import Iterable, Sequence
from itertools import starmap
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from rbflow.atomic import atomic_file
from rbflow.cli.sources import Batch, Chosen
from rbflow.cli.spreadsheet import write_csv
from rbflow.cli.terminal import aligned
from rbflow.data.tables.cells import as_text
from rbflow.findings import collected, report
from rbflow.inspection import answers, display
from rbflow.inspection.display import cell
from rbflow.inspection.prototypes import Prototype
from rbflow.model.fitted import Model
from rbflow.views.wording import printable

_SHOWN = 40
_BAR = 24


def importances(found: pd.Series, out: Path | None) -> None:
    ranked = found.sort_values(ascending=False, kind="stable")
    rows = zip(ranked.index, map("{:.1%}".format, ranked), _bars(ranked), strict=True)
    _table(["column", "importance", ""], rows)
    _save(found, ranked.reset_index(), out)


def effect(found: pd.DataFrame, out: Path | None) -> None:
    column = found.attrs["column"]
    _say(f"The effect of {column} on {found.attrs['unit']}, beside the average row")
    effects = [f"{'+' * (value > 0)}{cell(float(f'{value:.3g}'))}" for value in found["effect"]]
    rows = zip(map(cell, found["value"].tolist()), effects, _bars(found["effect"]), strict=True)
    _table([column, "effect", ""], rows, most=200)
    _save(found, found, out)


def contributions(
    model: Model, batches: Iterable[Batch], label: str | None, out: Path | None
) -> None:
    checks, unit = model.input_checks(), set()

    def split(inputs: Any, ids: pd.DataFrame) -> pd.DataFrame:
        encoded = model.encode(inputs, checks)
        with collected() as found:
            parts = answers.contributions(model, inputs, label)
        own = model.input_checks()  # Its findings are made once, for the whole file.
        own.add(encoded)
        report(*(finding for finding in found if finding not in own.findings()))
        unit.add(parts.attrs["unit"])
        about = ids.rename(columns=lambda name: f"input_{name}" if name in parts else name)
        if label is None and model.task.n_outputs > 2:
            chosen = model.choose(model.outputs(encoded.features))
            about["explained_class"] = model.task.decode(chosen)
        return pd.concat([about, parts], axis="columns")

    write_csv(starmap(split, batches), out, 10)
    report(*checks.findings())
    typer.echo(printable(f"A row sums to {unit.pop()}."), err=True)


def counterfactuals(
    model: Model, chosen: Chosen, found: pd.DataFrame, to: str, out: Path | None
) -> None:
    table, names = chosen
    with collected():
        before, after = model.predict(table).tolist(), model.predict(found).tolist()
    reached = found.notna().any(axis=1)
    for name, was, now, changes, any_ in zip(
        names, before, after, found.attrs["changes"], reached, strict=True
    ):
        if steps := " and ".join(
            f"{column} from {as_text(old) or 'missing'} to {as_text(new)}"
            for column, (old, new) in changes.items()
        ):
            _say(f"{name} goes from {cell(was)} to {cell(now)} if you change {steps}.")
        elif any_:
            _say(f"{name} is at {cell(was)} already.")
        else:
            _say(f"{name} stays at {cell(was)}: no possible change was found that reaches {to}.")
    _save(found, found.rename_axis("row" if "row" not in found else "file_row").reset_index(), out)


def prototypes(found: list[Prototype], out: Path | None) -> None:
    rows = [
        (p.center, p.label, p.support, display.outcome(p), "; ".join(t.text for t in p.traits))
        for p in sorted(found, key=lambda prototype: -prototype.support)
    ]
    header = ["prototype", "own target", "examples", "how they turned out", "what sets them apart"]
    _table(header, ([cell(value) for value in row] for row in rows))
    _save(found, pd.DataFrame(rows, columns=header), out)


def groups(scores: pd.DataFrame | None, weak: pd.DataFrame, out: Path | None) -> None:
    def score(row: Any, name: str = "score") -> str:
        value, amount = getattr(row, name), row.metric in ("mae", "rmse", "bias")
        return cell(value) if amount or pd.isna(value) else f"{value:.1%}"

    def metric(row: Any) -> str:
        return row.metric.replace("_", " ") + ("" if row.label is None else f" of {row.label}")

    def interval(row: Any) -> str:
        return f"{score(row)} ({score(row, 'low')} to {score(row, 'high')})"

    for column, some in () if scores is None else scores.groupby("column", sort=False):
        rows = (
            (r.value, f"{r.rows:,}", metric(r), interval(r), score(r, "overall"))
            for r in some.dropna(subset="score").itertuples()
        )
        _table([str(column), "rows", "measure", "score (95% interval)", "all rows"], rows, most=300)
        _say("")
    if weak.empty:
        _say("No segment has more error than the rest, beyond what chance would give.")
    else:
        measure = {"mae": "mean error", "error_rate": "error rate"}[weak["metric"].iloc[0]]
        rows_ = (
            (r.segment, f"{r.rows:,}", interval(r), score(r, "rest")) for r in weak.itertuples()
        )
        _table(["weakest segments", "rows", f"{measure} (95% interval)", "the rest"], rows_)
    _save(answer := weak if scores is None else scores, answer, out)


def drift(model: Model, found: pd.DataFrame, name: str, out: Path | None) -> None:
    whole = {"The mix of prototypes": found.attrs["prototypes"], "Novelty": found.attrs["novel"]}
    size = f"{name} ({found.attrs['rows']:,} {model.encoder.noun}s)"
    verdict = "has drifted" if found.attrs["drifted"] else "shows no drift"
    _say(f"{size} {verdict} from the training data.")
    changes = found[found["drifted"]].sort_values("size", ascending=False)["change"].to_dict()
    overall = {what: test["change"] for what, test in whole.items() if test["drifted"]}
    for what, change in *changes.items(), *overall.items():
        _say(f"  {what}: {change}")
    if out and out.suffix.lower() == ".html":
        from rbflow.views.report.drift_page import write_drift_page

        write_drift_page(model, found, out, name)
    else:
        _save(found, found.reset_index(), out)


def _bars(values: pd.Series) -> list[str]:
    lengths = (_BAR * values / (values.abs().max() or 1)).round().astype(int)
    positive = "+" if (values < 0).any() else "#"
    return [positive * n if n > 0 else "-" * -n for n in lengths]


def _table(header: list[str], rows: Iterable[Sequence[Any]], most: int = _SHOWN) -> None:
    rows = list(rows)
    print(*aligned([header, *rows[:most]], indent=""), sep="\n")
    if more := len(rows[most:]):
        _say(f"--out FILE.csv has these and {more:,} more.")


def _say(line: str) -> None:
    print(printable(line))


def _save(answer: Any, table: pd.DataFrame, out: Path | None) -> None:
    if out and out.suffix.lower() == ".csv":
        write_csv([table], out, 12)
    elif out:
        from rbflow.views.plotting import plot

        with atomic_file(out) as scratch:
            plot(answer).figure.savefig(scratch, bbox_inches="tight")  # type: ignore[union-attr]

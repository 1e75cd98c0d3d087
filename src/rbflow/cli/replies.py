"""The answers to `questions`: on the terminal, and as a table, a plot or a page."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from rbflow.atomic import atomic_file
from rbflow.cli.sources import Batch
from rbflow.cli.spreadsheet import write_csv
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
    bars = _bars(ranked)
    _table(
        ["column", "importance", ""],
        zip(ranked.index, map("{:.1%}".format, ranked), bars, strict=True),
    )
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
    oddities, unit = model.tally(), set()

    def split(batch: Batch) -> pd.DataFrame:
        encoded = model.encode(batch.inputs, oddities)
        with collected() as found:
            parts = answers.contributions(model, batch.inputs, label)
        own = model.tally()  # Its findings are made once, for the whole file.
        own.add(encoded)
        report(*(finding for finding in found if finding not in own.findings()))
        unit.add(parts.attrs["unit"])
        about = batch.ids.rename(columns=lambda name: f"input_{name}" if name in parts else name)
        if label is None and model.task.n_outputs > 2:
            about["explained_class"] = model.task.decode(
                model.choose(model.outputs(encoded.features))
            )
        return pd.concat([about, parts], axis="columns")

    write_csv(map(split, batches), out, 10)
    report(*oddities.findings())
    typer.echo(printable(f"A row sums to {unit.pop()}."), err=True)
    _wrote(out)


def counterfactuals(
    model: Model,
    table: pd.DataFrame,
    found: pd.DataFrame,
    names: Sequence[str],
    to: str,
    out: Path | None,
) -> None:
    with collected():
        before, after = model.predict(table).tolist(), model.predict(found).tolist()
    reached = found.notna().any(axis=1)
    for name, was, now, changes, any_ in zip(
        names, before, after, found.attrs["changes"], reached, strict=True
    ):
        moves = [
            f"{c} from {as_text(old) or 'missing'} to {as_text(new)}"
            for c, (old, new) in changes.items()
        ]
        if moves:
            _say(
                f"{name} goes from {cell(was)} to {cell(now)} if you change {' and '.join(moves)}."
            )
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
        value = getattr(row, name)
        return (
            f"{value:.1%}"
            if row.metric not in ("mae", "rmse", "bias") and value == value
            else cell(value)
        )

    def interval(row: Any) -> str:
        return f"{score(row)} ({score(row, 'low')} to {score(row, 'high')})"

    for column, some in () if scores is None else scores.groupby("column", sort=False):
        rows = (
            (
                r.value,
                f"{r.rows:,}",
                r.metric.replace("_", " ") + ("" if r.label is None else f" of {r.label}"),
                interval(r),
                score(r, "overall"),
            )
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
    if found.attrs["drifted"]:
        _say(f"{size} has drifted from the training data.")
    else:
        _say(f"{size} shows no drift from the training data.")
    changes = found[found["drifted"]].sort_values("size", ascending=False)["change"].to_dict()
    for what, change in [
        *changes.items(),
        *((k, v["change"]) for k, v in whole.items() if v["drifted"]),
    ]:
        _say(f"  {what}: {change}")
    if out and out.suffix.lower() == ".html":
        from rbflow.views.report.drift_page import write_drift_page

        write_drift_page(model, found, out, name)
        _wrote(out)
    else:
        _save(found, found.reset_index(), out)


def _bars(values: pd.Series) -> list[str]:
    lengths = (_BAR * values / (values.abs().max() or 1)).round().astype(int)
    return (
        ["+" * n if n > 0 else "-" * -n for n in lengths]
        if (values < 0).any()
        else ["#" * n for n in lengths]
    )


def _table(header: list[str], rows: Iterable[Sequence[Any]], most: int = _SHOWN) -> None:
    lines = [header, *([str(value) for value in row] for row in rows)]
    shown = lines[: most + 1]
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    for line in shown:
        _say("  ".join(map(str.ljust, line, widths)).rstrip())
    if more := len(lines) - len(shown):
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
    _wrote(out)


def _wrote(out: Path | None) -> None:
    if out:
        typer.echo(f"Wrote {out}.", err=True)

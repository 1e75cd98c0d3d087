"""A comparison of two models in words, which the terminal and the page lay out alike."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rbflow.comparison.models import COVERAGE, LEAST_ROWS, Comparison, Difference
from rbflow.comparison.scorers import evidence
from rbflow.inspection.display.answer import Answer
from rbflow.inspection.display.charts import Bar, Bars
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.tables import Table
from rbflow.inspection.display.wording import count, listed, percent, rough, shorten

LISTED = 8
_SCORES = {
    "accuracy": ("accuracy", percent),
    "roc_auc": ("ROC AUC", rough),
    "log_loss": ("log loss", rough),
    "cost": ("cost", rough),
    "rmse": ("RMSE", rough),
    "mae": ("mean absolute error", rough),
    "r2": ("R²", rough),
}


class Section(NamedTuple):
    title: str
    sentence: str
    table: Table
    chart: Bars | None = None


@dataclass(frozen=True)
class Verdict(Answer):
    """With `every_segment`, those that do not clearly differ are listed too."""

    found: Comparison
    every_segment: bool = False

    @property
    def headline(self) -> str:
        how = {1: "better", 0: "not clearly better", -1: "worse"}[self.found.overall.verdict()]
        return f"The new model is {how}."

    @property
    def summary(self) -> str:
        found, own = self.found, self.found.overall
        side = "lower" if own.gain >= 0 else "higher"
        return (
            f"Its {found.measure.name} is {rough(own.new)} against {rough(own.old)} on "
            f"{count(own.rows, self._noun)}, which is {rough(abs(own.gain))} {side}. The gain's "
            f"95% interval is {rough(own.low)} to {rough(own.high)} ({evidence(own.p_value)})."
        )

    @property
    def method(self) -> str:
        units, sentences = self.found.scorer.units, []
        if left_out := self.found.left_out.items():
            parts = [f"{count(rows, self._noun)} {reason}" for reason, rows in left_out]
            sentences.append(f"Left out {listed(parts)}.")
        if units is not None:
            sentences.append(
                f"The interval rests on {units.max() + 1:,} groups or stretches of time, since the "
                "rows of one are alike."
            )
        return " ".join(sentences) or f"No {self._noun} was left out."

    @property
    def sections(self) -> list[Section]:
        return [self._scores(), self._segments(), self._changes()]

    def text(self) -> list[str | Table]:
        parts: list[str | Table] = [f"{self.headline} {self.summary}", self.method]
        for _, sentence, table, _ in self.sections:
            parts += ["", sentence, table] if sentence else [table]
        return parts

    def frame(self) -> pd.DataFrame:
        rows = [("", "", self.found.overall), *self.found.by_segment]
        return pd.DataFrame({"column": c, "value": v, **own._asdict()} for c, v, own in rows)

    def chart(self) -> Bars:
        """Every segment's gain, whether it is clear or not."""
        bars = [
            Bar.signed(f"{column}: {value}", own.gain, rough(own.gain))
            for column, value, own in self.found.by_segment[:60]
        ]
        label = f"The old model's {self.found.measure.name} less the new one's"
        return Bars("The gain in each segment", label, bars, "A bar alone may be noise.")

    @property
    def _noun(self) -> str:
        return self.found.model.encoder.noun

    def _scores(self) -> Section:
        found, rows = self.found, dict[str, list[str]]()
        rows[found.measure.name] = [rough(found.overall.old), rough(found.overall.new)]
        for key, (name, written) in _SCORES.items():
            if None not in (both := [scores.get(key) for scores in found.scores]):
                rows[name] = list(map(written, both))  # type: ignore[call-overload]
        kind, size = ("sets", "size") if found.scorer.labels else ("intervals", "width")
        sides = found.old, found.new
        rows[f"coverage of {COVERAGE:.0%} {kind}"] = [percent(s.covered) or "none" for s in sides]
        rows[f"their mean {size}"] = ["none" if s.size is None else rough(s.size) for s in sides]
        return Section("Scores", "", Table(("", "old", "new"), [(n, *r) for n, r in rows.items()]))

    def _segments(self) -> Section:
        segments, name = self.found.by_segment, self.found.measure.name
        verdicts = [own.verdict(len(segments)) for _, _, own in segments]

        def line(column: str, value: str, own: Difference, verdict: int) -> tuple[str, ...]:
            gain = f"{rough(own.gain)} ({rough(own.low)} to {rough(own.high)})"
            scores = f"{own.rows:,}", rough(own.old), rough(own.new), gain
            return shorten(f"{column}: {value}", 60), *scores, ("", "better", "worse")[verdict]

        pairs = list(zip(segments, verdicts, strict=True))
        if not self.every_segment:
            pairs = sorted((p for p in pairs if p[1]), key=lambda p: (p[1], -abs(p[0][2].gain)))
            pairs = pairs[: max(LISTED, verdicts.count(-1))]
        rows = [line(*segment, verdict) for segment, verdict in pairs]
        header = "segment", f"{self._noun}s", f"old {name}", "new", "gain (95% interval)", ""
        sentence = (
            f"Of {count(len(segments), 'segment')}, the new model is clearly better in "
            f"{verdicts.count(1) or 'none'} and clearly worse in {verdicts.count(-1) or 'none'}."
            if segments
            else f"No segment has the {LEAST_ROWS} {self._noun}s that a score of its own needs."
        )
        chart = self.chart() if segments else None
        return Section("Who is better or worse off", sentence, _table(header, rows), chart)

    def _changes(self) -> Section:
        found, y = self.found, self.found.scorer.y
        old, new = found.old.predictions.predicted, found.new.predictions.predicted
        if not (labels := found.scorer.labels):
            moves, amount = np.abs(new - old), Subject.of(found.model).amount
            largest = np.argsort(-moves, kind="stable")[: min(5, np.count_nonzero(moves))]
            rows = [(str(found.names[i]), amount(old[i]), amount(new[i])) for i in largest]
            closer = percent(float(np.mean(np.abs(new - y) < np.abs(old - y))), 0)
            sentence = (
                f"Half of the predictions move by over {amount(np.median(moves))}, and {closer} "
                "come closer to the truth." + " These move most." * bool(rows)
            )
            table = _table((self._noun, "old", "new"), rows)
            return Section("Predictions that change", sentence, table)
        changed = old != new
        facts = {"old": old, "new": new, "mended": new == y, "broken": old == y, "at": found.names}
        kinds = pd.DataFrame(facts)[changed].groupby(["old", "new"])
        lines = [
            (
                *(shorten(labels[code], 40) for code in pair),
                *(f"{n:,}" for n in (len(own), own["mended"].sum(), own["broken"].sum())),
                shorten(own["at"].iloc[0], 40),
            )
            for pair, own in sorted(kinds, key=lambda kind: -len(kind[1]))[:LISTED]
        ]
        sentence = (
            f"The answer changes for {count(int(changed.sum()), self._noun)} "
            f"({percent(float(changed.mean()))}): {(new == y)[changed].sum():,} from wrong to "
            f"right, and {(old == y)[changed].sum():,} from right to wrong."
        )
        header = (
            "old answer",
            "new answer",
            f"{self._noun}s",
            "now right",
            "now wrong",
            "the first of them",
        )
        return Section("Decisions that change", sentence, _table(header, lines))


def _table(header: tuple[str, ...], rows: list[Any]) -> Table:
    return Table(header if rows else (), rows, len(rows))

"""A scored file: its drift, and its first predictions in words."""

import pandas as pd

from rbflow.inspection.breakdown import COVERAGE
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.wording import confidence, count, percent, shorten
from rbflow.inspection.drift.findings import Drift
from rbflow.views.app.catalogue import Json


def summary(subject: Subject, shift: Drift, head: pd.DataFrame) -> Json:
    """`head` has the first rows of the predictions' file, as text. Its first column names them."""
    novel = round(shift.novel["now"] * shift.rows)
    shown, legend = [(head.columns[0], head.iloc[:, 0].tolist())], []
    if subject.classes:
        chances = [confidence(float(p), 0) for p in head["confidence"]]
        shown += [("Prediction", head["label"].tolist()), ("How likely", chances)]
    else:
        shown.append(("Prediction", list(map(subject.amount, head["prediction"]))))
    if {"low", "high"} <= set(head.columns[1:]):
        ends = head[["low", "high"]].map(subject.amount)
        shown.append(("Likely between", (ends["low"] + " and " + ends["high"]).tolist()))
        legend.append(f"About {percent(COVERAGE, 0)} of the true values lie in their range.")
    shown.append(("Unusual", ["yes" if flag == "True" else "no" for flag in head["is_novel"]]))
    if "reason_1" in head:
        way = f"raises {subject.target}"
        if subject.classes:
            way = f"counts toward {subject.named(subject.classes[subject.positive])}"
        shown.append((f"What most {way}", [_reasons(row) for _, row in head.iterrows()]))
        legend.append("The download has each reason with its value and its amount.")
    return {
        "sentence": f"Scored {count(shift.rows, subject.noun)}, of which {novel:,} "
        f"{'is' if novel == 1 else 'are'} unlike the training data.",
        "drifted": shift.drifted,
        "drift": shift.sentence(),
        "shifts": [[one.name, one.change] for one in shift.findings if one.drifted],
        "header": [name for name, _ in shown],
        "rows": list(zip(*(cells for _, cells in shown), strict=True)),
        "legend": " ".join(legend),
    }


def _reasons(row: pd.Series) -> str:
    pairs = zip(row.filter(regex=r"^reason_\d$"), row.filter(regex=r"^value_\d$"), strict=True)
    return "; ".join(f"{name}: {shorten(value or 'missing', 30)}" for name, value in pairs if name)

"""A scored file: its drift, and its first predictions in words."""

import pandas as pd

from rbflow.inspection.breakdown import COVERAGE
from rbflow.inspection.display.subject import Subject
from rbflow.inspection.display.wording import confidence, count, percent
from rbflow.inspection.drift.findings import Drift
from rbflow.views.app.catalogue import Json


def summary(subject: Subject, shift: Drift, head: pd.DataFrame, reasons: list[str]) -> Json:
    """`head` has the first rows of the predictions' file, as text. Its first column names them.

    `reasons` has those rows' own, if they have columns.
    """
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
        share = percent(COVERAGE, 0)
        legend.append(
            f"For rows like the training data, about {share} of the true values lie in their range."
            + " This file has drifted, so far fewer may." * bool(shift.drifted)
            + " For an unusual row, do not rely on the range." * bool(novel)
        )
    shown.append(("Unusual", ["yes" if flag == "True" else "no" for flag in head["is_novel"]]))
    if reasons and subject.classes:
        shown.append(("Reasons for this prediction", reasons))
        named = subject.named(subject.classes[subject.positive])
        legend.append(
            f"The download has other reasons: what counts toward {named} in every row, whatever "
            "its prediction."
        )
    elif reasons:
        shown.append(("What most raises or lowers it", reasons))
        legend.append(f"The download's reasons are only those that raise {subject.target}.")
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

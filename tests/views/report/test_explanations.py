import re

import numpy as np
import pandas as pd
import pytest

from rbflow.inspection.display.wording import cell
from rbflow.inspection.drift import drift
from rbflow.inspection.explainer import Explainer
from rbflow.views import terminal
from rbflow.views.report.render import write_page

ROWS = pd.DataFrame({"debt": [75.25, 30.5], "job": ["$casual$", "fixed"], "noise": 40})
NAMES = ["Client a/b/7", "Client 8"]


def explained(estimator, rows=ROWS, names=NAMES, **rules):
    return [why.answer for why in Explainer(estimator.model_).explain(rows, 3, names, **rules)]


def test_an_explanation_opens_with_one_plain_sentence(lender, tmp_path, show):
    cases, chance = explained(lender), lender.predict_proba(ROWS)[0, 1]

    write_page("explanations", tmp_path / "why.html", title="<b>", answers=cases, examples=True)

    card = show(tmp_path / "why.html", 390, details=False).locator(".case").first
    assert cases[0].sentence.startswith(
        f"For Client a/b/7, the model predicts that Defaulted is “1” ({chance:.0%} likely), "
        "mainly because debt is 75.25"
    )
    assert card.inner_text().splitlines()[0] == cases[0].sentence
    assert terminal.text(cases[0]).splitlines()[0] == cases[0].sentence
    assert not re.search("(?i)log.odds|bias|novelty", card.inner_text())


def test_signs_mean_the_same_on_every_card_and_the_parts_add_up(lender):
    risky, safe = explained(lender)

    parts, chances = lender.contributions(ROWS, label=1), lender.predict_proba(ROWS)[:, 1]
    assert risky.waterfall.columns[0].effect > 0 > safe.waterfall.columns[0].effect
    for row, case in enumerate([risky, safe]):
        assert case.waterfall.end == pytest.approx(chances[row])
        assert case.waterfall.rest == pytest.approx(0, abs=1e-9)
        assert float(case.share(case.why.lead)) == pytest.approx(parts.iloc[row].sum(), abs=0.006)
        ratios = [one.effect / parts[one.column][row] for one in case.waterfall.columns]
        assert np.ptp(ratios) < 1e-9


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"threshold": 1e-4, "positive": "1"}, "is “1” .* which is enough at this threshold"),
        ({"costs": {1: 1e4}}, "is “1” .* which is enough at these costs"),
        ({"label": 1}, "chance that Defaulted is “1” is .* below that of a typical row, mainly"),
    ],
)
def test_the_sentence_follows_the_rule_that_chose_the_class(lender, rules, words):
    [case] = explained(lender, ROWS[1:], NAMES[1:], **rules)

    assert re.search(words, case.sentence)
    assert ("because debt" in case.sentence) == ("label" in rules)


def test_a_number_is_rounded_as_its_column_is(assessor):
    _, case = explained(assessor)

    number, (low, high) = assessor.predict(ROWS)[1], assessor.predict_interval(ROWS)[1]
    assert case.sentence.startswith(
        f"For Client 8, the model predicts that risk is {number:.1f} (90% likely between "
        f"{low:.1f} and {high:.1f}), below that of a typical row, mainly because debt is 30.5"
    )
    assert [cell(v) for v in (-93.619754, np.float32(0.1), 129.0)] == ["-93.619754", "0.1", "129"]


def test_the_drift_page_names_what_changed_and_nothing_else(lender, loans, tmp_path, show):
    new, file = loans[700:], tmp_path / "drift.html"
    about = {"title": "new.csv", "explainer": Explainer(lender.model_)}

    write_page("drift", file, drift=drift(lender.model_, [new]), **about)
    assert "no change" in show(file, 390).inner_text("h1")

    later = new.assign(job=new["job"].mask(new.index % 2 == 0, "<u>none"))
    write_page("drift", file, drift=drift(lender.model_, [later]), **about)
    page = show(file, 390)
    assert page.inner_text("h1").startswith("The 700 new rows differ from the training data in job")
    assert "debt" not in page.inner_text("h1")
    assert "<u>none" in page.inner_text("main")

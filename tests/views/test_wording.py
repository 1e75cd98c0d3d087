"""An explanation says only what is true, in words that a newcomer can read."""

import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFClassifier, RBFRegressor
from rbflow.cli import main
from rbflow.data.target_units import target_unit
from rbflow.inspection import listings
from rbflow.inspection.counterfactuals.changes import find_changes
from rbflow.inspection.display.charts import DOWN, UP
from rbflow.inspection.display.notebook import html
from rbflow.inspection.display.tables import Table
from rbflow.inspection.effects import effect, shown_effect
from rbflow.inspection.examples import ExampleIndex
from rbflow.inspection.explainer import Explainer
from rbflow.inspection.flags import Flags, member
from rbflow.inspection.importance import importances
from rbflow.views import terminal
from rbflow.views.report.render import _environment, write_page
from rbflow.views.report.sections.examples import all_prototypes

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

MAKES, BODIES = ("Buick", "Chevy", "Saab"), ("body_coupe", "body_wagon")
QUICK = {"recipe": "exemplar", "epochs": 30, "n_folds": 2, "random_state": 0}


def draw_cars(n=400):
    """A Saab costs more, and its price is far less sure. The sets' columns are not neighbours."""
    rng = np.random.default_rng(0)
    make, coupe = rng.choice(MAKES, n, p=[0.25, 0.5, 0.25]), rng.random(n) < 0.4
    X = pd.DataFrame({"CarID": rng.permutation(n) + 7000, "Buick": 1 * (make == "Buick")})
    X = X.assign(body_coupe=coupe, Leather=rng.integers(0, 2, n), Chevy=1 * (make == "Chevy"))
    X = X.assign(Miles=rng.integers(0, 50, n), body_wagon=~coupe, Saab=1 * (make == "Saab"))
    price = 20_000 + 8000 * X["Saab"] + 4000 * X["Leather"] - 200 * X["Miles"] + 1000 * coupe
    return X, (price + rng.normal(size=n) * (300 + 3000 * X["Saab"])).round().rename("Price")


CARS, PRICES = draw_cars()
SAAB = CARS.query("Saab == 1 and Leather == 0 and Miles > 45")[:1]
BUICK = CARS.query("Buick == 1")[:1]


@pytest.fixture(scope="module")
def dealer():
    return RBFRegressor(16, **QUICK).fit(CARS, PRICES)


@pytest.fixture
def views(tmp_path):
    """A function from an answer to the words of the terminal, a notebook and a page."""

    def views(answer):
        write_page("explanations", tmp_path / "a.html", title="", answers=[answer], examples=True)
        pages = answer._repr_html_(), (tmp_path / "a.html").read_text("utf-8")
        plain = [unescape(re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", page)) for page in pages]
        return [" ".join(text.split()) for text in (terminal.text(answer), *plain)]

    return views


def test_a_one_hot_set_is_one_category_whose_bar_is_the_sum_of_its_columns(dealer, views):
    [why], parts = dealer.explain(BUICK), dealer.contributions(BUICK).iloc[0]
    bars = {part.clause: part.effect for part in why.answer.waterfall.columns}

    assert Flags(dealer.model_).sets == [MAKES, BODIES]
    assert list(parts.index) == [*CARS, "base"]
    assert bars["it is Buick"] == pytest.approx(parts[list(MAKES)].sum())
    body = "coupe" if BUICK["body_coupe"].item() else "wagon"
    assert bars[f"body is {body}"] == pytest.approx(parts[list(BODIES)].sum())
    for shown in views(why.answer):
        assert re.search("Leather (is )?(yes|no)", shown)
        assert not re.search(r"(Chevy|Saab|Leather) (is )?[01]\b", shown)


def test_a_one_hot_set_has_one_importance_and_one_effect(dealer):
    found, title = importances(dealer.model_), " / ".join(MAKES)
    assert {bar.name for bar in found.chart().bars} == {title, "body", "Leather", "Miles", "CarID"}
    own = found.frame().set_index("column")["importance"]
    assert found.ranked[title] == pytest.approx(own[list(MAKES)].sum())

    table = shown_effect(dealer.model_, "Chevy").table.set_index("value")
    prices = [dealer.predict(CARS.assign(**{m: 1 * (m == on) for m in MAKES})) for on in MAKES]
    assert table["share"].to_dict() == pytest.approx(CARS[list(MAKES)].mean().to_dict())
    means = np.mean(prices, axis=1)
    assert table["effect"].tolist() == pytest.approx(means - means @ table["share"], abs=300)
    assert shown_effect(dealer.model_, "body").high_where == "body is coupe"


def test_a_change_of_a_flag_is_from_no_to_yes(dealer):
    found = find_changes(dealer.model_, SAAB, dealer.predict(SAAB)[0] + 1000, "Leather")
    assert found.text()[0].endswith("if you change Leather from no to yes.")
    assert found.frame()["Leather"].tolist() == [1]


def test_a_row_that_breaks_a_set_is_told_by_its_columns(dealer):
    [why] = dealer.explain(BUICK.assign(Saab=1))
    clauses = {part.clause for part in why.answer.waterfall.columns}
    assert {"Buick is yes", "Saab is yes", "Chevy is no"} <= clauses


def test_without_examples_only_a_true_set_is_found():
    """Two balanced flags have shares that sum to one, as those of a set do."""
    X = pd.get_dummies(pd.Series([*"abc"] * 40), "kind", dtype=int)
    X = X.assign(hot=np.arange(120) % 2, wet=np.arange(120) // 2 % 2)
    model = RBFRegressor(12, **QUICK | {"epochs": 2}).fit(X, X @ np.arange(5.0)).model_
    for one in model, model.without_examples():
        assert Flags(one).sets == [("kind_a", "kind_b", "kind_c")]


@pytest.mark.parametrize(
    ("columns", "clause"),
    [
        (("fuel type=gas oil", "fuel type=petrol"), "fuel type is gas oil"),
        (("Saab", "Saturn"), "it is Saab"),
        (("is_new", "is_used"), "it is new"),
    ],
)
def test_a_set_is_named_by_the_words_that_its_columns_share(columns, clause):
    assert member(columns, columns[0]).clause == clause


def test_charts_and_lists_say_yes_and_no_while_their_frames_keep_the_numbers(dealer):
    leather, miles = (effect(dealer.model_, name) for name in ("Leather", "Miles"))
    [near] = listings.similar(ExampleIndex(dealer.model_), SAAB, ["it"], 1)

    assert [(bar.name, bar.color) for bar in leather.chart().bars] == [("yes", UP), ("no", DOWN)]
    assert leather.high_where == "Leather is yes" and "Purple raises" in leather.chart().note
    assert leather.frame()["value"].tolist() == [0, 1]
    assert not replace(miles, table=pd.DataFrame({"value": [0, 1], "share": 0.02})).is_flag
    assert "yes" in terminal.text(near) and near.frame()["Saab"].dtype == np.int64


def test_the_sentence_names_the_largest_reasons_on_either_side(dealer):
    found = [why.answer for why in dealer.explain(CARS[:20])]
    for answer in found:
        bars, rise = answer.waterfall.columns, answer.waterfall.end - answer.waterfall.start
        because, _, although = answer.sentence.partition("although")
        for part in (one for one in bars[:3] if abs(one.effect) > abs(bars[0].effect) / 5):
            assert part.clause in (because if part.effect * rise > 0 else although)
    assert any("although" in answer.sentence for answer in found)


def test_reasons_that_are_a_small_part_of_the_whole_are_not_called_main(dealer):
    answer = dealer.explain(BUICK)[0].answer
    many = answer.waterfall._replace(gross=9 * answer.waterfall.gross)
    assert "mainly" in answer.sentence and "partly" in replace(answer, waterfall=many).sentence


def test_a_bar_is_explained_and_stands_beside_what_a_change_would_do(dealer, lender, loans, views):
    answer = dealer.explain(SAAB)[0].answer
    parts = {part.column: part for part in answer.waterfall.columns}
    miles, coupe = parts["Miles"].alternative.value, SAAB["body_coupe"].item()
    changes = {
        "Buick / Chevy / Saab": {"Saab": 0, "Chevy": 1},
        "body": {"body_coupe": not coupe, "body_wagon": coupe},
        "Leather": {"Leather": 1},
        "Miles": {"Miles": miles},
    }

    assert miles == pytest.approx(CARS["Miles"].quantile(0.25), abs=3)
    for name, change in changes.items():
        [expected] = dealer.predict(SAAB.assign(**change))
        assert parts[name].alternative.answer == pytest.approx(expected)
    for shown in views(answer):
        assert "not what changing that value would do" in shown
        assert f"if yes: {parts['Leather'].alternative.answer:,.0f}" in shown
    row = loans[:1].assign(debt=np.nan)
    for part in lender.explain(row)[0].answer.waterfall.columns:
        chances = lender.predict_proba(row.assign(**{part.column: part.alternative.value}))
        assert part.alternative.answer == pytest.approx(chances[0, 1], abs=1e-5)


def test_an_interval_is_put_down_to_the_value_that_makes_the_errors_large(dealer, views):
    sizes = np.diff(dealer.predict_interval(pd.concat([SAAB, CARS])))[:, 0]
    buicks = CARS.iloc[sizes[1:].argsort()].query("Buick == 1")
    wide, narrow = (
        dealer.explain(row)[0].answer for row in (SAAB, buicks.iloc[[len(buicks) // 2]])
    )

    assert wide.width.usual == pytest.approx(np.median(sizes[1:]), rel=0.15)
    assert "Saab" not in narrow.spread and "wider" not in narrow.spread
    for shown in views(wide):
        assert f"The range spans {sizes[0]:,.0f}, wider than the usual" in shown
        assert "errors tend to be larger where it is Saab" in shown


def test_a_card_has_one_starting_point_and_names_a_trend_and_an_exposure(dealer, views):
    rng, days = np.random.default_rng(0), np.arange(200)
    X = pd.DataFrame({"day": pd.Timestamp("2024") + pd.to_timedelta(days, "D")})
    X = X.assign(age=rng.integers(18, 80, 200), years=rng.integers(1, 9, 200))
    y = rng.poisson(X["years"] * np.exp(days / 100 - X["age"] / 60))
    how = {"loss": "poisson", "exposure": "years", "time": "day", "monotonic_cst": {"age": -1}}
    insurer = RBFRegressor(6, **QUICK | how | {"epochs": 5}).fit(X, y)

    for model, row in (dealer, SAAB), (insurer, X[-1:]):
        answer = model.explain(row)[0].answer
        shares = [r.share for r in answer.reasons] + [share for _, share in answer.ledger]
        assert answer.waterfall.start + sum(shares) == pytest.approx(model.predict(row)[0])
        for shown in views(answer):
            assert shown.count(answer.level(answer.waterfall.start)) >= 2
            assert "average prediction" not in shown.lower()
            assert ("trend in day, the exposure years" in shown) == (model is insurer)
    years, age = (
        next(p for p in answer.waterfall.columns if p.column == c) for c in ("years", "age")
    )
    rate = answer.why.label / years.value
    assert years.alternative.answer == pytest.approx(rate * years.alternative.value, rel=1e-4)
    assert (age.alternative.answer - answer.why.label) * (age.alternative.value - age.value) < 0


def test_a_caption_speaks_of_its_group_and_only_of_what_sets_it_apart(dealer):
    traits = [trait for one in dealer.prototypes() if one.support > 1 for trait in one.traits]
    for trait in traits:
        assert re.search(r"^their median |for (all|\d+%) of them", trait.text)
        assert trait.column not in MAKES or trait.text.startswith(f"{trait.column} for")
        assert trait.column not in MAKES or trait.value == 1
    miles = [trait for trait in traits if trait.column == "Miles"]
    assert miles and all(abs(trait.value - trait.usual) > 5 for trait in miles)


def test_a_group_that_is_far_away_is_said_to_act_by_being_far(lender, loans, views):
    answer = lender.explain(loans[:1])[0].answer
    far = replace(answer, near=[False] * len(answer.near))
    way = "Raised" if answer.why.label == 1 else "Lowered"
    assert f"{way} by being far from a group of" in views(far)[-1]
    assert "unlike" not in replace(far, waterfall=None).sentence


def test_a_case_is_called_by_its_id(dealer, tmp_path, capsys, monkeypatch):
    rows = CARS[:3].astype({"CarID": object}).assign(CarID=["007", "007", None])
    dealer.save(tmp_path / "model")

    def names(table):
        table.to_csv(file := tmp_path / "new.csv", index=False)
        monkeypatch.setattr("sys.argv", ["rbflow", "explain", str(tmp_path / "model"), str(file)])
        with pytest.raises(SystemExit, match="0"):
            main()
        return re.findall(r"(?m)^For (.*?), the model", capsys.readouterr().out)

    assert names(rows) == ["CarID 007 (row 2)", "CarID 007 (row 3)", "row 4"]
    assert names(rows[:1].drop(columns="CarID")) == ["row 2"]
    assert f"For CarID {SAAB['CarID'].item()}," in repr(dealer.explain(SAAB))


@pytest.mark.parametrize(
    ("cells", "number"),
    [
        (["$1,200", "-$30", None], "-$1,500"),
        (["12 mm", "3.5 mm", ""], "-1,500 mm"),
        (["12%", "3%"], "-1,500%"),
        (["EUR 12", "EUR 3"], "-1,500 EUR"),
        (["$12", "€3"], "-1,500"),
        ([12, 3], "-1,500"),
    ],
)
def test_a_number_keeps_the_unit_of_its_target(dealer, cells, number):
    provenance = replace(dealer.model_.provenance, parameters=target_unit(pd.Series(cells)))
    answer = Explainer(replace(dealer.model_, provenance=provenance)).explain(SAAB)[0].answer

    assert answer.level(-1500) == answer.step(-1500) == number
    assert re.search(
        "Price is " + re.escape(number[1:]).replace("1,500", r"[\d,]+"), answer.sentence
    )


def test_a_sign_has_one_color_everywhere_and_a_key(dealer, tmp_path, show):
    shy = RBFClassifier(4, **QUICK | {"epochs": 3}).fit(CARS, np.where(PRICES > 24e3, "a", "b"))
    answers = [model.explain(SAAB)[0].answer for model in (dealer, shy)]
    write_page("explanations", tmp_path / "a.html", title="", answers=answers, examples=True)
    up, down = (f"rgb({', '.join(map(str, bytes.fromhex(color[1:])))})" for color in (UP, DOWN))

    for card, answer in zip(
        show(tmp_path / "a.html", 390).locator(".case").all(), answers, strict=True
    ):
        colors = card.locator(".split .track i:first-child").evaluate_all(
            "bars => bars.map(bar => getComputedStyle(bar).backgroundColor)"
        )
        assert colors == [up if part.effect > 0 else down for part in answer.waterfall.columns]
        assert f"raises {answer.measure}" in card.inner_text()
        assert UP in answer._repr_html_() and "Purple raises" in answer._repr_html_()
        assert answer.chart().bars[0].color in (UP, DOWN) and "Purple" in answer.chart().note


def test_every_prototype_can_be_reached(lending):
    explainer = Explainer(lending.model)
    listed = _environment().get_template("galleries.html").module.every_prototype
    page = listed(all_prototypes(lending, explainer), len(explainer.prototypes))

    assert sorted(map(int, re.findall(r"<tr><th>(\d+)", page))) == list(range(12))
    assert "List all 12 prototypes" in page
    assert ">last<" in html([Table(["name"], [["one"]] * 50 + [["last"]])])

"""Columns that tell something must not be lost to the way in which they are written."""

import datetime as dt
import warnings

import numpy as np
import pandas as pd
import pytest

from rbflow import RBFlowError, RBFlowWarning
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables import ReadOptions, iter_rows, read_labelled

RNG = np.random.default_rng(0)
STEPS = RNG.permutation(100)


def read(trained, later=None, **options):
    """The numbers that a column's cells stand for, after training on `trained`."""
    encoder = TableEncoder.fit(pd.DataFrame({"v": trained}), **options)
    return encoder.used[0].read(pd.Series(trained if later is None else later), encoder.spelling)


@pytest.mark.parametrize("values", [STEPS + 1890, np.arange(1890, 1990), STEPS + 18, STEPS + 1])
def test_years_and_shuffled_whole_numbers_are_no_counter(values):
    np.testing.assert_array_equal(read(values), values)


def test_a_counter_is_known_by_its_index_after_shuffling():
    table = pd.DataFrame({"v": np.arange(1, 101), "x": STEPS % 7}).sample(frac=1, random_state=0)
    assert TableEncoder.fit(table).columns[0].role == "id"


@pytest.mark.parametrize(
    "form", ["R$ {}.50", "US${}.50", "{},50 zł", "EUR {},50", "Rs.{}.50", "{}.50USD"]
)
def test_money_is_a_number(form):
    np.testing.assert_array_equal(read([form.format(n) for n in STEPS]), STEPS + 0.5)


def test_thousands_and_millions_may_be_letters():
    texts = [f"${n}.5k" if n % 2 else f"{n}M" for n in STEPS]
    np.testing.assert_array_equal(read(texts), np.where(STEPS % 2, STEPS * 1e3 + 500, STEPS * 1e6))


def test_a_unit_may_be_singular_or_in_capitals():
    assert read([f"{n} days" for n in STEPS], ["1 day", "3 DAYS"]).tolist() == [1, 3]


def test_declared_categories_that_never_repeat_are_read_as_values():
    np.testing.assert_array_equal(read(pd.Categorical(pd.to_datetime(STEPS, unit="D"))), STEPS)


MOMENTS = pd.Series(pd.to_datetime(STEPS, unit="h"))


@pytest.mark.parametrize(
    ("trained", "later", "message"),
    [
        ([f"${n}" for n in STEPS], ["5 GBP"], r"with GBP, where training had \$"),
        (STEPS + 0.5, ["28.1%"], "with %, where training had plain values"),
        ([f"0:{n % 60:02}:11" for n in STEPS], ["18:11"], "with h:mm or m:ss"),
        (MOMENTS.dt.tz_localize("Asia/Tokyo"), MOMENTS, "with no time zone"),
    ],
)
def test_another_notation_than_in_training_is_a_finding(trained, later, message, tmp_path):
    pd.DataFrame({"v": trained, "y": "a"}).to_csv(file := tmp_path / "t.csv", index=False)
    for table in pd.DataFrame({"v": trained}), read_labelled(file)[0][["v"]]:
        encoder = TableEncoder.fit(table)
        with warnings.catch_warnings(action="error"):
            encoder.transform(pd.DataFrame({"v": trained}))
            encoder.transform(next(iter_rows(file, encoder)))
        with pytest.warns(RBFlowWarning, match=message):
            encoder.transform(pd.DataFrame({"v": later}))


def test_a_repeated_name_is_a_finding():
    encoder = TableEncoder.fit(pd.DataFrame({"v": STEPS / 2}))
    with pytest.warns(RBFlowWarning, match="Several columns are named 'v'"):
        encoder.transform(pd.DataFrame([[1, 2]], columns=["v", "v"]))


def test_two_currencies_in_a_column_are_a_finding():
    with pytest.warns(RBFlowWarning, match=r"amounts in \$ and €"):
        read(["$5", "€7", "$6"])


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("8:50:03", 31_803),
        ("8:50", 31_800),
        ("100:00:00.5", 360_000.5),
        ("1:30.25", 90.25),
        ("-0:30:00", -1800),
        ("12:05 AM", 300),
        ("1:05:00 p.m.", 47_100),
        ("1 day, 2:00:00", 93_600),
        ("-1 days +23:00:00", -3600),
        ("2h 30m", 9000),
        ("1 hour, 5 mins", 3900),
        ("P1DT2H30M1.5S", 95_401.5),
    ],
)
def test_a_duration_is_its_seconds(text, seconds):
    assert read([f"{n}:10:00" for n in STEPS], [text, "NA"])[0] == seconds


def test_race_times_may_leave_out_the_hour_and_come_back_as_text():
    times = [f"1:{n:02}:30" if n < 40 else f"{n}:30" for n in range(60)]
    assert read(times)[[0, 59]].tolist() == [3630, 3570]
    encoder = TableEncoder.fit(table := pd.DataFrame({"v": times}))
    assert encoder.decode(encoder.transform(table))["v"][[0, 59]].tolist() == ["1:00:30", "0:59:30"]


@pytest.mark.parametrize("codes", [[-9999], [999.9], [-1000], [998, 999]])
def test_a_code_for_missing_leaves_the_others_their_spread(codes):
    values = np.r_[RNG.normal(3, 1, 176), np.resize(codes, 24)]
    features = TableEncoder.fit(table := pd.DataFrame({"v": values})).transform(table)
    assert features[:176, 0].std() == pytest.approx(1)
    assert len(np.unique(features[176:])) == len(codes) and 4 < np.abs(features).max() < 8
    np.testing.assert_array_equal(read(values), values)


@pytest.mark.parametrize(
    "values", [np.r_[STEPS * 9, 999, 999], np.r_[STEPS, 1e6], np.r_[STEPS + 100, [0] * 30]]
)
def test_a_real_extreme_is_no_code(values):
    assert not np.isnan(read(values)).any()


def test_a_two_digit_year_is_no_later_than_next_year():
    year = dt.date.today().year
    texts = ["25/12/65", f"25.12.{(year + 1) % 100}", f"25-Dec-{(year + 20) % 100}", "25 Dec 05"]
    assert pd.to_datetime(read(texts), unit="D").year.tolist() == [1965, year + 1, year - 80, 2005]
    with pytest.warns(RBFlowWarning, match="Years of two digits"):
        read([*texts, f"25/12/{(year + 4) % 100}"])


def test_after_real_dates_text_is_read_if_it_shows_its_order():
    dates = pd.to_datetime(STEPS, unit="D")
    assert read(dates, ["16/02/1970", "01/02/1970"]).tolist() == [46, 31]
    assert read(dates, ["02/16/1970"]).tolist() == [46] and read(dates, ["02/02/1970"]) == 32
    with pytest.raises(RBFlowError, match="two ways"):
        read(dates, ["01/02/1970"])


def test_true_and_false_stand_for_ones_and_zeros():
    np.testing.assert_array_equal(read(STEPS % 2, ["TRUE", "false", ""]), [1, 0, np.nan])
    with pytest.raises(RBFlowError, match="'TRUE' is not a number"):
        read(STEPS % 9, ["TRUE", "7"])


def test_trainings_words_for_missing_hold_for_a_file_read_without_them(tmp_path):
    (file := tmp_path / "t.csv").write_text("v,y\n" + "".join(f"{n % 9 - 1},a\n" for n in STEPS))
    table = read_labelled(file, options=ReadOptions(missing=("-1",)))[0].drop(columns="y")
    encoder = TableEncoder.fit(table)
    np.testing.assert_array_equal(
        encoder.transform(read_labelled(file)[0]), encoder.transform(table)
    )

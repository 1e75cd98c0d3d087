from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

from rbflow.data.tables import cells


@pytest.mark.parametrize(
    ("text", "decimal", "value"),
    [
        ("1,234.5", None, 1234.5),
        ("1.234,5", None, 1234.5),
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1 234 567,5", ",", 1234567.5),
        ("1'234", ".", 1234),
        ("12,34,567", ".", 1234567),
        ("€ 5,50", ",", 5.5),
        ("(7)", ".", -7),
        ("\N{MINUS SIGN}2e3", ".", -2000),
        ("12.5%", ".", 0.125),
        ("N/a", ".", np.nan),
        ("?", None, np.nan),
    ],
)
def test_numbers_are_read_as_people_write_them(text, decimal, value):
    values, unread = cells.parse_numbers(pa.array([text]), decimal)
    np.testing.assert_equal(values, [value])
    assert not unread.any()


@pytest.mark.parametrize("text", ["1,234", "1.234", "1.2.3", "0x1F", "1_000", "12-15", "five"])
def test_an_ambiguous_or_odd_number_stays_unread(text):
    assert cells.parse_numbers(pa.array([text]), None)[1].all()


@pytest.mark.parametrize("decimal", [".", ","])
def test_a_stray_word_changes_no_other_cell(decimal):
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=500) * 10.0 ** rng.integers(-20, 20, 500)
    text = [repr(number).replace(".", decimal) for number in numbers.tolist()]
    for stray in ([], ["word"]):
        values, unread = cells.parse_numbers(pa.array(text + stray), decimal)
        np.testing.assert_array_equal(values[:500], numbers)
        assert unread.sum() == len(stray)


@pytest.mark.parametrize(
    ("text", "order"),
    [
        ("2024-02-01", None),
        ("2024/2/1", None),
        ("01.02.2024", None),
        ("1 Feb 2024", None),
        ("01-Feb-24", None),
        ("Thursday, February 1, 2024", None),
        ("2024-02-01T02:00:00+02:00", None),
        ("01/02/2024", "dmy"),
        ("2/1/24 0:00", "mdy"),
    ],
)
def test_dates_are_read_as_people_write_them(text, order):
    days, _ = cells.parse_dates(pa.array([text]), order)
    assert days[0] == (datetime(2024, 2, 1) - datetime(1970, 1, 1)).days


@pytest.mark.parametrize(
    ("text", "order"), [("01/02/2024", None), ("25/02/2024", "mdy"), ("2024-02-30", None)]
)
def test_a_date_is_never_guessed(text, order):
    assert cells.parse_dates(pa.array([text]), order)[1].all()

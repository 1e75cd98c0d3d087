import numpy as np
import pytest

from rbflow.comparison.seasons import Past, seasonal_guess
from rbflow.tasks.losses.quantile import Quantile


def guess(times, y, later, dated=True, n_classes=0, loss=None):
    past = Past(np.asarray(times, float), y, np.ones(len(y)))
    return seasonal_guess(
        past, np.asarray(later, float), np.ones(len(later)), dated, n_classes, loss
    )


def test_hourly_rows_are_guessed_from_their_weekday_and_hour():
    hours, pattern = np.arange(168 * 12), np.random.default_rng(0).normal(size=168)
    y, known = pattern[hours % 168], hours < 168 * 10

    found = guess(hours[known][::-1] / 24, y[known][::-1], hours[~known] / 24)

    assert "weekday and hour" in found.words
    np.testing.assert_allclose(found.values[:, 0], y[~known])


def test_monthly_rows_are_guessed_from_the_year_before():
    months = np.arange("2015-01", "2021-01", dtype="M8[M]")
    days, y = months.astype("M8[D]").astype(int), np.arange(72) % 12 * 10.0 + np.arange(72) // 12

    found = guess(days[:60], y[:60], days[60:])

    np.testing.assert_allclose(found.values[:, 0], y[48:60])


def test_without_dates_it_is_the_latest_rate_or_quantile():
    y = np.arange(100.0)
    rate = seasonal_guess(Past(y, y, np.full(100, 2.0)), y[:2], np.array([1.0, 4.0]), False, 0)
    high = guess(y, y, [200], dated=False, loss=Quantile(0, 1, 0.9))

    assert rate.values[:, 0] == pytest.approx(y[80:].mean() / 2 * np.array([1, 4]))
    assert high.values[0, 0] == pytest.approx(np.quantile(y[80:], 0.9))


def test_classes_get_chances_and_a_row_without_a_date_gets_the_latest_shares():
    days = np.arange(210)
    y = (days % 7 == 3).astype(int)

    found = guess(days, y, [*range(210, 217), np.nan], n_classes=2).values

    assert found.argmax(1).tolist() == [0, 0, 0, 1, 0, 0, 0, 0]
    assert found.min() > 0 and found[-1, 1] == pytest.approx(1 / 7, abs=0.01)

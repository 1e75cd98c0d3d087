import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from rbflow.comparison.scores import evaluate_numbers, mcnemar, paired_t_test
from rbflow.data.uncertainty import correlation, margin, p_value_of_mean, share_interval
from rbflow.data.units import time_units


def test_equal_units_give_the_t_test_of_their_means():
    rng, units = np.random.default_rng(0), np.arange(6).repeat(20)
    values = rng.normal(0.5, 1, 6)[units] + rng.normal(size=120)
    oracle = stats.ttest_1samp(values.reshape(6, 20).mean(1), 0)
    for codes in units, 3 * units + 1:
        assert p_value_of_mean(values, codes) == pytest.approx(oracle.pvalue)
        assert 2 * margin(values, codes) == pytest.approx(np.ptp(oracle.confidence_interval()))


def test_units_never_add_certainty_and_one_unit_gives_none():
    values, units = np.tile([0.0, 1.0], 50), np.arange(100) // 10
    assert margin(values, units) == margin(values)
    assert np.isnan(margin(values, 0 * units)) and p_value_of_mean(values, 0 * units) == 1
    assert share_interval(values >= 0, units) == pytest.approx(share_interval(np.ones(10)))


def test_the_correlation_is_the_share_of_the_variance_that_a_unit_shares():
    rng = np.random.default_rng(0)
    units = np.arange(3000).repeat(rng.integers(1, 9, 3000))
    values = rng.normal(size=3000)[units] + rng.normal(0, 3**0.5, len(units))
    assert correlation(values, units) == pytest.approx(0.25, abs=0.03)


def test_stretches_keep_equal_times_together_and_are_fewer_in_a_short_series():
    times = np.random.default_rng(0).permutation(np.arange(100).repeat(7))
    assert (time_units(times) == times // 20).all()
    assert np.bincount(time_units(np.arange(5000))).tolist() == [500] * 10


@pytest.mark.parametrize("kind", ["patients", "uneven", "few", 0.5, 0.9])
def test_intervals_and_paired_tests_hold_their_rates(kind):
    rng, found = np.random.default_rng(0), []
    sizes = {"patients": [10] * 43, "uneven": rng.geometric(0.1, 43), "few": [40] * 10}.get(kind)
    units = time_units(np.arange(365)) if sizes is None else np.arange(len(sizes)).repeat(sizes)

    def noise():
        if sizes is None:
            return lfilter([(1 - kind**2) ** 0.5], [1, -kind], rng.normal(size=465))[100:]
        return 0.8 * rng.normal(size=len(sizes))[units] + 0.6 * rng.normal(size=len(units))

    for _ in range(200):
        a, b = noise(), noise()
        low, high = share_interval(a < 1, units)
        scores = evaluate_numbers(a + b, a, units)
        found.append(
            [
                not low < stats.norm.cdf(1) < high,
                not scores["rmse_low"] < 1 < scores["rmse_high"],
                not scores["r2_low"] < 0.5 < scores["r2_high"],
                paired_t_test(a**2, b**2, units) < 0.05,
                mcnemar(np.zeros(len(a), bool), a > 1, b > 1, units) < 0.05,
                p_value_of_mean(a + 1.5, units) > 0.05,
                p_value_of_mean(a) < 0.05,
            ]
        )
    *counted, as_rows = np.mean(found, 0)
    assert max(counted) <= 0.1 and as_rows > 0.15

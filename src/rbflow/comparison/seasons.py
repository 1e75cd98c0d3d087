"""The guess that a person would make of later rows from the calendar and the training rows."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]

LATEST = 0.2  # The share of the training rows that sets the level, and that chooses the season.
MATCHED = 0.8  # A season must have training rows for this share of the later ones.


class Past(NamedTuple):
    """The training rows. Dates are days since 1970."""

    times: Array
    y: NDArray[Any]
    exposures: Array

    def among(self, rows: NDArray[Any]) -> "Past":
        return Past(*(part[rows] for part in self))


class Season(NamedTuple):
    """A row is guessed from those of the last `days` that share its `key`."""

    words: str
    days: float
    key: Callable[[Array], NDArray[Any]]


class Guess(NamedTuple):
    """`values` has one column of numbers, or the chance of each class."""

    words: str
    values: Array


def _hour_of_week(days: Array) -> Array:
    return np.floor(days * 24 + 1e-6) % 168


def _month(days: Array) -> NDArray[np.int64]:
    return np.floor(days).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64) % 12


SEASONS = (
    Season("the same {} in the last four weeks of training", 28, _hour_of_week),
    Season("the same {} in all the training rows", np.inf, _hour_of_week),
    Season("the same month in the last year of training", 365, _month),
    Season(
        "the same {} at that time of the year, in the last year of training",
        364,
        lambda days: days % 364 // 28 * 168 + _hour_of_week(days),
    ),
)


def seasonal_guess(
    past: Past, times: Array, exposures: Array, dated: bool, n_classes: int, loss: Any = None
) -> Guess:
    """By the season that best foretells the latest training rows from the earlier ones.

    Without dates, or if no season helps, it is the level of the latest rows. `loss` is the one
    that judges numbers, if that is not the squared error.
    """
    past = past.among(np.argsort(np.nan_to_num(past.times, nan=-np.inf), kind="stable"))
    level = getattr(loss, "level", None)

    def guessed(season: Season | None, known: Past, at: Array, sizes: Array) -> tuple[Array, float]:
        found, matched = _look_up(season, known, at, n_classes, level)
        return found * sizes[:, None], matched

    held = past.times >= past.times[int(len(past.y) * (1 - LATEST))]
    earlier, later = past.among(~held), past.among(held)

    def error(season: Season | None) -> float:
        found = guessed(season, earlier, later.times, later.exposures)[0]
        if n_classes:
            return float(-np.log(found[np.arange(len(found)), later.y]).sum())
        y, numbers = later.y, found[:, 0]
        return float(np.nansum(loss.errors(y, numbers) if loss else np.square(numbers - y)))

    seasons = SEASONS if dated and np.isfinite(earlier.times).any() else ()
    suited = [one for one in seasons if guessed(one, past, times, exposures)[1] >= MATCHED]
    best = min([None, *suited], key=error) if suited else None
    unit = "weekday and hour" if np.nansum(past.times % 1) else "weekday"
    words = best.words.format(unit) if best else "the latest fifth of the training rows"
    return Guess(words, guessed(best, past, times, exposures)[0])


def _look_up(
    season: Season | None, past: Past, times: Array, n_classes: int, level: float | None
) -> tuple[Array, float]:
    """For a unit of exposure, and the share of the `times` whose season has training rows."""

    def typical(some: Past, keys: NDArray[Any]) -> pd.DataFrame:
        if n_classes:  # One more row, spread like all rows, keeps a chance from being 0.
            counts = pd.Series(some.y).groupby(keys).value_counts().unstack(fill_value=0)
            usual = (np.bincount(past.y, minlength=n_classes) + 1) / (len(past.y) + n_classes)
            counts = counts.reindex(columns=range(n_classes), fill_value=0) + usual
            return counts.div(counts.sum(axis=1), axis=0)
        y, sizes = (pd.Series(part).groupby(keys) for part in (some.y, some.exposures))
        return (y.quantile(level) if level else y.sum() / sizes.sum().clip(1e-12)).to_frame()

    latest = past.among(np.arange(int(len(past.y) * (1 - LATEST)), len(past.y)))
    found = np.tile(typical(latest, np.zeros(len(latest.y))).to_numpy(), (len(times), 1))
    if season is None:
        return found, 1.0
    recent = past.among(past.times > np.nanmax(past.times) - season.days)
    table = typical(recent, season.key(recent.times))
    places = np.where(
        np.isnan(times), -1, table.index.get_indexer(season.key(np.nan_to_num(times)))
    )
    found[places >= 0] = table.to_numpy()[places[places >= 0]]
    return found, float(np.mean(places >= 0))

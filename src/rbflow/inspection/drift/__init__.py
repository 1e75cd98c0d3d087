"""Whether new inputs differ from the training data, by more than chance and by enough to matter."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from rbflow.data.checks import Encoded, InputChecks, TrainingStatistics
from rbflow.data.columns.base import FEWEST_ROWS, OrderedColumn, Part, UsedColumn
from rbflow.data.tables.cells import as_text
from rbflow.errors import RBFlowError
from rbflow.inspection.drift import shifts
from rbflow.inspection.drift.findings import Drift
from rbflow.inspection.drift.shifts import Shift
from rbflow.model.fitted import Model
from rbflow.model.novelty import MAX_PROBES
from rbflow.model.profile import Profile, amounts, histogram, nearest_counts
from rbflow.nn.threads import threads_for

FALSE_ALARMS = 0.02  # Shared equally among the columns, the prototypes and novelty.
COLUMNS = {
    "drifted": bool,
    "size": float,
    "p_value": float,
    "missing_before": float,
    "missing_now": float,
    "unseen": float,
    "change": str,
}


class Counts(InputChecks):
    """What a `Profile` holds, and more, summed over blocks of inputs."""

    def __init__(self, model: Model, profile: Profile) -> None:
        super().__init__(TrainingStatistics())
        self.model, self.profile = model, profile
        groups, found = model.encoder.groups, amounts(model.encoder)
        self.amounts = {(column.name, feature): j for j, (column, feature) in enumerate(found)}
        self.places = [groups[name].start + feature for name, feature in self.amounts]
        low, high = model.summary.feature_range[:, self.places, None]
        ends = np.where(profile.edges < 0, np.nextafter(low, -np.inf), high)
        self.edges = np.sort(np.where(np.isinf(profile.edges), ends, profile.edges))
        self.counts, self.totals = np.zeros_like(profile.counts), np.zeros_like(profile.totals)
        self.prototypes, self.novel = np.zeros_like(profile.prototypes), 0

    def add(self, block: Encoded) -> None:
        model, features = self.model, block.features
        if not len(features):
            return
        for (name, _), j in self.amounts.items():
            values = features[:, self.places[j]]
            known = values[~block.missing[name]] if name in block.missing else values
            self.counts[j] += histogram(known, self.edges[j])
        self.totals += features[:, : len(self.totals)].sum(0, np.float64)
        super().add(block)
        with threads_for(features.size * len(self.prototypes)):
            self.prototypes += nearest_counts(model.network, features)
        self.novel += int((model.novelty_of(block) > model.detector.threshold).sum())

    @property
    def sizes(self) -> tuple[int, int]:
        """The rows of training, and those counted here."""
        return int(self.profile.prototypes.sum()), int(self.prototypes.sum())


def drift(model: Model, batches: Iterable[Any]) -> Drift:
    """One row for each input column, with the `COLUMNS`. `batches` are blocks of raw inputs.

    `size` is the share of rows that moved, and `p_value` is the column's own.
    """
    profile = model.profile or Profile.of(model.encoder, model.network, model.examples.features)
    now, encoder = Counts(model, profile), model.encoder
    for block in batches:
        now.add(encoder.encode(block))
    n, m = now.sizes
    if not m:
        raise RBFlowError(f"There is no {encoder.noun} to compare with the training data.")
    level = FALSE_ALARMS / (len(encoder.groups) + 2)

    found = {}
    for column in getattr(encoder, "columns", ()):
        name = column.name
        if name not in encoder.groups:
            found[name] = {"drifted": False, "change": "The model does not use this column."}
            continue
        before = profile.totals[encoder.groups[name]][column.blanks].sum()
        missing, usual = now.missing[name], _share(before / n)
        text = f"Missing in {_share(missing / m)} of rows, against {usual} in training."
        tests = [test for part in column.parts for test in _tests(name, part, now)]
        tests.append(shifts.of_share(before, n, missing, m, rise=False)._replace(text=text))
        shares = {"missing_before": before / n, "missing_now": missing / m}
        found[name] = _verdict(tests, level) | shares | {"unseen": now.unseen[name] / m}
    table = pd.DataFrame(list(found.values()), pd.Index(found, name="column"), list(COLUMNS))
    table = table.astype(COLUMNS)

    mix = shifts.of_mix(profile.prototypes, now.prototypes, model.summary.center_labels)
    mix = mix._replace(text=f"{_share(mix.size)} of the {encoder.noun}s moved to other prototypes.")
    prototypes = {
        "center": list(range(len(now.prototypes))),
        "before": (profile.prototypes / n).tolist(),
        "now": (now.prototypes / m).tolist(),
        **_verdict([mix], level),
    }
    rate, probes = model.detector.false_alarm_rate, min(n, MAX_PROBES)
    rise = shifts.of_share(max(rate * probes, 1), probes, now.novel, m, rise=True)
    text = (
        f"{_share(now.novel / m)} of the {encoder.noun}s are novel, against a usual {_share(rate)}."
    )
    rise = rise._replace(text=text, large=rise.size >= shifts.LARGE)
    novel = {"before": rate, "now": now.novel / m, **_verdict([rise], level)}
    drifted = bool(table["drifted"].any() or prototypes["drifted"] or novel["drifted"])
    return Drift(table, drifted, m, prototypes, novel, encoder.noun)


def _verdict(tests: list[Shift], level: float) -> dict[str, Any]:
    """From several tests of one thing, corrected for their number."""
    tests = sorted(tests, key=lambda test: -test.size)
    clear = [test for test in tests if test.p_value * len(tests) < level]
    change = " ".join(dict.fromkeys(test.text for test in clear if test.large))
    otherwise = "A change too small to matter." if clear else "No change beyond chance."
    return {
        "drifted": bool(change),
        "size": float(tests[0].size),
        "p_value": min(min(test.p_value for test in tests) * len(tests), 1.0),
        "change": change or otherwise,
    }


def _tests(name: str, part: Part, counts: Counts) -> list[Shift]:
    column, start = part.column, part.features.start
    places = {feature: counts.amounts[name, start + feature] for feature in column.amounts}
    tests = [test for at in places.items() for test in _amount(column, *at, counts)]
    tests += _levels(name, part, counts) if column.levels or column.pools else []
    title = f"{part.title[:1].upper()}{part.title[1:]}. " * bool(part.title)
    return [test._replace(text=title + test.text) for test in tests]


def _amount(column: UsedColumn, feature: int, j: int, counts: Counts) -> list[Shift]:
    before, now, edges = counts.profile.counts[j], counts.counts[j], counts.edges[j]
    n, m, beyond = int(before.sum()), int(now.sum()), int(now[0] + now[-1])
    if not n or not m:
        return []
    if feature in range(column.width)[column.learned]:  # Only its mean is as in training.
        place, spread = counts.places[j], float(edges[1:].std())
        rise = (
            counts.totals[place] / counts.sizes[1] - counts.profile.totals[place] / counts.sizes[0]
        )
        found = shifts.of_mean(rise / (spread or 1), n, m)
        return [found._replace(text=f"Its {column.aspect(feature)} has changed.")]
    old, new = 1 - before.cumsum()[:-1] / n, 1 - now.cumsum()[:-1] / m
    at = int(np.abs(new - old).argmax())
    # Two training values lie outside the range of the others. A copy's range leaves out more.
    usual = 2 if counts.model.has_examples else 2 * FEWEST_ROWS
    tests = [shifts.of_histogram(before, now), shifts.of_share(usual, n, beyond, m, rise=True)]
    if not isinstance(column, OrderedColumn) or feature:  # It has no value to show.
        return [tests[0]._replace(text=f"Its {column.aspect(feature)} has changed.")]
    values = pd.Series(column.decode(column.at(edges[[at, 0, -1]])))
    edge, low, high = (as_text(value).removesuffix(" 00:00:00") for value in values)
    words = [word.capitalize() for word in column.directions[::-1]]
    rises = (new - old).max(), (old - new).max()
    way = words[int(np.argmax(rises))] if 2 * min(rises) < max(rises) else "Spread differently"
    moved = (
        f"{way}: {_share(new[at])} of the values are {'above' if at else 'at least'} {edge}, "
        f"against {_share(old[at])} in training."
    )
    outside = f"{_share(beyond / m)} of the values lie outside the training range, {low} to {high}."
    return [test._replace(text=text) for test, text in zip(tests, (moved, outside), strict=True)]


def _levels(name: str, part: Part, counts: Counts) -> list[Shift]:
    column, group, (n, m) = part.column, counts.model.encoder.groups[name], counts.sizes
    unseen, names = counts.unseen[name], list(map(repr, column.levels.values()))
    before, now = (one.totals[group][part.features] for one in (counts.profile, counts))
    before = np.append(before[list(column.levels)], before[column.pools].sum())
    now = now[list(column.levels)]
    now = np.append(now, max(m - counts.missing[name] - now.sum(), 0))
    old, new = before / max(before.sum(), 1), now / max(now.sum(), 1)
    at = int(np.abs(new - old).argmax())
    moved = (
        f"The share of {[*names, 'rare and new categories'][at]} is {_share(new[at])}, against "
        f"{_share(old[at])} in training."
    )
    novel = (
        f"{_share(unseen / m)} of rows hold a category that training did not have, such as "
        f"{counts.samples.get(name)!r}."
    )
    # New categories are as common as those seen once (Good and Turing), which are at most these.
    once = column.rare_count + int((before[:-1] == 1).sum())
    # Chance decided which of the rarer ones were pooled, so those are all compared as one.
    pooled = (before < shifts.FEW_BEFORE) & bool(column.pools)
    cells = np.where(pooled, len(before) - 1, np.arange(len(before)))
    return [
        shifts.of_mix(np.bincount(cells, before), np.bincount(cells, now))._replace(text=moved),
        shifts.of_share(once, n, unseen, m, rise=True)._replace(text=novel),
    ]


def _share(share: float) -> str:
    return f"{abs(share):.1%}" if 1e-9 < share < 0.095 else f"{abs(share):.0%}"

"""Whether new inputs differ from the training data, by more than chance and by enough to matter."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from rbflow.data.columns.base import FEWEST_ROWS, OrderedColumn, Part, UsedColumn
from rbflow.data.tables.cells import as_text
from rbflow.data.units import report_unknown_groups
from rbflow.errors import RBFlowError
from rbflow.inspection.drift import shifts
from rbflow.inspection.drift.calendar import calendar_parts
from rbflow.inspection.drift.counts import Counts
from rbflow.inspection.drift.dependence import Effect
from rbflow.inspection.drift.findings import Drift
from rbflow.inspection.drift.shifts import Shift
from rbflow.model.fitted import Model
from rbflow.model.novelty import MAX_PROBES
from rbflow.model.profile import Profile, nearest_counts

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


def drift(model: Model, batches: Iterable[Any]) -> Drift:
    """One row for each input column, with the `COLUMNS`. `batches` are blocks of raw inputs.

    `size` is the share of rows that moved, and `p_value` is the column's own.
    """
    profile = model.profile or Profile.of(model.encoder, model.network, model.examples.features)
    now, encoder = Counts(model, profile), model.encoder
    for block in batches:
        now.read(block)
    n, m = now.sizes
    if not m:
        raise RBFlowError(f"There is no {encoder.noun} to compare with the training data.")
    level = FALSE_ALARMS / (len(encoder.groups) + 2)
    if not (now.keys or model.has_examples):
        report_unknown_groups(model.structure)

    found, advanced = {}, False
    effects = [] if encoder.groups else [now.dependence.effect(now.dependence.features)]
    for column in getattr(encoder, "columns", ()):
        if column.name in encoder.groups:
            found[column.name] = _column(column, now, level, effects)
            advanced |= _advanced(column, now)
        else:
            found[column.name] = {"drifted": False, "change": "The model does not use this column."}
    table = pd.DataFrame(list(found.values()), pd.Index(found, name="column"), list(COLUMNS))
    table = table.astype(COLUMNS)

    # Whole rows are as much alike as their most persistent column makes them.
    effect = max(effects, key=lambda one: one.before + one.now)
    prototypes = _prototypes(now, advanced, effect, level)
    rate, probes = model.detector.false_alarm_rate, min(n, MAX_PROBES)
    usual = max(rate * probes, effect.before)
    rise = shifts.of_share(usual, probes, now.novel, m, True, effect)
    text = (
        f"{_share(now.novel / m)} of the {encoder.noun}s are novel, against a usual {_share(rate)}."
    )
    rise = rise._replace(text=text, large=rise.size >= shifts.LARGE)
    novel = {"before": rate, "now": now.novel / m, **_verdict([rise], level)}
    drifted = bool(table["drifted"].any() or prototypes["drifted"] or novel["drifted"])
    return Drift(table, drifted, m, prototypes, novel, encoder.noun)


def _column(
    column: UsedColumn, counts: Counts, level: float, effects: list[Effect]
) -> dict[str, Any]:
    """Its row of the table. The design effects of what was tested are added to the `effects`."""
    name, (n, m), dependence = column.name, counts.sizes, counts.dependence
    group = counts.model.encoder.groups[name]
    features, advanced = dependence.features[:, group], _advanced(column, counts)
    effects.append(effect := dependence.effect(features[:, column.blanks]))
    before, missing = counts.profile.totals[group][column.blanks].sum(), counts.missing[name]
    text = f"Missing in {_share(missing / m)} of rows, against {_share(before / n)} in training."
    parts, tests = column.parts, []
    if advanced:  # Of a date that is not the rows' time, a move to earlier dates still counts.
        parts = parts[len(calendar_parts(counts.model, column)) :]
        if name != counts.model.structure.time:
            scores = _scores(counts, j := counts.amounts[name, 0])
            tests = _amount(column, 0, j, counts, dependence.effect(scores), only_lower=True)
    tests += [test for part in parts for test in _tests(name, part, counts, effects)]
    tests.append(shifts.of_share(before, n, missing, m, False, effect)._replace(text=text))
    found = _verdict(tests, level)
    if advanced and not found["drifted"]:
        found["change"] = "Later dates are expected, and are no drift."
    shares = {"missing_before": before / n, "missing_now": missing / m}
    return found | shares | {"unseen": counts.unseen[name] / m}


def _advanced(column: UsedColumn, counts: Counts) -> bool:
    """Whether it is the rows' time, or holds more dates after training's last than chance gives."""
    if column.name == counts.model.structure.time:
        return True
    if not calendar_parts(counts.model, column):
        return False
    now = counts.counts[counts.amounts[column.name, 0]]
    return bool(now[-1] > (shifts.LEAST + _outside(counts) / 2 / counts.sizes[0]) * now.sum())


def _outside(counts: Counts) -> int:
    """Two training values lie outside the range of the others. A copy's range leaves out more."""
    return 2 if counts.model.has_examples else 2 * FEWEST_ROWS


def _prototypes(counts: Counts, advanced: bool, effect: Effect, level: float) -> dict[str, Any]:
    """Once dates have `advanced`, both mixes are taken with all dates made the same."""
    model, before, now = counts.model, counts.profile.prototypes, counts.prototypes
    comparable = not advanced or np.array_equal(now, counts.undated_prototypes)
    if advanced and (examples := counts.undated.model.stored_examples):
        before, now = nearest_counts(model.network, examples.features), counts.undated_prototypes
        comparable = True
    mix = shifts.of_mix(before, now, model.summary.center_labels, effect) if comparable else Shift()
    text = f"{_share(mix.size)} of the {model.encoder.noun}s moved to other prototypes."
    found = _verdict([mix._replace(text=text)], level)
    if not comparable:
        found["change"] = "Not compared: without examples, the effect of later dates is unknown."
    shares = {"before": (before / before.sum()).tolist(), "now": (now / now.sum()).tolist()}
    return {"center": list(range(len(now))), **shares, **found}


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


def _scores(counts: Counts, j: int) -> np.ndarray:
    """An amount's normal scores, in the rows on which design effects are measured."""
    values = counts.dependence.features[:, [counts.places[j]]]
    return shifts.normal_scores(counts.profile.counts[j])[np.searchsorted(counts.edges[j], values)]


def _tests(name: str, part: Part, counts: Counts, effects: list[Effect]) -> list[Shift]:
    column, dependence, tests = part.column, counts.dependence, []
    for feature in column.amounts:
        j = counts.amounts[name, part.features.start + feature]
        effects.append(effect := dependence.effect(_scores(counts, j)))
        tests += _amount(column, feature, j, counts, effect)
    if flags := [*column.levels, *column.pools]:
        start = counts.model.encoder.groups[name].start + part.features.start
        effects.append(effect := dependence.effect(dependence.features[:, np.add(flags, start)]))
        tests += _levels(name, part, counts, effect)
    title = f"{part.title[:1].upper()}{part.title[1:]}. " * bool(part.title)
    return [test._replace(text=title + test.text) for test in tests]


def _amount(
    column: UsedColumn,
    feature: int,
    j: int,
    counts: Counts,
    effect: Effect,
    only_lower: bool = False,
) -> list[Shift]:
    before, now, edges = counts.profile.counts[j], counts.counts[j], counts.edges[j]
    n, m, sides = int(before.sum()), int(now.sum()), 1 if only_lower else 2
    beyond, far = int(now[[0, -1]][:sides].sum()), int(counts.far[j, :sides].sum())
    if not n or not m:
        return []
    if feature in range(column.width)[column.learned]:  # Only its mean is as in training.
        place, spread = counts.places[j], float(edges[1:].std())
        rise = (
            counts.totals[place] / counts.sizes[1] - counts.profile.totals[place] / counts.sizes[0]
        )
        found = shifts.of_mean(rise / (spread or 1), n, m, effect)
        return [found._replace(text=f"Its {column.aspect(feature)} has changed.")]
    if only_lower:
        now = np.diff(np.maximum(now.cumsum(), before.cumsum() * m / n), prepend=0)
    old, new = 1 - before.cumsum()[:-1] / n, 1 - now.cumsum()[:-1] / m
    at = int(np.abs(new - old).argmax())
    # However alike rows are, chance does not take most of them far beyond the training range.
    alike = shifts.INDEPENDENT if far > m / 2 else effect
    tests = [
        shifts.of_histogram(before, now, effect),
        shifts.of_share(_outside(counts) * alike.before, n, beyond, m, True, alike),
    ]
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


def _levels(name: str, part: Part, counts: Counts, effect: Effect) -> list[Shift]:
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
    rows, own = round(effect.before), before[:-1]  # So many rows are one sighting.
    once = min(column.rare_count * rows, before[-1]) + own[own <= rows].sum()
    # Chance decided which of the rarer ones were pooled, so those are all compared as one.
    pooled = (before < shifts.FEW_BEFORE) & bool(column.pools)
    cells = np.where(pooled, len(before) - 1, np.arange(len(before)))
    mix = shifts.of_mix(np.bincount(cells, before), np.bincount(cells, now), effect=effect)
    rise = shifts.of_share(once, n, unseen, m, True, effect)
    return [mix._replace(text=moved), rise._replace(text=novel)]


def _share(share: float) -> str:
    return f"{abs(share):.1%}" if 1e-9 < share < 0.095 else f"{abs(share):.0%}"

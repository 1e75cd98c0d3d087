"""Finding a table's `Structure` in its raw columns. The target has no say in it."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.data.columns.clocks import event_dates, times_in
from rbflow.data.columns.overrides import ROLES, overrides_of
from rbflow.data.columns.raw import RawColumn
from rbflow.data.columns.registry import names_groups
from rbflow.data.structure import Structure
from rbflow.data.tables.frames import shown_spelling, spelling_of
from rbflow.data.tables.names import find_column
from rbflow.errors import RBFlowError, setting
from rbflow.settings import StructureSettings, TrainSettings

IN_ORDER = 0.95  # The share of the steps that must go one way, or else the rank correlation.
FEWEST_STEPS = 20  # Fewer could all go one way by chance.
FEWEST_TIMES = 4  # Two to learn from, one to validate and one to test.
COMMONEST = 0.4  # If more of the rows share one time, no cut in time is near the size asked for.
_KEYS, _KEY_ROWS = 50, 200_000

Times = NDArray[np.float64]


def find_structure(
    table: pd.DataFrame,
    asked: StructureSettings,
    roles: Mapping[str, Any],
    has_groups: bool = False,
) -> Structure:
    """What the user named comes first, then time order, then groups.

    `roles` are the settings in `ROLES`. A dropped column may still order or group the rows.
    """
    file, header = table.attrs.get("file", "The table"), list(table)
    overrides = overrides_of(header, file, **{key: roles[key] for key in ROLES if key != "scaling"})
    time, group = (
        None if name in (None, "auto") else find_column(name, header, setting(key), file)
        for name, key in ((asked.time, "prepare.time"), (asked.group, "prepare.group"))
    )
    if has_groups:
        if group:
            raise RBFlowError(f"`group` names {group!r}, and groups are given too. Give only one.")
        return Structure(time, reason="groups were given", has_groups=True)
    if asked.ordered or time or group:
        key = "ordered" if asked.ordered else "time" if time else "group"
        if asked.ordered and asked.time == "auto":
            rising = ((n, d) for n, d in _dates(table, overrides) if _direction(d) > 0)
            time = next(rising, [None])[0]
        return Structure(time, group, asked.ordered, f"{setting(f'prepare.{key}')} says so")
    if asked.time == "auto" and (found := _time_order(table, overrides)):
        return found
    if asked.group == "auto":
        free = [name for name in header if overrides.get(name, "drop") == "drop"]
        if found := _repeated_id(table, free):
            return found
    off = [setting(f"prepare.{key}") for key in ("time", "group") if not getattr(asked, key)]
    if off:
        return Structure(reason=f"{' and '.join(off)} say{'s' * (len(off) == 1)} so")
    return Structure(reason="no time order and no groups were found")


def encoder_settings(
    table: pd.DataFrame, roles: Mapping[str, Any], structure: Structure, train: TrainSettings
) -> dict[str, Any]:
    """For `TableEncoder.fit`."""
    group = structure.group if structure.group in table else None
    direct = {"exposure": train.exposure, "monotonic_cst": train.monotonic_cst}
    return {**roles, "time": structure.time, "group": group, **direct}


def times_of(table: pd.DataFrame, structure: Structure) -> Times | None:
    """Each row's place in time, if the latest rows are to test."""
    if structure.ordered or structure.time is None:
        return np.arange(len(table), dtype=np.float64) if structure.ordered else None
    times = times_in(_raw(table, structure.time))
    if times is None or len(np.unique(times[~np.isnan(times)])) < 2:
        raise RBFlowError(
            f"Column {structure.time!r} cannot put the rows in time order, which takes several "
            f"different dates or numbers. Name another in {setting('prepare.time')}."
        )
    return times


def groups_of(table: pd.DataFrame, structure: Structure) -> NDArray[Any] | None:
    """Each row's group, or None for a row that has none."""
    if structure.group is None or structure.group not in table:
        return None
    raw = _raw(table, structure.group)
    return np.where(pd.Series(raw.texts).isin(raw.filled), raw.texts, np.array(None))


def _raw(table: pd.DataFrame, name: str) -> RawColumn:
    return RawColumn(table[name], spelling_of(table) or shown_spelling(table[[name]]))


def _dates(table: pd.DataFrame, overrides: Mapping[str, str]) -> Iterator[tuple[str, Times]]:
    spelling = spelling_of(table) or shown_spelling(table)
    for name in _whole(table):
        if overrides.get(name, "drop") not in ("keep", "drop"):
            continue
        if (days := event_dates(RawColumn(table[name], spelling))) is not None:
            counts = np.unique_counts(days[~np.isnan(days)]).counts
            enough = len(counts) >= FEWEST_TIMES and counts.sum() >= 0.9 * len(days)
            if enough and counts.max() <= COMMONEST * len(days):
                yield name, days


def _time_order(table: pd.DataFrame, overrides: Mapping[str, str]) -> Structure | None:
    """Where several dates are in order, the one that changes most often dates the rows."""
    dates = sorted(_dates(table, overrides), key=lambda one: -np.count_nonzero(np.diff(one[1])))
    for name, days in dates:
        if _direction(days):
            return Structure(name, reason=f"the rows are in the order of {name!r}")
    keys = _keys(table.drop(columns=[name for name, _ in dates])[:_KEY_ROWS]) if dates else []
    for name, days in dates:
        for key, codes in keys:
            if _direction(days[:_KEY_ROWS], codes):
                reason = f"the rows of each {key!r} are in the order of {name!r}"
                return Structure(name, reason=reason)
    return None


def _keys(table: pd.DataFrame) -> list[tuple[str, NDArray[np.intp]]]:
    """The columns whose values repeat, with the fewest changes from row to row first."""
    coded = ((name, pd.factorize(table[name].astype(str))[0]) for name in _whole(table))
    found = [(name, codes) for name, codes in coded if 0 < codes.max() < 0.8 * len(codes)]
    return sorted(found, key=lambda one: np.count_nonzero(np.diff(one[1])))[:_KEYS]


def _whole(table: pd.DataFrame) -> list[str]:
    """The columns that hold no fractions."""
    fractions = (table.select_dtypes("floating")[:1000] % 1 > 0).any()
    return [name for name in table if not fractions.get(name, False)]


def _direction(days: Times, keys: NDArray[np.intp] | None = None) -> int:
    """1 if the dates rise from row to row within each key, -1 if they fall, and otherwise 0."""
    if len(known := days[~np.isnan(days)]) < FEWEST_STEPS:
        return 0
    if keys is None:
        # An export by entry time may be a little out of the order of its dates.
        agreement = np.corrcoef(pd.Series(known).rank(), np.arange(len(known)))[0, 1]
        if abs(agreement) > IN_ORDER:
            return int(np.sign(agreement))
        steps, needed = np.diff(known), FEWEST_TIMES - 1
    else:
        order, count = np.argsort(keys, kind="stable"), int(keys.max()) + 1
        steps = np.diff(days[order])[np.diff(keys[order]) == 0]
        # Within a key that all but fixes the date, the few steps say nothing of the table.
        needed = max(min(FEWEST_STEPS, (FEWEST_TIMES - 1) * count), count // 5)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    one_way = max(rises, falls) >= max(IN_ORDER * (rises + falls), needed)
    return int(np.sign(rises - falls)) * one_way


def _repeated_id(table: pd.DataFrame, names: Collection[str]) -> Structure | None:
    """Of several, the one with the fewest values, such as the customer and not the order."""
    spelling = spelling_of(table) or shown_spelling(table)
    raws = (RawColumn(table[name], spelling) for name in _whole(table) if name in names)
    if not (found := [raw for raw in raws if names_groups(raw)]):
        return None
    raw = min(found, key=lambda raw: len(raw.filled))
    reason = f"that id repeats, with {len(raw.filled):,} values in {len(table):,} rows"
    return Structure(group=raw.name, reason=reason)

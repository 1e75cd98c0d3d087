"""Times that name their zone, such as 08:49 EDT, 08:49 GMT+2 or 08:49 Europe/Paris.

What people do follows their own clock, so a time is taken as it is written. But programs turn local
times into UTC, so where training or a new cell is in UTC, the cell is turned to training's zone.
"""

import re
from zoneinfo import available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rbflow.findings import report

_ABBREVIATIONS = {
    "-11:00": "SST", "-10:00": "HST", "-09:00": "AKST HDT", "-08:00": "PST AKDT",
    "-07:00": "MST PDT", "-06:00": "CST MDT", "-05:00": "EST CDT COT PET ECT",
    "-04:00": "AST EDT CLT VET BOT", "-03:30": "NST", "-03:00": "ADT BRT ART CLST UYT",
    "-02:30": "NDT", "-02:00": "BRST", "+00:00": "UTC UT GMT Z WET",
    "+01:00": "CET MEZ MET BST WEST WAT", "+02:00": "CEST MESZ MEST EET SAST CAT",
    "+03:00": "EEST MSK EAT IDT TRT", "+03:30": "IRST", "+04:00": "GST", "+05:00": "PKT",
    "+05:30": "IST", "+05:45": "NPT", "+07:00": "ICT WIB",
    "+08:00": "AWST HKT SGT MYT PHT WITA", "+09:00": "JST KST WIT", "+09:30": "ACST",
    "+10:00": "AEST CHST", "+10:30": "ACDT", "+11:00": "AEDT", "+12:00": "NZST", "+13:00": "NZDT",
}  # fmt: skip
OFFSETS = {name: offset for offset, names in _ABBREVIATIONS.items() for name in names.split()}
_REGIONS = {"ET": "US/Eastern", "CT": "US/Central", "MT": "US/Mountain", "PT": "US/Pacific"}
# Names that stand for several zones, and the summer time beside which each is certain.
_AMBIGUOUS = {"CST": "CDT", "AST": "ADT", "IST": None, "SST": None}
_NAMED = (
    r"^(.*\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?i: ?[ap]\.?m\.?)?) ?"
    r"[(\[]?(?!(?i:[ap]m)$)([A-Za-z][\w/]*)[)\]]?$"
)

_WITH_SUMMER_TIME = [
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Anchorage")),
    *("America/Halifax", "America/Santiago", "Europe/London", "Europe/Paris", "Europe/Athens"),
    *("Australia/Sydney", "Australia/Adelaide", "Pacific/Auckland"),
]
_ZONE = re.compile(r"(\d:\d\d(?::\d\d)?(?:[.,]\d+)?(?i: ?[ap]\.?m\b\.?)?).*")


def local(cells: list[str | None], zone: str = "") -> pd.Series:
    """The times on their own clocks, or NaT. `zone` is training's, if it had one."""
    bare = [cell and _ZONE.sub(r"\1", cell) for cell in cells]
    written = pd.Series(pd.to_datetime(bare, format="mixed", errors="coerce"))
    if bare == cells:
        return written
    utc = in_utc(pd.Series(cells, dtype="string"))
    return written.mask(np.array(bare) != np.array(cells), turned(utc, written, zone)).mask(
        utc.isna()
    )


def turned(moments: pd.Series, written: pd.Series, zone: str) -> pd.Series:
    """The `written` times of moments that have a zone."""
    utc = (zone == "UTC") | (moments.dt.tz_convert(None) == written)
    return written.mask(utc, moments.dt.tz_convert(zone).dt.tz_localize(None)) if zone else written


def zone_of(utc: NDArray[np.float64], written: NDArray[np.float64]) -> str:
    """A zone in which these days since 1970 are written so, or nothing if there are several."""
    minutes = ((written - utc) * 1440)[known := ~np.isnan(utc)].round()
    if len(set(minutes)) == 1:
        hours, rest = divmod(abs(int(minutes[0])), 60)
        return f"{'-' if minutes[0] < 0 else '+'}{hours:02}:{rest:02}" if minutes[0] else "UTC"
    moments = pd.to_datetime((utc[known] * 86_400).round().astype("datetime64[s]"), utc=True)
    for zone in _WITH_SUMMER_TIME:
        offsets = moments.tz_convert(zone).tz_localize(None) - moments.tz_localize(None)
        if np.mean(offsets.total_seconds() == 60 * minutes) > 0.99:
            return zone
    return ""


def in_utc(text: pd.Series) -> pd.Series:
    """The moments, NaT for those that cannot be read. A time with no zone is in UTC."""
    # pandas would read GMT+2 as POSIX does, two hours west. A name after an offset adds nothing.
    text = text.str.replace(r"(GMT|UTC) ?([+-]\d)", r"\2", regex=True)
    text = text.str.replace(r"(:\d\d.*[+-]\d\d:?\d\d) ?[(\[A-Za-z].*", r"\1", regex=True)
    times, zones = (part for _, part in text.str.extract(_NAMED).items())
    moments = pd.to_datetime(times.fillna(text), format="mixed", errors="coerce", utc=True)
    named = set(zones.dropna())
    for name in sorted(named):
        zone, rows = OFFSETS.get(name.upper()) or _REGIONS.get(name, name), zones == name
        if name in _AMBIGUOUS and _AMBIGUOUS[name] not in named:
            report(
                f"{name} names several time zones, and is read as UTC{zone}. If yours is another, "
                "write its offset in place of the name."
            )
        if name.upper() in OFFSETS or zone in available_timezones():
            # The hour that autumn repeats is taken as summer time.
            local = moments[rows].dt.tz_localize(None).dt.tz_localize(zone, True, "shift_forward")
            moments[rows] = local.dt.tz_convert("UTC")
        else:
            moments[rows] = pd.NaT
    return moments

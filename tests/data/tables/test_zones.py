import pandas as pd
import pyarrow as pa
import pytest

from rbflow import RBFlowWarning
from rbflow.data.encoder import TableEncoder
from rbflow.data.tables import cells, read_labelled
from rbflow.data.tables.notations import ZONED, notations

NOON = pd.Timestamp("2024-06-10 12:00")
WRITTEN = [
    "2024-06-10 08:00:00 EDT",
    "2024-06-10 07:00 EST",
    "2024-06-10 14:00:00.000 CEST",
    "2024/06/10 5:00:00 AM PDT",
    "2024/06/10 10:00 pm aest",
    "10 Jun 2024 21:00 (JST)",
    "2024-06-10T12:00:00Z",
    "2024/06/10 2:00:00 PM GMT+2",
    "2024-06-10 17:30 UTC+05:30",
    "2024-06-10 08:00 ET",
    "2024-06-10 14:00 Europe/Paris",
    "2024-06-10T14:00:00+02:00[Europe/Paris]",
    "2024-06-10 08:00:00 -0400 EDT",
    "Mon, 10 Jun 2024 13:00:00 BST",
    "Mon Jun 10 08:00:00 EDT 2024",
    "Mon Jun 10 2024 08:00:00 GMT-0400 (Eastern Daylight Time)",
    "2024-06-10 12:00 PM",
    "2024-06-10 12:00 p.m.",
]


def moments(*texts):
    return list(cells.from_days(cells.parse_dates(pa.array(texts), None)[0]))


@pytest.mark.filterwarnings("error")
def test_a_named_zone_is_its_offset():
    assert {text: moments(text)[0] for text in WRITTEN} == dict.fromkeys(WRITTEN, NOON)
    assert moments(*WRITTEN) == [NOON] * len(WRITTEN)
    assert not any(map(cells.is_word, WRITTEN))
    assert notations(WRITTEN[:1]) == {ZONED}


def test_an_unknown_zone_is_not_read():
    assert cells.parse_dates(pa.array(["2024-06-10 08:00 XYZ", "2024-06-10"]), None)[
        1
    ].tolist() == [
        True,
        False,
    ]


@pytest.mark.filterwarnings("error")
def test_a_name_of_several_zones_is_reported_unless_its_summer_time_settles_it():
    assert moments("2024-06-10 06:00 CST", "2024-06-10 07:00 CDT") == [NOON] * 2
    with pytest.warns(RBFlowWarning, match=r"IST .* read as UTC\+05:30"):
        assert moments("2024-06-10 17:30 IST") == [NOON]


def test_a_file_of_summer_and_winter_times_has_a_column_of_dates(tmp_path):
    (file := tmp_path / "t.csv").write_text(
        "at,y\n2024-06-10 08:00 EDT,a\n2024-01-10 07:00 EST,b\n"
    )
    encoder = TableEncoder.fit(table := read_labelled(file)[0])
    local = [pd.Timestamp("2024-06-10 08:00"), pd.Timestamp("2024-01-10 07:00")]
    assert list(encoder.as_read(table, encoder.transform(table))["at"]) == local

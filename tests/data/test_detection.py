import numpy as np
import pandas as pd
import pytest

from rbflow.data.columns.overrides import ROLES
from rbflow.data.detection import find_structure, groups_of, times_of
from rbflow.data.encoder import TableEncoder
from rbflow.data.splits import Split
from rbflow.errors import RBFlowError
from rbflow.settings import StructureSettings

pytestmark = pytest.mark.filterwarnings("ignore::rbflow.RBFlowWarning")

DAYS = pd.date_range("2023-01-01", periods=60)
SALES = pd.DataFrame(
    {
        "store": np.repeat(list("ABCDEFGH"), 60),
        "day": np.tile(DAYS, 8),
        "price": np.random.default_rng(0).random(480),
    }
)
VISITS = pd.DataFrame({"patient_id": np.arange(1200) // 8, "dose": np.arange(1200) * 0.37 % 1})


def found(table, drop=(), **asked):
    roles = dict.fromkeys(ROLES, ()) | {"drop": drop}
    return find_structure(table, StructureSettings(**asked), roles)


def shuffled(table, seed=0):
    return table.sample(frac=1, random_state=seed)


@pytest.mark.parametrize(
    "spelling", [None, "%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d %b %Y", "%Y%m%d"]
)
@pytest.mark.parametrize("order", ["oldest first", "newest first", "by store", "interleaved"])
def test_rows_in_the_order_of_a_date_are_tested_on_the_latest(order, spelling):
    late = SALES["day"] + pd.to_timedelta(SALES["store"].map(ord) * 37 % 50, "D")
    table = {
        "oldest first": SALES.sort_values("day"),
        "newest first": SALES.sort_values("day", ascending=False),
        "by store": SALES,
        "interleaved": SALES.loc[late.sort_values().index],
    }[order]
    written = table.assign(day=table["day"].dt.strftime(spelling)) if spelling else table
    structure = found(written)
    assert structure.time == "day" and "by time" in structure.sentence
    tested = Split.of(np.zeros(480), times=times_of(written, structure)).test_rows(0.31)
    assert table["day"][tested].min() > table["day"][~tested].max()
    assert tested.sum() == 152


@pytest.mark.parametrize("seed", range(30))
def test_shuffled_rows_are_in_no_order_whatever_their_keys(seed):
    rng = np.random.default_rng(seed)
    table = shuffled(SALES, seed)[: rng.integers(20, 200)]
    keys = {"month": table["day"].dt.month, "pair": rng.integers(0, len(table) // 2, len(table))}
    assert not found(table.assign(**keys)).forward


@pytest.mark.parametrize("name", ["date_first_hired", "DateOfBirth"])
def test_a_date_that_describes_a_person_orders_nothing(name):
    assert not found(SALES.rename(columns={"day": name})).forward


def test_an_id_that_repeats_makes_groups_and_a_category_does_not():
    assert found(shuffled(VISITS)).group == "patient_id"
    assert found(VISITS, drop=["patient_id"]).group == "patient_id"
    assert found(VISITS.assign(order_id=np.arange(1200) // 2)).group == "patient_id"
    assert found(VISITS.assign(patient_id=np.arange(1200))).group is None
    assert found(shuffled(SALES).rename(columns={"store": "store_id"})).group is None


def test_rows_without_an_id_are_no_group():
    table = VISITS.astype(str).assign(patient_id=lambda t: t["patient_id"].mask(t.index < 99, "NA"))
    assert np.bincount(Split.of(np.zeros(1200), groups_of(table, found(table))).units).max() == 8


def test_time_comes_before_groups_and_the_user_before_both():
    table = VISITS.assign(seen=np.tile(DAYS[:8], 150))
    assert (found(table).time, found(table).group) == ("seen", None)
    assert (found(table, time=None).time, found(table, time=None).group) == (None, "patient_id")
    assert not found(table, group="Patient_ID").forward
    assert "at random" in found(table, time=None, group=None).sentence
    assert list(times_of(table, found(table, ordered=True))) == list(range(1200))


def test_a_time_that_is_none_is_refused():
    with pytest.raises(RBFlowError, match=r"no column 'dya'.*'day'"):
        found(SALES, time="dya")
    with pytest.raises(RBFlowError, match="'store' cannot put the rows in time order"):
        times_of(SALES, found(SALES, time="store"))


def test_a_number_that_only_counts_the_time_is_set_aside_and_a_real_one_is_not():
    days = pd.Series(pd.date_range("2022-06-01", periods=500))
    noise = np.random.default_rng(0).normal(size=500)
    table = pd.DataFrame(
        {
            "day": days,
            "year": days.dt.year,
            "elapsed": days.index * 0.5,
            "month": days.dt.month,
            "growing price": days.index / 10 + noise,
            "after launch": (days.index > 200) * 1,
            "shipped": days + pd.to_timedelta((abs(noise) * 3).round(), "D"),
        }
    )
    encoder = TableEncoder.fit(table, time="day")
    assert [c.name for c in encoder.columns if not c.keeps_cells] == ["year", "elapsed"]
    assert encoder.clocks == ["day", "shipped"]
    assert "year" in TableEncoder.fit(table, time="day", keep=["year"]).groups


def test_no_ordinary_number_is_taken_for_a_clock_where_many_rows_share_a_time():
    table = pd.DataFrame(np.random.default_rng(0).lognormal(size=(2000, 3)) ** [1, 2, 5])
    table = table.add_prefix("x").assign(month=DAYS[:5].repeat(400), nr=np.arange(2000) % 400)
    assert {*TableEncoder.fit(table, time="month").groups} >= {"x0", "x1", "x2"}


def test_a_whole_number_is_a_date_only_if_all_its_values_are():
    written = SALES["day"].dt.strftime("%Y%m%d").astype(int)
    table = SALES.assign(day=written, revenue=written + np.arange(480) * 7)
    encoder = TableEncoder.fit(table, time=found(table).time)
    assert [column.role for column in encoder.columns] == ["category", "date", "number", "number"]
    assert (encoder.transform(table) == encoder.transform(table.assign(day=SALES["day"]))).all()


@pytest.mark.parametrize("name", ["patient_id", "Subject", "customerID"])
def test_few_people_are_groups_but_as_many_products_are_a_category(name):
    table = VISITS[:344].rename(columns={"patient_id": name})
    assert found(table).group == name
    assert found(table.rename(columns={name: "product_id"})).group is None


@pytest.mark.parametrize("size", [1, 7])
def test_appended_rows_leave_the_old_test_rows_as_they_were(size):
    y, groups = np.random.default_rng(0).integers(0, 3, 2500), np.arange(2500) // size
    before, after = (Split.of(y[:n], groups[:n]).test_rows() for n in (2002, 2500))
    assert after[:2002][before].mean() > 0.93


@pytest.mark.parametrize(
    ("file", "time", "group"),
    [
        ("raw/bike_hourly.csv", "date", None),
        ("raw/king_county_houses.csv", "date", None),
        ("raw/wages_panel.csv", None, "person_id"),
        ("raw/employee_salaries.csv", None, None),
        ("as-published/titanic.csv", None, None),
    ],
)
def test_the_structure_of_published_tables(real_data, file, time, group):
    structure = found(pd.read_csv(real_data / file))
    assert (structure.time, structure.group) == (time, group)

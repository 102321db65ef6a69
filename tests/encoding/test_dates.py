import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from umccm import UMCCMPrototypeClassifier
from umccm.encoding import TableEncoder

RNG = np.random.default_rng(0)


def moments(start, days, unit="s", size=1200):
    offsets = RNG.integers(pd.Timedelta(days=days) // pd.Timedelta(1, unit), size=size)
    return pd.Timestamp(start) + pd.to_timedelta(offsets, unit)


def names(y=None, **columns):
    X = pd.DataFrame(columns).assign(x=lambda X: RNG.normal(size=len(X)))
    return sorted(set(TableEncoder().fit(X, y).get_feature_names_out()) - {"x"})


def test_calendar_parts_follow_the_wall_clock():
    when = (
        moments("2021", 1100)
        .sort_values()
        .tz_localize("UTC")
        .tz_convert("America/Lima")
    )
    X = pd.DataFrame({"when": when})
    encoding = TableEncoder().fit(X).encoding_
    parts = encoding.steps[0].parts
    hour, weekday, month, season = (part(encoding.read(X)) for part in parts)
    assert_allclose(hour, when.hour + when.minute / 60 + when.second / 3600)
    assert_array_equal(weekday, when.weekday)
    assert_array_equal(month, when.month)
    days_on = (when.day_of_year - 15) % 365
    assert_allclose(season, np.minimum(days_on, 365 - days_on), atol=2)


@pytest.mark.parametrize(
    ("days", "unit", "parts"),
    [
        (1, "s", []),
        (5, "s", ["hour"]),
        (300, "s", ["hour", "weekday"]),
        (300, "D", ["weekday"]),
        (900, "s", ["hour", "month", "season", "weekday"]),
    ],
)
def test_the_time_yields_only_cycles_that_have_come_round_again(days, unit, parts):
    assert names(at=moments("2024", days, unit)) == [f"at_{part}" for part in parts]


def test_other_dates_yield_their_distance_from_the_time_unless_it_follows_the_time():
    paid = moments("2024", 10).sort_values()
    found = names(
        paid=paid,
        expiry=moments("2025", 600, "D").to_period("M").to_timestamp(),
        exported=pd.Timestamp("2025-03-01"),
    )
    assert found == ["expiry_span", "paid_hour"]


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_date_has_a_trend_if_the_rates_change_over_it(is_sorted):
    joined = moments("2020", 600, "D")
    joined = joined.sort_values() if is_sorted else joined
    is_early = RNG.random(1200) < 0.6 * (1 - joined.argsort().argsort() / 1200)
    assert "joined_trend_rate0" in names(is_early, joined=joined)
    assert "joined_trend_rate0" not in names(RNG.permutation(is_early), joined=joined)


def test_a_trend_is_zero_outside_the_range_of_training():
    day = moments("2020", 300, "D", size=3000)
    encoder = TableEncoder().fit(
        pd.DataFrame({"day": day}),
        RNG.random(3000) < np.where(day.month > 5, 0.4, 0.05),
    )
    days = pd.to_datetime(
        ["2019-12-01", "2020-02-01", "2020-10-01", "2020-12-01", None]
    )
    before, early, late, after, missing = encoder.transform({"day": days})[:, -2:]
    assert early[0] < 0 < late[0]
    assert not np.any([before, after, missing])


@pytest.mark.parametrize(
    ("days", "recurs"),
    [(500, False), (600, False), (800, False), (500, True), (600, True), (720, True)],
)
def test_a_season_is_used_once_it_has_come_round_again(days, recurs):
    day = moments("2020", days, "D", size=3000)
    phase = (day - day.min()).days / (365 if recurs else 2 * days) * 2 * np.pi
    y = RNG.random(3000) < 0.3 + 0.25 * np.cos(phase + 1 if recurs else 7.3 * phase)
    assert ("day_month" in names(y, day=day)) == (recurs or days > 730)


def test_a_declared_date_also_stays_as_it_is():
    X = pd.DataFrame({"day": moments("2024", 60, "D")})
    encoder = TableEncoder(column_kinds={"day": "date"}).fit(X)
    assert encoder.get_feature_names_out().tolist() == ["day", "day_weekday"]


@pytest.mark.parametrize("frequency", ["MS", "ME"])
def test_firsts_and_lasts_of_months_each_keep_their_month(frequency):
    X = pd.DataFrame({"at": pd.date_range("1960", "2040", freq=frequency)})
    found, _ = TableEncoder().fit_transform(X).T
    assert np.count_nonzero(pd.crosstab(found, X["at"].dt.month)) == 12
    assert len(set(found)) == 12


def test_years_yield_no_month():
    assert names(at=pd.date_range("2000", periods=20, freq="YS").repeat(30)) == []


@pytest.mark.filterwarnings("ignore:all rows of class")
@pytest.mark.parametrize(
    ("days", "parts"), [(0.9, []), (5, ["hour"]), (40, ["hour", "weekday"])]
)
def test_the_calendar_does_not_name_one_burst_of_rare_rows(days, parts):
    at = pd.date_range("2020", periods=4000, freq="5h")
    y = (at > "2021") & (at < pd.Timestamp("2021") + pd.Timedelta(days=days))
    encoder = TableEncoder(column_kinds={"at": "time"}).fit(pd.DataFrame({"at": at}), y)
    found = [f"at_{part}" for part in parts] or ["constant"]
    assert encoder.get_feature_names_out().tolist() == found


def test_a_date_that_follows_a_numbered_time_loses_its_instant():
    at = moments("2024", 1).sort_values()
    X = pd.DataFrame({"step": np.arange(1200), "at": at, "due": moments("2025", 1)})
    encoder = TableEncoder(column_kinds={"step": "time"}).fit(X)
    assert encoder.get_feature_names_out().tolist() == ["due"]


def test_a_time_without_values_leaves_a_sound_encoding():
    X = pd.DataFrame({"born": pd.to_datetime([None] * 50), "x": np.arange(50) / 7})
    TableEncoder(column_kinds={"born": "time"}).fit(X).encoding_.check()


def test_prototypes_read_the_month_of_monthly_data():
    X = pd.DataFrame({"at": pd.date_range("2010", periods=96, freq="MS").repeat(3)})
    y = X["at"].dt.month == 3
    assert UMCCMPrototypeClassifier(random_state=0).fit(X, y).score(X, y) > 0.9


def test_a_lone_date_that_is_mostly_missing_is_no_instant_either():
    closed = moments("2024", 300).where(RNG.random(1200) < 0.3)
    assert names(closed=closed) == ["closed_hour", "closed_missing", "closed_weekday"]


def test_the_rows_of_a_few_patients_are_no_evidence_of_a_trend():
    rng, patient = np.random.default_rng(0), np.arange(60).repeat(20)
    seen = pd.Timestamp("2020") + pd.to_timedelta(patient * 5, "D")
    X = pd.DataFrame({"seen": seen, "x": rng.normal(size=len(patient))})
    y = (rng.random(60) < 0.3)[patient]
    careful, careless = (TableEncoder().fit(X, y, groups) for groups in (patient, None))
    assert "seen_trend_rate0" not in careful.get_feature_names_out()
    assert "seen_trend_rate0" in careless.get_feature_names_out()

"""The roles of time, what silence proves, and start values."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import passiverl_fast as prl


def durations(times, **roles):
    table = pl.DataFrame({"episode": 0, "state": range(len(times)), "at": times})
    log = prl.Episodes.from_table(table, reward=prl.elapsed("at"), **{"finished": "all", **roles})
    return log.to_frame()["reward"].to_list()


@pytest.mark.parametrize(
    ("times", "roles", "expected"),
    [
        ([20240131, 20240210], {}, 10),
        ([20240131, 20240210], {"time_format": "number"}, 79),
        ([202312, 202402], {"time_format": "%Y%m", "unit": "months"}, 2),
        (["24-03-15", "24-03-20"], {"time_format": "%y-%m-%d"}, 5),
        ([1_700_000_000, 1_700_007_200], {"time_format": "unix", "unit": "hours"}, 2),
        ([0, 1500], {"time_format": "unix_ms", "unit": "seconds"}, 1.5),
        ([10**18, 10**18 + 2 * 10**6], {"time_format": "unix_ns", "unit": "milliseconds"}, 2),
        ([45_322, 45_351], {"time_format": "excel", "unit": "months"}, 1),
        (["2024-01-31", "2024-02-29"], {"unit": "months"}, 1),
        (["2023-02-28", "2023-03-30"], {"unit": "months"}, 1),
        (["2020-02-29", "2023-02-28"], {"unit": "years"}, 3),
    ],
)
def test_times_are_read_in_their_format_and_unit(times, roles, expected):
    assert durations(times, **roles) == [expected, 0]


@pytest.mark.parametrize(
    "until", ["2024-03-05", date(2024, 3, 5), "2024-03-04T15:00Z", datetime(2024, 3, 5, tzinfo=ZoneInfo("Asia/Tokyo"))]
)
def test_until_without_a_zone_is_in_the_columns(until):
    times = pl.Series([datetime(2024, 3, 4)]).dt.replace_time_zone("Asia/Tokyo")
    assert durations(times, until=until, finished="none") == [1]


def test_until_may_be_each_episodes_last_value_in_a_column(api):
    table = pl.DataFrame({"episode": [1, 1, 2], "state": list("aba"), "at": [0, 2, 0], "seen": [3, 7, 5]})
    roles = {"reward": api.elapsed("at"), "finished": "none"}
    assert api.Episodes.from_table(table, until="seen", **roles).to_frame()["reward"].to_list() == [2, 5, 5]
    assert api.Episodes.from_table(table, until="last", **roles).to_frame()["reward"].to_list() == [2, 0, 0]
    arrays = api.Episodes.from_arrays(table["state"], episode=[1, 1, 2], time=[0, 2, 0], until=[3, 7, 5], **roles)
    assert arrays.to_frame()["reward"].to_list() == [2, 5, 5]


@pytest.mark.parametrize(("times", "order"), [([1, 1, 2], "abc"), ([2, 1, 1], "cba"), ([2, 1, 1, 3], "bcad")])
@pytest.mark.parametrize("role", ["time", "order"])
def test_ties_are_reversed_only_where_the_newest_come_first(times, order, role):
    table = pl.DataFrame({"episode": 0, "state": list("abcd")[: len(times)], "at": times})
    log = prl.Episodes.from_table(table, reward=1, finished="all", **{role: "at"})
    assert "".join(log.to_frame()["state"]) == order


@pytest.mark.parametrize("n_rows", [1, 12, 360])
def test_time_is_discounted_however_many_rows_it_takes(api, n_rows):
    log = api.Episodes.from_arrays(
        np.arange(n_rows + 1), api.elapsed("time"), time=np.linspace(0, 360, n_rows + 1), finished="all"
    )
    by_td = api.td(log, alpha=1, gamma=0.99, lam=1)
    for estimate in (api.adp(log, gamma=0.99), api.direct_utility(log, gamma=0.99), by_td):
        assert estimate[0] == pytest.approx((1 - 0.99**360) / -np.log(0.99))


@pytest.mark.parametrize("time", [[0, 3, 6], 3])
def test_other_rewards_are_paid_when_their_row_begins(api, time):
    log = api.Episodes.from_arrays(list("abc"), [1, 10, 100], time=time, finished="all")
    for estimator in (api.adp, api.direct_utility):
        assert estimator(log, gamma=0.9)["a"] == pytest.approx(1 + 10 * 0.9**3 + 100 * 0.9**6)


def test_learners_that_cannot_discount_by_time_say_so(api):
    log = api.Episodes.from_arrays([0, 1], [1, 1], time=[0, 3], finished="all")
    with pytest.raises(ValueError, match="q_learning cannot discount by a column of times"):
        api.q_learning(log, alpha=0.5, gamma=0.9)


LOANS = pl.DataFrame({"episode": [*range(100), 0], "state": ["good"] * 100 + ["default"]})


def test_without_a_time_silence_proves_nothing(api):
    roles = {"reward": {"default": 1}, "stop_at": ["default"]}
    for estimator in (api.adp, api.direct_utility):
        estimate = estimator(api.Episodes.from_table(LOANS, **roles))
        assert np.isnan(estimate["good"])
        assert estimate.extrapolated[1] == pytest.approx(0.99)
        assert all(way in repr(estimate) for way in ("time=COLUMN", "time=1", 'finished="all"'))
        assert estimator(api.Episodes.from_table(LOANS, finished="all", **roles))["good"] == pytest.approx(0.01)


def test_a_label_matches_the_states_that_have_it_as_a_part(api):
    table = pl.DataFrame({"episode": [1, 1, 2, 2], "state": ["a", "won", "a", "lost"], "size": ["s", "s", "l", "l"]})
    log = api.Episodes.from_table(table, state=["state", "size"], reward={"won": 1}, stop_at=["won", "lost"])
    assert (api.adp(log)["a", "s"], api.adp(log)["a", "l"]) == (1, 0)
    with pytest.raises(ValueError, match="more than one part"):
        api.Episodes.from_table(
            table.with_columns(size=pl.lit("won")), state=["state", "size"], reward=1, stop_at=["won"]
        )


def test_the_start_value_is_the_mean_over_where_episodes_start(api):
    log = api.Episodes.from_trials([[("a", 1), ("b", 2), ("a", 0)], [("b", 4)], [("b", 8)]])
    assert api.direct_utility(log).start_value == pytest.approx((3 + 4 + 8) / 3)
    by_adp = api.adp(log)
    assert by_adp.start_value == pytest.approx((by_adp["a"] + 2 * by_adp["b"]) / 3)


def test_the_start_values_interval_is_students(api):
    random = np.random.default_rng(0)
    state = random.integers(3, size=2000)
    reward = state + random.normal(size=2000)
    log = api.Episodes.from_arrays(state, reward, terminated=np.ones(2000, bool))
    margin = 1.961 * reward.std(ddof=1) / np.sqrt(2000)
    for estimator, slack in ((api.direct_utility, 0.02), (api.adp, 0.1)):
        limits = api.interval(log, estimator(log), of="start")
        assert_allclose(np.subtract(limits, reward.mean()), [-margin, margin], rtol=slack)

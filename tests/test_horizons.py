"""Values within a horizon, against Kaplan-Meier, matrix powers, closed forms and R's `survival`."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import passiverl_fast as prl

pytestmark = pytest.mark.filterwarnings("error")


def standard_error(log, estimate, state):
    low, high = prl.interval(log, estimate)
    return (high - low)[estimate.states.index(state)] / 3.92


def follow_up(api, wait, seen, reward, ending="dead"):
    """A row for each subject's start, and one for its ending if that was seen."""
    n = len(wait)
    rows = pl.DataFrame({"episode": np.arange(n), "seen": seen})
    ended = rows.with_columns(state=pl.Series(np.broadcast_to(ending, n)), at=1.0 * wait).filter(wait <= seen)
    table = pl.concat([rows.with_columns(state=pl.lit("alive"), at=0.0), ended])
    return api.Episodes.from_table(table, time="at", until="seen", reward=reward, stop_at=np.unique(ending))


@pytest.mark.parametrize("has_ties", [False, True])
@pytest.mark.parametrize("horizon", [1, 4, 7.5])
def test_the_direct_estimate_is_kaplan_meiers(api, horizon, has_ties):
    random = np.random.default_rng(0)
    wait, seen = 5 * random.weibull(1.3, 300), random.uniform(0, 12, 300)
    wait, seen = (np.ceil(wait), np.ceil(seen)) if has_ties else (wait, seen)
    survival = stats.ecdf(stats.CensoredData.right_censored(np.minimum(wait, seen), wait > seen)).sf
    times = np.r_[0, survival.quantiles[survival.quantiles < horizon], horizon]
    for reward, expected in (
        ({"dead": 1}, 1 - survival.evaluate(horizon)),
        (api.elapsed("at"), survival.evaluate(times[:-1]) @ np.diff(times)),
    ):
        log = follow_up(api, wait, seen, reward)
        assert api.direct_utility(log, horizon=horizon)["alive"] == pytest.approx(expected, abs=1e-9)
        assert api.adp(log, horizon=horizon)["alive"] == pytest.approx(expected, rel=0.005)


def test_competing_endings_give_aalen_johansens_incidence(api):
    random = np.random.default_rng(1)
    is_relapse, seen = random.random(200) < 0.3, random.integers(1, 15, 200)
    wait = np.where(is_relapse, random.integers(1, 5, 200), random.integers(1, 12, 200))
    surviving, incidence = 1.0, 0.0
    for time in range(1, 7):
        at_risk, now = (np.minimum(wait, seen) >= time).sum(), (wait == time) & (seen >= time)
        incidence += surviving * (now & is_relapse).sum() / at_risk
        surviving *= 1 - now.sum() / at_risk
    log = follow_up(api, wait, seen, {"relapse": 1}, np.where(is_relapse, "relapse", "dead"))
    for estimator in (api.direct_utility, api.adp):
        assert estimator(log, horizon=6)["alive"] == pytest.approx(incidence)


@pytest.mark.parametrize("gamma", [1, 0.8])
@pytest.mark.parametrize("horizon", [1, 2, 9])
def test_adp_in_steps_is_a_sum_of_matrix_powers(api, gamma, horizon):
    random = np.random.default_rng(2)
    state, to, reward = random.integers(5, size=300), random.integers(5, size=300), random.normal(size=300)
    ends = random.random(300) < 0.1
    moves, paid, visits = np.zeros((5, 5)), np.bincount(state, reward), np.bincount(state)
    np.add.at(moves, (state, to), gamma * ~ends / visits[state])
    expected = sum(np.linalg.matrix_power(moves, k) for k in range(horizon)) @ (paid / visits)
    log = api.Episodes.from_arrays(state, reward, next_state=to, terminated=ends, episode=np.arange(300))
    model = api.estimate_model(log)
    for result in (api.adp(each, gamma=gamma, horizon=horizon) for each in (log, model)):
        assert_allclose(result.values, expected)
    assert_allclose(api.evaluate(model, gamma=gamma, sweeps=horizon).values, expected)


@pytest.mark.parametrize("gamma", [1, 0.9])
def test_adp_in_time_solves_a_chain_of_exponential_waits(api, gamma):
    # Up lasts 2 on average. Down lasts 1, and then a quarter fail. The waits are the exponential's own quantiles.
    quantiles = -np.log((np.arange(400) + 0.5) / 400)
    legs = [("up", "down", 2, 4), ("down", "up", 1, 3), ("down", "failed", 1, 1)]
    rows = [
        row
        for number, (start, to, mean) in enumerate(leg[:3] for leg in legs for _ in range(leg[3]))
        for place, wait in enumerate((mean * quantiles).tolist())
        for row in [(f"{number}-{place}", start, 0.0), (f"{number}-{place}", to, wait)]
    ]
    table = pl.DataFrame(rows, ["episode", "state", "at"], orient="row")
    rates = np.array([[-0.5, 0.5], [0.75, -1]]) + np.log(gamma) * np.eye(2)
    time_in = np.linalg.solve(rates, linalg.expm(3 * rates) - np.eye(2))[0]
    for reward, expected in (({"failed": 1}, time_in[1] / 4), (api.elapsed("at"), time_in.sum())):
        log = api.Episodes.from_table(table, time="at", until="last", reward=reward, stop_at=["failed"])
        assert api.adp(log, gamma=gamma, horizon=3)["up"] == pytest.approx(expected, rel=0.005)


def monthly(api, reward, months, **roles):
    """One loan that is current for that many months and then defaults, and one that stays current for 30."""
    states = ["current"] * months + ["default"] + ["current"] * 30
    table = pl.DataFrame({"episode": [0] * (months + 1) + [1] * 30, "state": states})
    table = table.with_columns(month=pl.int_range(pl.len()).over("episode"))
    return api.Episodes.from_table(table, reward=reward, stop_at=["default"], **roles)


@pytest.mark.parametrize("roles", [{"time": 1}, {"time": "month", "until": "last"}])
def test_twelve_months_hold_twelve_payments_and_a_default_in_the_twelfth(api, roles):
    def from_the_start(reward, months):
        return api.direct_utility(monthly(api, reward, months, **roles), horizon=12).start_value

    assert from_the_start(1, 12) == 12
    assert from_the_start({"default": 1}, 12) == 0.5
    assert from_the_start({"default": 1}, 13) == 0


def test_a_horizon_past_the_log_is_unknown_and_the_result_names_one_that_is_not(api):
    log = follow_up(api, np.array([2.0, 3, 99, 99]), np.array([9.0, 9, 5, 7]), {"dead": 1})
    for estimator in (api.direct_utility, api.adp):
        assert estimator(log, horizon=7)["alive"] == pytest.approx(0.5)
        too_far = estimator(log, horizon=30)
        assert np.isnan(too_far["alive"])
        assert np.isnan(too_far.start_value)
        assert "the log supports up to 7 for 'alive'" in repr(too_far)


def test_no_episode_need_finish_and_later_steps_do_not_matter(api):
    log = api.Episodes.from_arrays(list("abcd"), [1, 2, 4, 8], episode=[0] * 4, finished="none")
    model = api.estimate_model(log)
    for result in (api.direct_utility(log, horizon=2), api.adp(log, horizon=2), api.evaluate(model, sweeps=2)):
        assert_allclose(result.values[:2], [3, 6])
        assert np.isnan(result["d"])


def test_limits_of_a_chance_stay_between_0_and_1(api):
    wait = np.where(np.arange(12) < 2, 99.0, np.arange(12) / 4)
    log = follow_up(api, wait, np.full(12, 10.0), {"dead": 1})
    row = api.compare(log, horizon=5).row(0, named=True)
    assert 0 < row["direct_low"] < 10 / 12 < row["direct_high"] <= 1
    assert 0 < row["adp_low"] < 10 / 12 < row["adp_high"] <= 1


@pytest.mark.parametrize(
    ("horizon", "message"), [(0, "above 0"), (float("inf"), "finite"), (2.5, "whole number, not 2.5")]
)
def test_a_bad_horizon_is_named(api, horizon, message):
    log = api.Episodes.from_trials([[("a", 1)]])
    for call in (api.direct_utility, api.adp, api.compare):
        with pytest.raises(ValueError, match=f"horizon .*{message}"):
            call(log, horizon=horizon)


def transplants(real_data, reward):
    return prl.Episodes.from_table(
        real_data / "transplants" / "log.csv.gz",
        episode="patient",
        time="day",
        until="last_seen",
        reward=reward,
        stop_at=["relapse", "death"],
    )


@pytest.mark.parametrize(
    ("reward", "horizon", "value", "error"),
    [
        ({"relapse": 1}, 365, 0.113683768, 0.00672),
        ({"relapse": 1}, 1826, 0.163921213, 0.00797),
        (prl.elapsed("day"), 1826, 1221.32971, 16.6),
    ],
)
def test_transplants_agree_with_r(real_data, reward, horizon, value, error):
    log = transplants(real_data, reward)
    for estimator, tolerance in ((prl.direct_utility, 1e-7), (prl.adp, 0.005)):
        estimate = estimator(log, horizon=horizon)
        assert estimate["transplant"] == pytest.approx(value, rel=tolerance)
        assert standard_error(log, estimate, "transplant") == pytest.approx(error, rel=0.15)


def test_the_chance_of_ever_relapsing_is_unknown(real_data):
    table = prl.compare(transplants(real_data, {"relapse": 1})).filter(state="transplant")
    assert np.isnan(table.select("direct", "adp").row(0)).all()


@pytest.mark.parametrize(
    ("horizon", "chances"),
    [
        (365, [0.187799775, 0.0436482917, 0.0101707181, 0.00115891319, 0]),
        (1096, [0.257662764, 0.0896532299, 0.0230707442, 0.00936063534, 0.0016876614]),
    ],
)
def test_ratings_agree_with_r(api, real_data, horizon, chances):
    log = api.Episodes.from_table(
        real_data / "ratings" / "log.csv.gz",
        episode="CustomerId",
        state="Rating",
        time="Date",
        until="2006-01-01",
        reward={"D": 1},
        stop_at=["D", "NR"],
    )
    estimate = api.direct_utility(log, horizon=horizon)
    assert_allclose([estimate[grade] for grade in ("CCC+", "B+", "BB+", "BBB+", "A+")], chances, atol=1e-8)

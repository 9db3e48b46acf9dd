"""Intervals, `disagree` and TD errors, against hand-written statistics and short simulations."""

import importlib.util
import pickle
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import passiverl_fast as prl
from passiverl_fast._kernels import _native
from passiverl_fast._model.tables import tabulate

_spec = importlib.util.spec_from_file_location("calibration", Path(__file__).parents[1] / "bench" / "calibration.py")
calibration = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(calibration)

NAN = float("nan")
pytestmark = pytest.mark.filterwarnings("error")


def estimators(api):
    return api.direct_utility, partial(api.direct_utility, first_visit=True), api.adp


def standard_error(log, estimate, api=prl):
    """What a narrow interval implies, where skew and the degrees of freedom matter least."""
    low, high = api.interval(log, estimate, 0.2)
    return (high - low) / (2 * 0.253347)


def wandering(n, *, cut=0.0, n_states=4, seed=0):
    """Each episode has a mood that adds to all its rewards, so its visits depend on each other."""
    random = np.random.default_rng(seed)
    length = random.geometric(0.2, n)
    episode = np.repeat(np.arange(n), length)
    state = random.integers(n_states, size=len(episode) + 1)
    return pl.DataFrame(
        {
            "episode": episode,
            "state": state[:-1],
            "action": random.integers(2, size=len(episode)),
            "reward": state[:-1] + random.normal(size=n)[episode] + random.normal(size=len(episode)),
            "next_state": state[1:],
            "terminated": (np.diff(episode, append=n) > 0) & (random.random(n) >= cut)[episode],
        }
    )


@pytest.mark.parametrize("first_visit", [False, True])
@pytest.mark.parametrize("gamma", [1, 0.7])
def test_direct_error_is_the_cluster_robust_one(api, gamma, first_visit):
    rows = wandering(1500)
    returns = {state: [] for state in range(4)}
    for episode in rows.select("episode", "state", "reward").rows_by_key("episode").values():
        to_go, found = 0.0, {}
        for state, reward in reversed(episode):
            to_go = reward + gamma * to_go
            found[state] = [to_go] if first_visit else [to_go, *found.get(state, [])]
        for state, own in found.items():
            returns[state].append(np.array(own))
    expected = []
    for clusters in returns.values():
        pooled, n = np.concatenate(clusters), len(clusters)
        expected.append(np.sqrt(sum((own - pooled.mean()).sum() ** 2 for own in clusters) * n / (n - 1)) / len(pooled))
    log = api.Episodes.from_table(rows)
    estimate = api.direct_utility(log, gamma=gamma, first_visit=first_visit)
    assert_allclose(standard_error(log, estimate, api), expected, rtol=0.03)  # the skew here adds up to 2.4%


KINDS = {
    "finished": (0.0, {}),
    "cut off": (0.6, {}),
    "no next state": (0.6, {"next_state": False}),
    "waits": (0.6, {"next_state": False, "reward": prl.elapsed("time", until=0)}),
}


@pytest.mark.parametrize(("kind", "gamma"), [*((kind, 1) for kind in KINDS), ("no next state", 0.8), ("waits", 0.8)])
def test_errors_match_a_bootstrap_over_episodes(kind, gamma):
    (cut, roles), n, random = KINDS[kind], 600, np.random.default_rng(1)
    rows = wandering(n, cut=cut).with_columns(time=-pl.col("reward").abs().cum_sum(reverse=True).over("episode"))
    rows_of = np.split(np.arange(len(rows)), np.flatnonzero(np.diff(rows["episode"])) + 1)
    resampled = []
    for _ in range(200):
        picked = [rows_of[episode] for episode in random.integers(n, size=n)]
        table = rows[np.concatenate(picked)].with_columns(episode=np.repeat(np.arange(n), [len(p) for p in picked]))
        log = prl.Episodes.from_table(table, **roles)
        resampled.append([estimator(log, gamma=gamma).values for estimator in estimators(prl)])
    log = prl.Episodes.from_table(rows, **roles)
    errors = [standard_error(log, estimator(log, gamma=gamma)) for estimator in estimators(prl)]
    assert_allclose(errors, np.nanstd(resampled, axis=0), rtol=0.16)  # the bootstrap's own error is 5%


@pytest.mark.parametrize("has_next", [True, False])
def test_unused_states_and_the_backend_change_no_interval(api, has_next):
    """Few states are eliminated, and many are not. There are few enough episodes for each to be its own group."""
    columns = wandering(32, cut=0.3).select(pl.exclude([] if has_next else "next_state")).to_dict()
    few = prl.compare(prl.Episodes.from_arrays(**columns))
    many = api.compare(api.Episodes.from_arrays(**columns, states=range(100_000 if api is prl else 600)))
    assert_allclose(many[:4].to_numpy(), few.to_numpy(), rtol=1e-3, equal_nan=False)
    assert many["adp_low"][4:].is_nan().all()


@pytest.mark.parametrize("cut", [0, 0.3])
def test_compare_tabulates_the_estimates_and_their_intervals(api, cut):
    rows = wandering(80, cut=cut)
    log = api.Episodes.from_table(rows)
    table = api.compare(log, gamma=0.9)
    assert " ".join(table.columns) == (
        "state visits episodes direct direct_low direct_high adp adp_low adp_high extrapolated disagree"
    )
    counted = rows.group_by("state").agg(pl.len(), pl.col("episode").n_unique()).sort("state")
    assert table.select("state", "visits", "episodes").rows() == counted.rows()
    for name, estimate in {"direct": api.direct_utility(log, gamma=0.9), "adp": api.adp(log, gamma=0.9)}.items():
        expected = [estimate.values, *api.interval(log, pickle.loads(pickle.dumps(estimate)))]
        assert_array_equal(table.select(name, f"{name}_low", f"{name}_high").to_numpy().T, expected)
        assert (api.interval(log, estimate, 0.99)[0] < expected[1]).all()


@pytest.mark.parametrize(
    ("part", "title", "runs"),
    [
        ("coverage", "4x3, gamma 1, 1000 episodes", 200),
        ("coverage", "walk, gamma 1, 200 episodes", 200),
        ("coverage", "grid, cut off, no next state, gamma 0.9, 200 episodes", 150),
        ("coverage", "tickets, lognormal waits, 200 episodes", 150),
        ("unseen", "30 pages, cut off, gamma 0.9, 2000 episodes", 100),
        ("horizons", "loans, chance within 12 months, 500 episodes", 40),
        ("waits", "lognormal 2, 5000 episodes", 50),
        ("waits", "exponential, 5000 episodes", 100),
        ("rare", "one step, 100 episodes", 200),
        ("rare", "funnel, cut off, gamma 1, 200 episodes", 100),
        ("small", "exponential rewards, 10 episodes", 100),
        ("small", "grid, gamma 1, 15 episodes", 100),
        ("disagree", "Markov, 10 states, rare rewards, cut off", 100),
        ("disagree", "Markov, 2000 states, lognormal rewards", 100),
        ("disagree", "hidden effect of 0.3, 1000 episodes", 100),
    ],
)
def test_simulations_meet_their_targets(part, title, runs):
    text, passed = dict(getattr(calibration, part)(runs))[title](np.random.default_rng(0))
    assert passed, text


def test_few_groups_raise_no_false_alarms_on_rare_rewards():
    random = np.random.default_rng(5)
    logs = (calibration.markov_log(random, 2000, "rare", False) for _ in range(60))
    assert sum(prl.compare(log)["disagree"].any() for log in logs) <= 1


def test_disagree_marks_the_states_whose_past_matters(api):
    table = api.compare(calibration.hidden_log(np.random.default_rng(0), 400, 1.0))
    assert table.select("state", "disagree").rows() == [("ad", True), ("search", True), ("shop", False)]
    assert table["adp_low"].is_nan().to_list() == [True, True, False]


def test_rounding_is_neither_scatter_nor_disagreement(api):
    log = api.Episodes.from_trials([[("a", 0.1), ("b", 0.7), ("c", 1 / 3)]] * 500)
    table = api.compare(log, gamma=0.9)
    assert np.isnan(table.select("^.*_(low|high)$").to_numpy()).all()
    assert not table["disagree"].any()


@pytest.mark.parametrize(
    ("rewards", "is_finite"),
    [(range(9), False), (range(10), True), ([0] * 97 + [1] * 3, False), ([0] * 95 + [1] * 5, True), ([7] * 50, False)],
)
def test_too_few_episodes_or_too_few_that_differ_give_nan(api, rewards, is_finite):
    log = api.Episodes.from_trials([[("a", reward)] for reward in rewards])
    for estimator in estimators(api):
        assert_array_equal(np.isfinite(api.interval(log, estimator(log))), is_finite)


@pytest.mark.parametrize(("lost", "is_finite"), [(1, True), (2, True), (3, False)])
def test_an_extrapolated_share_above_a_hundredth_gives_nan(api, lost, is_finite):
    rows = np.arange(200)
    log = api.Episodes.from_arrays(0 * rows, rows % 7, episode=rows, terminated=rows >= lost)
    for estimator in estimators(api):
        assert_array_equal(np.isfinite(api.interval(log, estimator(log))), is_finite)


@pytest.mark.parametrize("steps", [0, 1, 20_000])
@pytest.mark.parametrize("finished", ["all", "none"])
def test_one_episode_or_none_tells_nothing(api, steps, finished):
    state = np.random.default_rng(0).integers(3, size=max(steps, 1))
    log = api.Episodes.from_arrays(state, state, episode=0 * state, finished=finished)[: min(steps, 1)]
    for estimator in estimators(api):
        assert np.isnan(api.interval(log, estimator(log, gamma=0.9))).all()
    assert not api.compare(log, gamma=0.9)["disagree"].any()
    assert len(api.td_errors(log, api.adp(log, gamma=0.9))) == steps


def test_at_gamma_0_both_estimates_are_the_mean_reward(api):
    table = api.compare(api.Episodes.from_table(wandering(200, cut=0.3), next_state=False), gamma=0)
    assert_allclose(table["direct"], table["adp"])
    assert_allclose(table["direct_high"] - table["direct_low"], table["adp_high"] - table["adp_low"], rtol=0.05)
    assert not table["disagree"].any()


@pytest.mark.parametrize("cut", [0, 0.3])
@pytest.mark.parametrize(("scale", "shift"), [(1e-200, 0), (1e150, 0), (-1, 0), (0.01, 1e9)])
def test_intervals_follow_the_scale_and_origin_of_the_rewards(api, cut, scale, shift):
    def limits(rows):
        table = api.compare(api.Episodes.from_table(rows, next_state=False))
        return table.select("^.*_(low|high)$").to_numpy().reshape(-1, 2), table["disagree"].to_list()

    rows = wandering(100, cut=cut)
    plain, disagree = limits(rows)
    moved, still = limits(rows.with_columns(reward=pl.col("reward") * scale + shift * pl.col("terminated")))
    assert_allclose(np.sort((moved - shift) / scale), plain, atol=0.02, equal_nan=False)
    assert still == disagree


def test_interval_names_what_is_wrong(api):
    log = api.Episodes.from_table(wandering(20))
    with pytest.raises(ValueError, match="not for td"):
        api.interval(log, api.td(log, alpha=0.1))
    with pytest.raises(ValueError, match="not made from this log"):
        api.interval(log[:10], api.adp(log))
    with pytest.raises(ValueError, match=r"level .* not 95"):
        api.interval(log, api.adp(log), 95)
    with pytest.raises(TypeError, match="log"):
        api.interval(api.adp(log), log)


@pytest.fixture
def values(api):
    """At gamma 0.5: a is worth 4, b 2 and c 1."""
    return api.adp(api.Episodes.from_trials([[("a", 4)], [("b", 2)], [("c", 1)]]), gamma=0.5)


# Two interleaved episodes, a b c and b a, in which row i pays 10 i.
ROWS = pl.DataFrame(
    {"episode": [7, 3, 7, 3, 7], "state": list("abbac"), "reward": [0, 10, 20, 30, 40], "time": [0, 0, 1, 3, 5]}
)
# A wait of t pays (1 - 0.5^t) / ln 2, and discounts what follows by 0.5^t.
BY_TIME = [(1 - 0.5**t) / np.log(2) + 0.5**t * after - v for t, after, v in [(1, 2, 4), (3, 4, 2), (4, 1, 2)]] + [
    NAN,
    -1,
]


@pytest.mark.parametrize(
    ("roles", "expected"),
    [
        ({"finished": "all"}, [0 + 1 - 4, 10 + 2 - 2, 20 + 0.5 - 2, 30 - 4, 40 - 1]),
        ({"finished": ["c"]}, [-3, 10, 18.5, NAN, 39]),
        ({"stop_at": ["b"]}, [-3, 10 - 2, 20 - 2, NAN, NAN]),
        ({"finished": ["c"], "reward": prl.elapsed("time", until=9)}, BY_TIME),
    ],
)
def test_td_errors_come_in_source_order(api, values, roles, expected):
    assert_allclose(api.td_errors(api.Episodes.from_table(ROWS, **roles), values), expected)
    shuffle = [4, 1, 0, 3, 2]
    shuffled = api.Episodes.from_table(ROWS[shuffle], order="time", **roles)
    assert_allclose(api.td_errors(shuffled, values), np.array(expected)[shuffle])


def test_td_errors_of_a_slice_keep_the_order_of_its_rows(api, values):
    log = api.Episodes.from_table(ROWS.reverse(), order="time", finished="all")
    assert_allclose(api.td_errors(log[:1], values), [39, 18.5, -3])
    assert_allclose(api.td_errors(log[1:], values), [26, 10])


def test_td_errors_keep_a_row_for_ignored_rows_at_the_end(api, values):
    log = api.Episodes.from_table(ROWS.filter(episode=7), stop_at=["b"])
    assert_allclose(api.td_errors(log, values), [-3, 18, NAN])


def test_td_errors_are_nan_where_the_estimate_lacks_a_state(api, values):
    log = api.Episodes.from_arrays(
        list("azab"), [1, 1, 1, 1], next_state=list("zbzc"), episode=[0, 0, 1, 2], terminated=[0, 0, 1, 0]
    )
    assert_allclose(api.td_errors(log, values), [NAN, NAN, 1 - 4, 1 + 0.5 - 2])


def test_interval_refuses_an_estimate_from_other_rewards(api):
    rows = wandering(40, cut=0.2)
    log, other = (api.Episodes.from_table(rows.with_columns(pl.col("reward") * factor)) for factor in (1, 1.001))
    for estimator in estimators(api):
        with pytest.raises(ValueError, match="not made from this log"):
            api.interval(log, estimator(other))
    assert np.isfinite(api.interval(log, api.adp(api.estimate_model(log), tol=0.01))).all()


CHAINS = {
    "random links": lambda random, n: random.integers(n, size=(n, 3)),
    "a long line": lambda random, n: np.clip(np.arange(n)[:, None] + [-1, 1, 0], 0, n - 1),
    "a slow grid": lambda random, n: np.clip(np.arange(n)[:, None] + [-1, 1, -40, 40], 0, n - 1),
    "no cycles": lambda random, n: np.maximum(np.arange(n)[:, None] - random.integers(1, 60, (n, 3)), 0),
    "a hub": lambda random, n: np.where(np.arange(n)[:, None] == 0, random.integers(n, size=(n, 60)), 0),
}


@pytest.mark.parametrize("gamma", [1, 0.9])
@pytest.mark.parametrize("shape", CHAINS)
def test_many_rewards_are_solved_side_by_side_as_numpy_solves_them(shape, gamma):
    random, n = np.random.default_rng(0), 1600
    links = CHAINS[shape](random, n)
    state, target = np.repeat(np.arange(n), links.shape[1]), links.ravel()
    target[0] = -1
    table = tabulate(*np.int32([state, 0 * state, target]), np.ones(len(state)), np.zeros(len(state)), n, 1)
    rewards, system = random.normal(size=(11, n)) * 1e-180, np.eye(n)
    np.subtract.at(system, (state[1:], target[1:]), gamma / links.shape[1])
    expected = np.linalg.solve(system, rewards.T).T
    errors = (_native.solve_many(table, gamma, rewards, 2) - expected) / abs(expected).max(axis=0)
    assert abs(errors).max() < 0.01

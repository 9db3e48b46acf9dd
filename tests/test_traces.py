"""TD(lambda) against its forward view, and the working that the textbook's learners show."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import passiverl_fast as prl
from passiverl_fast import aima

WALK = prl.worlds.random_walk(19, left=-1)


def online_lambda_return(episodes, n_states, alpha, gamma, lam, initial):
    """Sutton and Barto's section 12.4: at each horizon, redo all of the episode's updates toward truncated returns."""
    value, visits = np.full(n_states, initial), np.zeros(n_states)
    for episode in episodes:
        start, ahead, sizes = value.copy(), [], []
        for state, _, following, ends in episode:
            visits[state] += 1
            sizes.append(alpha(visits[state]))
            ahead.append(0 if ends else value[following])
            returns = [ahead[-1]]
            for t in reversed(range(len(ahead))):
                returns.append(episode[t][1] + gamma * ((1 - lam) * ahead[t] + lam * returns[-1]))
            value = start.copy()
            for (visited, *_), size, target in zip(episode, sizes, reversed(returns[1:]), strict=False):
                value[visited] += size * (target - value[visited])
    return value


@pytest.mark.parametrize(("gamma", "lam"), [(1, 1), (0.9, 0.8), (1, 0.05), (0, 0.5)])
@pytest.mark.parametrize("alpha", [0.4, 1, prl.harmonic(3), lambda n: 1 / n**0.5])
def test_dutch_traces_equal_the_online_lambda_return(api, gamma, lam, alpha):
    log = prl.sample(prl.worlds.garnet(6, seed=1), "uniform", episodes=3, max_steps=60, seed=0)
    frames = log.to_frame().select("episode", "state", "reward", "next_state", "terminated").partition_by("episode")
    size = alpha if callable(alpha) else lambda n: alpha
    expected = online_lambda_return([frame.drop("episode").rows() for frame in frames], 6, size, gamma, lam, 0.5)
    assert_allclose(api.td(log, alpha=alpha, gamma=gamma, lam=lam, initial=0.5).values, expected, atol=1e-12)


def test_replacing_traces_by_hand(api):
    log = api.Episodes.from_trials([[("a", 0), ("a", 0), ("b", 8)]])
    assert api.td(log, alpha=0.5, lam=0.5, traces="replacing").to_dict() == {"a": 2, "b": 4}
    assert api.td(log, alpha=0.5, lam=0.5, traces="accumulating").to_dict() == {"a": 3, "b": 4}


def test_without_lambda_all_traces_give_the_same_bits(api):
    log = prl.sample(WALK, episodes=5, seed=0)
    options = [
        {"traces": kind, "history": shown} for kind in ("dutch", "accumulating", "replacing") for shown in (False, True)
    ]
    assert len({api.td(log, alpha=0.3, gamma=0.9, **each).values.tobytes() for each in options}) == 1
    with pytest.raises(ValueError, match='traces must be "dutch"'):
        api.td(log, alpha=0.1, traces="double")


def test_td_stays_within_the_returns_or_raises(api):
    log = prl.sample(WALK, episodes=10, seed=0)
    assert np.nanmax(abs(api.td(log, alpha=0.5, lam=1).values)) <= 1 + 1e-12
    for runs_away in (log, prl.Episodes.from_trials([[("a", 1)] * 30] * 400)):
        with pytest.raises(ValueError, match=r"diverged.*smaller alpha"):
            api.td(runs_away, alpha=0.5, lam=1, traces="accumulating")


def test_a_lectures_two_steps(api):
    steps = [[("B", "east", "C", -2), ("C", "east", "D", -2)]]
    learned = api.td(api.Episodes.from_trials(steps, finished="none"), alpha=0.5, initial={"D": 8}, history=True)
    assert learned.history.columns == ["episode", "state", "reward", "next_state", "alpha", "before", "target", "after"]
    assert learned.history.rows() == [(0, "B", -2, "C", 0.5, 0, -2, -1), (0, "C", -2, "D", 0.5, 0, 6, 3)]
    with pytest.raises(ValueError, match=r"initial gives a value to 'D'.*finished=\"none\""):
        api.td(api.Episodes.from_trials(steps), alpha=0.5, initial={"D": 8})
    assert api.td(api.Episodes.from_trials(steps), alpha=0.5, initial={"D": 0}).history is None


def test_the_history_of_td_over_passes_counts_and_open_steps(api):
    columns = {"episode": [0, 0, 1, 1], "terminated": [False, True, False, False], "count": [2, 2, 1, 1]}
    learned = api.td(api.Episodes.from_arrays(list("abab"), [1, 2, 3, 4], **columns), alpha=0.5, passes=2, history=True)
    assert learned.history["episode"].to_list() == [0, 0, 0, 0, 1] * 2
    assert dict(learned.history.select("state", "after").rows()) == learned.to_dict()


def test_the_history_of_direct_utility(api):
    log = api.Episodes.from_trials([[("a", 1), ("b", 2), ("a", 3)], [("b", 1)]])
    history = api.direct_utility(log, history=True).history
    assert history.columns == ["episode", "state", "reward_to_go", "mean"]
    assert history.rows() == [(0, "a", 6, 6), (0, "b", 5, 5), (0, "a", 3, 4.5), (1, "b", 1, 3)]
    assert api.direct_utility(log, first_visit=True, history=True).history["mean"].to_list() == [6, 5, 3]
    with pytest.raises(ValueError, match=r"history.*horizon"):
        api.direct_utility(log, horizon=2, history=True)


def test_the_history_of_cut_off_returns_ends_at_the_estimate(api):
    estimate = api.direct_utility(prl.sample(prl.worlds.random_walk(5), episodes=80, max_steps=9, seed=0), history=True)
    for state, mean in dict(estimate.history.select("state", "mean").rows()).items():
        assert mean == pytest.approx(estimate[state])


def test_every_learner_of_a_curve_starts_from_initial(api):
    world, truth = prl.worlds.random_walk(5), np.arange(1, 6) / 6
    learners = {"direct": "direct", "adp": "adp", "own": {"method": "direct", "initial": 0.9}, "td": {"alpha": 1e-12}}
    curves = api.learning_curves(world, learners=learners, initial=0.5, episodes=1, runs=1, seed=1)
    first = prl.direct_utility(prl.sample(world, episodes=1, seed=1)).values[1:6]
    assert np.isnan(first).any()
    for name, values in {"direct": (first, 0.5), "adp": (first, 0.5), "own": (first, 0.9), "td": (np.nan, 0.5)}.items():
        assert curves.error[name][0] == pytest.approx(
            np.sqrt(np.mean((np.nan_to_num(values[0], nan=values[1]) - truth) ** 2))
        )
    with pytest.raises(ValueError, match="initial gives a value to 6"):
        api.learning_curves(world, learners=learners, initial={6: 1}, episodes=1, runs=1)


def test_the_adp_agent_values_an_unvisited_state_at_zero():
    agent = aima.PassiveADPAgent({}, aima.sequential_decision_environment)
    assert (agent.U[0, 0], dict(agent.U)) == (0.0, {})
